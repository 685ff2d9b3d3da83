package remote

import (
	"bytes"
	"context"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

const eventStream = "text/event-stream"

// A reply is an HTTP response with the means to cut it off.
type reply struct {
	*http.Response
	ctx   context.Context
	abort context.CancelFunc
	clock *clock

	unopened *exchange     // what it replies to, until its first packet
	held     *wire.Message // see [reply.hold]
}

func (r *reply) close() {
	r.clock.stop()
	r.Body.Close()
	r.abort()
}

func (r *reply) ok() bool { return r.StatusCode/100 == 2 }

func (r *reply) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType
}

// discard reads the little that a server says when it accepts a message, so that
// the connection can be used again.
func (r *reply) discard() {
	if r.mediaType() != eventStream {
		r.clock.start()
		_, _ = io.CopyN(io.Discard, r.Body, 4096)
	}
}

// do makes an HTTP request with credentials. The caller closes the reply.
func (c *Conn) do(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*reply, *failure) {
	ctx, abort := context.WithCancel(ctx)
	response, f := c.authorized(ctx, func(ctx context.Context, given http.Header) (*http.Response, error) { //nolint:bodyclose // reply.close does
		return c.roundTrip(ctx, method, target, given, header, body)
	})
	if f != nil {
		abort()
		return nil, f
	}
	return &reply{Response: response, ctx: ctx, abort: abort, clock: &clock{expire: abort}}, nil
}

// roundTrip lets the protocol's headers win over those that are given.
func (c *Conn) roundTrip(ctx context.Context, method string, target *url.URL, given, protocol http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(given, protocol)
	request.Header, request.Host = given, given.Get("Host")
	return c.client.Do(request)
}

// An attempt makes one HTTP request with these headers, which it may change.
type attempt func(ctx context.Context, header http.Header) (*http.Response, error)

// authorized makes an attempt, and one more if the credentials were refused and
// could be renewed.
func (c *Conn) authorized(ctx context.Context, try attempt) (*http.Response, *failure) {
	for renewed := false; ; renewed = true {
		response, sent, f := c.tryOnce(ctx, try)
		if f != nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
			return response, f
		}
		response.Body.Close()
		var err error
		switch credentials := c.options.Credentials; {
		case credentials == nil, ctx.Value(noRenewalKey{}) != nil:
			err = &c.refused(response).Failure
		case renewed:
			err = credentials.Rejected(response)
		default:
			err = credentials.Renew(ctx, sent, response)
		}
		if err != nil {
			f := needsAuth(err)
			f.denied = true
			return nil, f
		}
	}
}

type noRenewalKey struct{}

// withoutRenewal is for a request that tests whether the credentials are at fault, and so
// must not spend a refresh token or run a helper.
func withoutRenewal(ctx context.Context) context.Context {
	return context.WithValue(ctx, noRenewalKey{}, true)
}

// tryOnce also returns the headers that the Credentials gave.
func (c *Conn) tryOnce(ctx context.Context, try attempt) (response *http.Response, sent http.Header, f *failure) {
	if c.url == nil {
		return nil, nil, c.failed("cannot be used; the URL must start with http://, https://, ws:// or wss:// and a host")
	}
	var err error
	if c.options.Credentials != nil {
		if sent, err = c.options.Credentials.Headers(ctx); err != nil {
			return nil, nil, needsAuth(err)
		}
	}
	header, f := c.baseHeader(sent)
	if f != nil {
		return nil, nil, f
	}
	if len(sent) > 0 || c.keyed {
		ctx = context.WithValue(ctx, credentialsKey{}, true)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	if response, err = try(ctx, header); err != nil {
		return nil, nil, c.broken(err, connected.Load())
	}
	return response, sent, nil
}

func (c *Conn) baseHeader(given http.Header) (http.Header, *failure) {
	header := http.Header{}
	if c.options.UserAgent != "" {
		header.Set("User-Agent", c.options.UserAgent)
	}
	if c.basicAuth != "" {
		header.Set("Authorization", c.basicAuth)
	}
	for name, values := range given {
		if !mirror.IsToken(name) || strings.ContainsFunc(strings.Join(values, ""), isControl) {
			return nil, c.failed("cannot be used: a configured header has a line break or another character that HTTP forbids; correct it")
		}
		header[http.CanonicalHeaderKey(name)] = values
	}
	header.Del("Accept-Encoding") // net/http unpacks only what it has asked for itself
	return header, nil
}

func (c *Conn) resetCredentials() {
	if c.options.Credentials != nil {
		c.options.Credentials.Reset()
	}
}

// reconnecting resets the credentials before each connection or session but the
// first, for which Write has done so.
func (c *Conn) reconnecting() {
	c.mu.Lock()
	again := c.connected
	c.connected = true
	c.mu.Unlock()
	if again {
		c.resetCredentials()
	}
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
