package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// proxies are those that the user is behind. The gateway uses them in the server's
// stead: a server that could reach a proxy could reach every host.
type proxies struct {
	choose func(*url.URL) (*url.URL, error) // nil if there are none
}

func isProxyVariable(entry string) bool {
	name, _, _ := strings.Cut(strings.ToLower(entry), "=")
	return slices.Contains([]string{"https_proxy", "http_proxy", "all_proxy", "no_proxy", "npm_config_proxy", "npm_config_https_proxy", "pip_proxy"}, name)
}

// proxiesOf reads the server's variables or, if it has none of them, mcphost's.
func proxiesOf(env []string) (proxies, error) {
	if !slices.ContainsFunc(env, isProxyVariable) {
		env = os.Environ()
	}
	config := httpproxy.Config{
		HTTPSProxy: variable(env, "https_proxy", "npm_config_https_proxy", "all_proxy", "npm_config_proxy", "pip_proxy"),
		HTTPProxy:  variable(env, "http_proxy", "npm_config_proxy", "all_proxy", "pip_proxy"),
		NoProxy:    variable(env, "no_proxy"),
	}
	if config.HTTPSProxy == "" && config.HTTPProxy == "" {
		return proxies{}, nil
	}
	for _, text := range []string{config.HTTPSProxy, config.HTTPProxy} {
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		if u, err := url.Parse(text); err != nil || !isSOCKS(u) && u.Scheme != "http" && u.Scheme != "https" {
			return proxies{}, fmt.Errorf("a proxy variable such as HTTPS_PROXY is not an http, https or socks5 URL, and the sandbox connects through it for the server; correct or unset it")
		}
	}
	return proxies{config.ProxyFunc()}, nil
}

func isSOCKS(u *url.URL) bool { return u.Scheme == "socks5" || u.Scheme == "socks5h" }

// forHost returns nil for a host that is reached directly.
func (p proxies) forHost(host string, port uint16) *url.URL {
	if p.choose == nil {
		return nil
	}
	scheme := "https"
	if port == httpPort {
		scheme = "http"
	}
	chosen, _ := p.choose(&url.URL{Scheme: scheme, Host: joinPort(host, port)})
	return chosen
}

// forPlainHTTP returns the proxy that takes a host's plain requests, since most refuse a tunnel to port 80.
func (p proxies) forPlainHTTP(host string) *url.URL {
	if chosen := p.forHost(host, httpPort); chosen != nil && !isSOCKS(chosen) {
		return chosen
	}
	return nil
}

func (g *Gateway) dialProxy(ctx context.Context, u *url.URL) (net.Conn, error) {
	port := u.Port()
	if port == "" && isSOCKS(u) {
		port = "1080"
	} else if port == "" {
		port = u.Scheme
	}
	conn, err := g.dial(ctx, "tcp", net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		g.config.Log.Warn("sandbox: the proxy cannot be reached; check HTTPS_PROXY and HTTP_PROXY", "proxy", u.Host, "error", err)
		return nil, err
	}
	if u.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: u.Hostname(), RootCAs: trustedRoots(g.config.Env)})
	}
	return conn, nil
}

// tunnel connects to an address through a proxy.
func (g *Gateway) tunnel(ctx context.Context, u *url.URL, address string) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, u)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if isSOCKS(u) {
		dialer, err := proxy.FromURL(u, dialled{conn})
		if err == nil {
			_, err = dialer.Dial("tcp", address)
		}
		if err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", address, proxyAuthorization(u))
	in := bufio.NewReader(io.LimitReader(conn, maxOpening))
	response, err := http.ReadResponse(in, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered with status %d", response.StatusCode)
		g.config.Log.Warn("sandbox: the proxy refused a connection", "proxy", u.Host, "to", address, "status", response.StatusCode)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	early, _ := in.Peek(in.Buffered())
	return replay(conn, early, conn), nil
}

// dialled is a dialer that has its connection already.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

// proxyAuthorization returns a whole header line, or nothing.
func proxyAuthorization(u *url.URL) string {
	if u.User == nil {
		return ""
	}
	password, _ := u.User.Password()
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)) + "\r\n"
}

// forProxy returns the head of a request as a proxy takes it. The proxy goes by the URL, so that has the judged host and port.
func forProxy(o *opening, u *url.URL, host string) []byte {
	_, fields, _ := bytes.Cut(bytes.TrimLeft(o.bytes, "\r\n"), []byte("\n"))
	path := o.request.URL.RequestURI()
	if !strings.HasPrefix(path, "/") {
		path = "/"
	}
	authority := strings.TrimSuffix(joinPort(host, httpPort), ":80")
	return fmt.Appendf(nil, "%s http://%s%s %s\r\n%s%s", o.request.Method, authority, path, o.request.Proto, proxyAuthorization(u), fields)
}
