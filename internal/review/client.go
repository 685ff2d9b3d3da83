package review

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/transport/credentials"
)

// Approvals are those that a person can answer: an [approval.Store], or a Client.
type Approvals interface {
	Pending() ([]approval.Record, error)
	Granted() ([]approval.Record, error)
	Find(id string) (approval.Record, error)
	Details(id string) (approval.Details, error)
	Screen(id string, who approval.Answerer) error
	Decide(id string, d approval.Decision, who approval.Answerer) error
	Attach() (detach func(), err error)
}

// Pins are those that a person can review: a [pin.Store], or a Client.
type Pins interface {
	Servers() ([]pin.Summary, error)
	Accept(by string, server state.Server, changes ...pin.Change) error
}

const (
	patience         = 15 * time.Second
	maxResponseBytes = 256 << 20
	// maxAge is how long a list is used again, since its callers poll as if it were a file.
	maxAge = 500 * time.Millisecond
)

// These are among the errors of a Client.
var (
	ErrUnauthorized = errors.New("the gateway does not know who you are")
	ErrForbidden    = errors.New("the gateway does not allow you that")
	ErrUnavailable  = errors.New("the gateway is unavailable")
)

// A Client reaches the Desk of a gateway. It is safe for concurrent use.
type Client struct {
	ctx         context.Context // of the command, since the stores that it stands in for take none
	url         string
	credentials *credentials.Source
	http        http.Client
	watching    atomic.Bool

	listing recent[listing]
	pins    recent[pins]
}

// NewClient does no I/O. endpoint is the URL that MCP clients use.
func NewClient(ctx context.Context, endpoint string, source *credentials.Source) *Client {
	c := &Client{ctx: ctx, url: endpoint, credentials: source}
	c.http = http.Client{Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c
}

// A recent is the latest answer to one request.
type recent[T any] struct {
	mu    sync.Mutex
	at    time.Time
	value T
	err   error
}

func (r *recent[T]) get(c *Client, path string) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.at) > maxAge || errors.Is(r.err, ErrUnauthorized) {
		var value T
		r.err = c.do(http.MethodGet, path, nil, &value)
		r.value, r.at = value, time.Now()
	}
	return r.value, r.err
}

func (r *recent[T]) outdate() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.at = time.Time{}
}

// A gatewayError has the gateway's words, and matches the error of its kind.
type gatewayError struct {
	text string
	kind error
}

func (e gatewayError) Error() string { return e.text }
func (e gatewayError) Unwrap() error { return e.kind }

func (c *Client) do(method, path string, body, result any) error {
	text, _ := json.Marshal(body) // it has only texts
	if body == nil {
		text = nil
	}
	for renewed := false; ; renewed = true {
		header, err := c.credentials.Headers(c.ctx)
		if err != nil {
			return gatewayError{err.Error(), ErrUnauthorized}
		}
		request, err := http.NewRequestWithContext(c.ctx, method, c.url+path, bytes.NewReader(text))
		if err != nil {
			return err
		}
		request.Header = header.Clone()
		request.Header.Set("Content-Type", "application/json")
		response, err := c.http.Do(request)
		if err != nil {
			return gatewayError{"cannot reach the gateway: " + err.Error(), ErrUnavailable}
		}
		err = c.read(response, result)
		_ = response.Body.Close()
		if !errors.Is(err, ErrUnauthorized) || renewed {
			return err
		}
		if failure := c.credentials.Renew(c.ctx, header, response); failure != nil {
			return err
		}
	}
}

func (c *Client) read(response *http.Response, result any) error {
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes))
	status := response.StatusCode
	if status == http.StatusOK {
		if err := decoder.Decode(result); err != nil {
			return fmt.Errorf("%s did not answer as a gateway does; give --at the URL that MCP clients use", c.url)
		}
		return nil
	}
	var p problem
	_ = decoder.Decode(&p) // a balancer's page is no JSON
	failure := gatewayError{text: oplog.Visible(p.Error)}
	switch {
	case status == http.StatusUnauthorized:
		return ErrUnauthorized
	case status == http.StatusForbidden:
		failure.kind = ErrForbidden
	case status == http.StatusGone:
		failure.kind = approval.ErrGone
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		failure.kind = ErrUnavailable
	}
	if failure.text == "" && errors.Is(failure.kind, ErrUnavailable) {
		failure.text = fmt.Sprintf("the gateway is unavailable (HTTP %d); try again shortly", status)
	} else if failure.text == "" {
		failure.text = fmt.Sprintf("%s answered with HTTP %d; give --at the URL that MCP clients use", c.url, status)
	}
	return failure
}

func (c *Client) list() (listing, error) {
	if c.watching.Load() {
		return c.listing.get(c, "/approvals?watch")
	}
	return c.listing.get(c, "/approvals")
}

// Pending implements [Approvals].
func (c *Client) Pending() ([]approval.Record, error) {
	l, err := c.list()
	return l.Pending, err
}

// Granted implements [Approvals].
func (c *Client) Granted() ([]approval.Record, error) {
	l, err := c.list()
	return l.Granted, err
}

// Attach implements [Approvals]. Calls wait only for as long as Pending keeps being called.
func (c *Client) Attach() (detach func(), err error) {
	c.watching.Store(true)
	c.listing.outdate()
	_, err = c.list()
	return func() { c.watching.Store(false) }, err
}

func (c *Client) show(id string) (r request, err error) {
	err = c.do(http.MethodGet, "/approvals/"+url.PathEscape(id), nil, &r)
	return r, err
}

// Find implements [Approvals].
func (c *Client) Find(id string) (approval.Record, error) {
	r, err := c.show(id)
	return r.Record, err
}

// Details implements [Approvals].
func (c *Client) Details(id string) (approval.Details, error) {
	switch r, err := c.show(id); {
	case err != nil:
		return approval.Details{}, err
	case r.Details != nil:
		return *r.Details, nil
	case r.Record.Decision != approval.Undecided:
		return approval.Details{}, approval.ErrGone
	}
	return approval.Details{}, approval.ErrUnreadable
}

// Screen implements [Approvals].
func (c *Client) Screen(id string, who approval.Answerer) error {
	return c.do(http.MethodPost, "/approvals/"+url.PathEscape(id), answer{approval.Once, who.Way, true}, new(struct{}))
}

// Decide implements [Approvals].
func (c *Client) Decide(id string, d approval.Decision, who approval.Answerer) error {
	defer c.listing.outdate()
	return c.do(http.MethodPost, "/approvals/"+url.PathEscape(id), answer{Decision: d, Way: who.Way}, new(struct{}))
}

// Servers implements [Pins].
func (c *Client) Servers() (servers []pin.Summary, err error) {
	p, err := c.pins.get(c, "/pins")
	for _, s := range p.Servers { // callers filter them in place
		s.Changes = append([]pin.Change(nil), s.Changes...)
		servers = append(servers, s)
	}
	return servers, err
}

// Accept implements [Pins].
func (c *Client) Accept(by string, _ state.Server, changes ...pin.Change) error {
	defer c.pins.outdate()
	a := acceptance{Way: approval.Way(by)}
	for _, change := range changes {
		a.Changes = append(a.Changes, change.ID)
	}
	return c.do(http.MethodPost, "/pins", a, new(struct{}))
}
