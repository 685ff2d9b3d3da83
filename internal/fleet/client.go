package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/transport/credentials"
	"github.com/mcphost/mcphost/internal/transport/remote"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
)

// Options are what a Client needs. All but Mask and Log are optional.
type Options struct {
	Service *config.OPA
	Version string // mcphost's
	Mask    func(string) string
	Learn   func(name, value string) // is told of the headers that the service's helper prints
	Log     *slog.Logger
}

// A Client makes the requests to bundle servers and to the service.
type Client struct {
	Options
	transport   func() *http.Transport
	credentials *credentials.Source // nil without a helper
}

// NewClient does no I/O.
func NewClient(o Options) *Client {
	c := &Client{Options: o, transport: sync.OnceValue(remote.Transport)}
	if s := o.Service; s != nil && s.HeadersHelper != "" {
		helper := &config.Remote{URL: s.URL, HeadersHelper: s.HeadersHelper, OAuth: config.OAuth{Off: true}}
		c.credentials = credentials.New(credentials.Options{Server: config.Server{Name: "opa", Remote: helper, Dir: s.Dir}, Learn: o.Learn, Log: o.Log})
	}
	return c
}

// do sends a request. The helper's headers go only to the service's own origin.
func (c *Client) do(ctx context.Context, method, address string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	header.Set("User-Agent", "mcphost/"+c.Version)
	request.Header = header.Clone()
	if c.isOfService(request.URL) {
		printed, err := c.credentials.Headers(ctx)
		if err != nil {
			return nil, err
		}
		maps.Copy(request.Header, printed)
	}
	client := http.Client{Transport: c.transport(), Timeout: requestTimeout}
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if method != http.MethodGet || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		if !c.isOfService(next.URL) {
			next.Header = header.Clone()
		}
		if next.URL.Scheme != "https" && (request.URL.Scheme == "https" || !config.IsLoopback(next.URL.Hostname())) {
			return errors.New("it redirects to plain http")
		}
		return nil
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // which would quote the URL's secrets
		return nil, fmt.Errorf("cannot reach %s: %w", secrets.MaskURL(address), failure.Err)
	}
	if err == nil && c.credentials != nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		c.credentials.Reset()
	}
	return response, err
}

func (c *Client) isOfService(u *url.URL) bool {
	if c.credentials == nil {
		return false
	}
	service, err := url.Parse(c.Service.URL)
	return err == nil && service.Scheme == u.Scheme && service.Host == u.Host
}

func errStatus(address string, status int) error {
	return fmt.Errorf("%s answered HTTP %d %s", secrets.MaskURL(address), status, http.StatusText(status))
}
