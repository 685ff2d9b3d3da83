package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"golang.org/x/net/netutil"
)

// ListenProxy serves an HTTP proxy on loopback until the gateway is closed, for systems
// where connections cannot be taken over.
func (g *Gateway) ListenProxy() (port uint16, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("the sandbox's proxy cannot listen: %w", err)
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(g.serveProxy),
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    maxOpening,
		ErrorLog:          slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug),
	}
	context.AfterFunc(g.ctx, func() { server.Close() })
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxRoutes)) }()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

// ProxyVariables returns the variables that make programs use the proxy at a port.
func ProxyVariables(port uint16) []string {
	address := "http://" + joinPort("127.0.0.1", port)
	return []string{
		"HTTPS_PROXY=" + address, "https_proxy=" + address, "HTTP_PROXY=" + address, "http_proxy=" + address,
		"NODE_USE_ENV_PROXY=1",
	}
}

func (g *Gateway) serveProxy(w http.ResponseWriter, request *http.Request) {
	portText := request.URL.Port()
	if portText == "" && request.URL.Scheme == "http" {
		portText = "80"
	}
	port, _ := strconv.ParseUint(portText, 10, 16)
	host, ok := cleanHost(request.URL.Host)
	if !ok || port == 0 || request.Method != http.MethodConnect && request.URL.Scheme != "http" {
		http.Error(w, "mcphost: sandbox: this is a proxy, which takes CONNECT HOST:PORT or a request for an http URL", http.StatusBadRequest)
		return
	}
	route, err := g.admit([]string{host}, uint16(port), addressOf(host))
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	defer route.Close()
	if request.Method != http.MethodConnect {
		route.servePlain(w, request)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	route.Serve(replay(conn, early, conn))
}

// servePlain passes one request down the route, so that it is treated as any other connection is.
func (r *Route) servePlain(w http.ResponseWriter, request *http.Request) {
	forwarder := httputil.ReverseProxy{
		Rewrite:       keepAsSent,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(r.gateway.config.Log.Handler(), slog.LevelDebug),
		ErrorHandler:  r.badGateway,
		Transport: &http.Transport{
			DisableKeepAlives:  true,
			DisableCompression: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				near, far := net.Pipe()
				go r.Serve(far)
				return near, nil
			},
		},
	}
	forwarder.ServeHTTP(w, request)
}

// keepAsSent restores what ReverseProxy drops for the sake of the hosts behind it.
func keepAsSent(request *httputil.ProxyRequest) {
	request.Out.URL.RawQuery = request.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := request.In.Header[name]; ok {
			request.Out.Header[name] = values
		}
	}
}

func (r *Route) badGateway(w http.ResponseWriter, _ *http.Request, err error) {
	if d, ok := errors.AsType[*denial](err); ok {
		http.Error(w, d.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, fmt.Sprintf("mcphost: sandbox: the request to %s failed: %v", joinPort(r.admitted.host, r.admitted.port), err), http.StatusBadGateway)
}
