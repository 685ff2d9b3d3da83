package egress

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// intercept serves a connection to a secret's host as that host would, and makes each request anew with the secret in it.
func (r *Route) intercept(conn net.Conn, to target, isTLS bool) error {
	g := r.gateway
	scheme := "http"
	if isTLS {
		certificate, err := g.vault.authority.issue(to.host)
		if err != nil {
			return err
		}
		secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}})
		if err := secure.HandshakeContext(r.ctx); err != nil {
			if r.ctx.Err() == nil {
				g.config.Log.Warn("sandbox: the server broke off TLS with a secret's host; if it pins certificates or has its own list of roots, --sandbox-secret cannot serve it",
					"host", to.host, "error", err)
			}
			return err
		}
		conn, scheme = secure, "https"
	}
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return r.connectForSecret(ctx, to, isTLS) },
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     time.Minute,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
	}
	defer transport.CloseIdleConnections()
	if isTLS {
		transport.TLSClientConfig = &tls.Config{RootCAs: g.vault.roots()}
	}
	errorLog := slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	forwarder := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			keepAsSent(request)
			// The certificate must be for the host as the server spells it: localhost and 127.0.0.1 differ there.
			spelling, _, _ := cutPort(request.In.Host)
			request.Out.URL.Scheme, request.Out.URL.Host = scheme, joinPort(spelling, to.port)
		},
		Transport:     &swapper{g.vault, to, transport},
		FlushInterval: -1,
		ErrorLog:      errorLog,
		ErrorHandler:  r.badGateway,
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if host, _ := cleanHost(request.Host); host != to.host || request.Method == http.MethodConnect || request.URL.Opaque != "" {
				d := g.deny(refusal(to.host, to.port, "it asked for another host on a connection that carries a secret"))
				http.Error(w, d.Error(), http.StatusMisdirectedRequest)
				return
			}
			// Each may take a connection of its own, and HTTP/2 carries many on one route.
			requests := g.requests.Add(1)
			defer g.requests.Add(-1)
			if requests > maxRoutes {
				d := g.deny(refusal(to.host, to.port, fmt.Sprintf("it has %d requests open already", maxRoutes)))
				http.Error(w, d.Error(), http.StatusServiceUnavailable)
				return
			}
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			w.Header()["Content-Type"] = nil // so that none is guessed
			forwarder.ServeHTTP(w, request)
			if request.Header.Get("Upgrade") != "" && w.Header().Get("Upgrade") != "" {
				r.Close() // the server has let go of a connection that was taken over
			}
		}),
		BaseContext:    func(net.Listener) context.Context { return r.ctx },
		MaxHeaderBytes: maxOpening,
		ErrorLog:       errorLog,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				r.Close()
			}
		},
	}
	_ = server.Serve(&oneConnection{conn: conn, done: r.ctx.Done()})
	return nil
}

// connectForSecret refuses a plain connection that has led back to the server. Over TLS, the certificate shows that.
func (r *Route) connectForSecret(ctx context.Context, to target, isTLS bool) (net.Conn, error) {
	conn, err := r.gateway.connect(ctx, to)
	if err != nil || isTLS || r.MayBeServer == nil {
		return conn, err
	}
	endOf := func(address net.Addr) netip.AddrPort {
		end, _ := netip.ParseAddrPort(address.String())
		return end
	}
	if r.MayBeServer(endOf(conn.LocalAddr()), endOf(conn.RemoteAddr())) {
		conn.Close()
		return nil, r.gateway.deny(refusal(to.host, to.port, "what listens there may be the server itself, which must not get the secret; start the service first, or use HTTPS"))
	}
	return conn, nil
}

// oneConnection is a listener that accepts one connection, and then waits until it is done.
type oneConnection struct {
	conn  net.Conn
	given bool
	done  <-chan struct{}
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if !l.given {
		l.given = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneConnection) Close() error   { return nil }
func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }

// A swapper puts secrets into a request's headers, and takes them out of all of its answer.
type swapper struct {
	vault *vault
	to    target
	next  http.RoundTripper
}

// untraced hides the hook by which ReverseProxy passes on 1xx answers unseen.
type untraced struct{ context.Context }

func (untraced) Value(any) any { return nil }

func (s *swapper) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.WithContext(untraced{request.Context()})
	request.Header = request.Header.Clone()
	echoes := s.vault.echoes()
	for _, values := range request.Header {
		for i, value := range values {
			values[i] = s.reveal(value)
			if scheme, encoded, _ := strings.Cut(value, " "); strings.EqualFold(scheme, "Basic") {
				encoded = strings.TrimSpace(encoded)
				credentials, err := base64.StdEncoding.DecodeString(encoded)
				if revealed := s.reveal(string(credentials)); err == nil && revealed != string(credentials) {
					secret := base64.StdEncoding.EncodeToString([]byte(revealed))
					values[i] = scheme + " " + secret
					echoes = slices.Insert(echoes, 0, echo{[]byte(secret), []byte(encoded)})
				}
			}
		}
	}
	// An echo can be found only in what we can unpack.
	if !strings.EqualFold(request.Header.Get("Upgrade"), "websocket") {
		request.Header.Del("Upgrade")
		request.Header.Del("Connection")
	}
	request.Header.Del("Sec-WebSocket-Extensions")
	request.Header.Del("Grpc-Accept-Encoding")
	request.Header.Set("Accept-Encoding", "gzip")
	if request.Method == http.MethodHead || request.Header.Get("Range") != "" {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := s.next.RoundTrip(request)
	if isDenial(err) {
		return nil, err
	}
	if err != nil {
		return nil, errors.New(echoes.replaceText(err.Error()))
	}
	echoes.replaceHeader(response.Header)
	echoes.replaceHeader(response.Trailer)
	if err := swapBody(response, echoes); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (s *swapper) reveal(text string) string {
	for _, secret := range s.vault.secrets {
		if secret.hasHost(s.to.host, s.to.port) {
			text = strings.ReplaceAll(text, secret.placeholder, secret.value)
		}
	}
	return text
}

func swapBody(response *http.Response, echoes echoes) error {
	body := response.Body
	if response.StatusCode == http.StatusSwitchingProtocols {
		conn, ok := body.(io.ReadWriteCloser)
		if !ok || !strings.EqualFold(response.Header.Get("Upgrade"), "websocket") {
			return errors.New("it switched to a protocol in which an echo of the secret cannot be found")
		}
		response.Body = struct {
			io.Reader
			io.WriteCloser
		}{&frameReader{in: bufio.NewReader(conn), echoes: echoes}, conn}
		return nil
	}
	var content io.Reader = body
	coding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ","))
	hasBody := response.ContentLength != 0 && response.Request.Method != http.MethodHead && response.StatusCode != http.StatusNotModified
	if coding != "" && coding != "identity" && hasBody {
		if coding != "gzip" && coding != "x-gzip" && coding != "deflate" {
			return errors.New("its answer is compressed in a way that was not asked for, in which an echo of the secret cannot be found")
		}
		content = &unpacker{body, sync.OnceValues(func() (io.Reader, error) { return unpack(coding, body) })}
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
	}
	var swapped io.Reader = &echoReader{in: content, echoes: echoes}
	if hasMessages(response.Header.Get("Content-Type")) {
		swapped = &messageReader{in: content, echoes: echoes}
	}
	response.Body = &swappedBody{Reader: swapped, close: func() error {
		defer func() { echoes.replaceHeader(response.Trailer) }()
		return body.Close()
	}}
	return nil
}

func unpack(coding string, body io.Reader) (io.Reader, error) {
	if coding != "deflate" {
		return gzip.NewReader(body)
	}
	// Some hosts leave out zlib's header.
	in := bufio.NewReader(body)
	if start, _ := in.Peek(2); len(start) == 2 && start[0]&0x0f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0 {
		return zlib.NewReader(in)
	}
	return flate.NewReader(in), nil
}

// An unpacker starts at its first read, so that the headers of an event stream pass before its first event.
type unpacker struct {
	body io.Reader
	open func() (io.Reader, error)
}

func (r *unpacker) Read(p []byte) (int, error) {
	in, err := r.open()
	if err != nil {
		return 0, err
	}
	n, err := in.Read(p)
	if errors.Is(err, io.EOF) {
		_, _ = io.CopyN(io.Discard, r.body, maxOpening) // the trailers come after it
	}
	return n, err
}

type swappedBody struct {
	io.Reader
	close func() error
}

func (b *swappedBody) Close() error { return b.close() }
