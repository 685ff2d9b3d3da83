package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"
)

var errPlainHTTP = errors.New("plain http is only for loopback, since anyone on the way could replace the plugin; use https")

func fromURL(ctx context.Context, source string) (Module, error) {
	u, err := url.Parse(source)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
		return Module{}, errSource
	case u.Fragment != "": // some tools take a digest there, which must not go unchecked
		return Module{}, errors.New("the part after # would be ignored; remove it, and give a digest with --sha256")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return Module{}, errSource
	}
	response, err := newClient(u.Hostname()).Do(request)
	if err != nil {
		return Module{}, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Module{}, fmt.Errorf("the server answered %d %s; check the address", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return read(path.Base(u.Path), response.Body, response.ContentLength)
}

// newClient returns a client for a download that starts at host.
func newClient(host string) *http.Client {
	const wait = 30 * time.Second
	next := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: wait, ResponseHeaderTimeout: wait}
	return &http.Client{Transport: guardedTransport{next, isLoopback(host)}}
}

// A guardedTransport sees every request of a download, also those for redirects and tokens.
type guardedTransport struct {
	next    http.RoundTripper
	isLocal bool // the download started on loopback
}

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	toLoopback := isLoopback(request.URL.Hostname())
	switch {
	case toLoopback && !t.isLocal:
		return nil, errors.New("the server redirects to this machine; ask the plugin's author for another address")
	case !toLoopback && request.URL.Scheme != "https":
		return nil, errPlainHTTP
	}
	return t.next.RoundTrip(request)
}

// isLoopback goes by the name alone: what it resolves to can change.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Unmap().IsLoopback() || strings.EqualFold(host, "localhost")
}

// withoutURL drops the address from an error, since its query may hold a token.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w; check the address, and HTTPS_PROXY if you need a proxy", err)
	}
	return err
}
