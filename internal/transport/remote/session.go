package remote

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = mirror.VersionHeader
)

// A session is what an initialize has set up on a server of Streamable HTTP. The
// Conn's lock guards it.
type session struct {
	id, version string
	stopStream  context.CancelFunc // nil until its GET stream is started
	hasStream   bool               // that has been open

	failingSince time.Time // since when only a gateway has answered; zero if it works
}

// A renewal is the making of a session in the place of one that has expired.
type renewal struct {
	done    event
	failure *failure
}

func (c *Conn) sessionHeaders(s *session) http.Header {
	c.mu.Lock()
	defer c.mu.Unlock()
	header := http.Header{}
	if s.id != "" {
		header.Set(sessionHeader, s.id)
	}
	if s.version != "" {
		header.Set(versionHeader, mirror.Encode(s.version))
	}
	return header
}

// join notes that x is sent in s, and returns the headers that say so.
func (c *Conn) join(x *exchange, s *session) http.Header {
	c.mu.Lock()
	x.session = s
	c.mu.Unlock()
	return c.sessionHeaders(s)
}

// noteStream reports whether the session's GET stream had been open before.
func (c *Conn) noteStream(s *session, open bool) (before bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, s.hasStream = s.hasStream, s.hasStream || open
	return before
}

func (c *Conn) hasStream(s *session) bool { return c.noteStream(s, false) }

// replaceSession is called with c.mu held.
func (c *Conn) replaceSession(s *session) {
	if stop := c.session.stopStream; stop != nil {
		stop()
	}
	c.session = s
}

// currentSession waits for a renewal, unless that may be waiting for x.
func (c *Conn) currentSession(x *exchange) *session {
	for {
		c.mu.Lock()
		s, r := c.session, c.renewal
		c.mu.Unlock()
		if r == nil || r.done.fired() || x.message.Kind == wire.Response || !await(x.ctx, r.done.done) {
			return s
		}
	}
}

// renew replaces an expired session, once for all who find it so.
func (c *Conn) renew(ctx context.Context, expired *session, cause *failure) *failure {
	c.mu.Lock()
	r := c.renewal
	start := c.session == expired && (r == nil || r.done.fired())
	if start {
		r = &renewal{done: newEvent()}
		c.renewal = r
	}
	c.mu.Unlock()
	if start {
		c.spawn(func() {
			defer r.done.fire()
			r.failure = c.startOver(expired, cause)
		})
	}
	switch {
	case r == nil: // the client has made a new one itself
		return nil
	case !await(ctx, r.done.done):
		return c.failed("ended the session")
	}
	return r.failure
}

func (c *Conn) startOver(expired *session, cause *failure) *failure {
	ctx := c.ctx
	if cause.denied { // they have just been renewed, and this shows whether they are good
		ctx = withoutRenewal(ctx)
	} else {
		c.reconnecting()
	}
	f := c.repeatHandshake(ctx)
	if f == nil {
		c.options.Log.Warn(fmt.Sprintf("%s ended the session, so a new one was started", c.shown))
		c.options.Reached(nil)
		c.missedChanges()
		return nil
	}
	c.mu.Lock()
	if c.session != expired { // half made, so the next request is to try again
		c.replaceSession(expired)
	}
	c.mu.Unlock()
	if cause.denied && f.denied {
		return cause
	}
	f = &failure{transient: f.transient, retryAfter: f.retryAfter,
		Failure: wire.Failure{Reason: "the session has expired, and a new one could not be started: " + f.Reason, NeedsAuth: f.NeedsAuth}}
	c.reportDown(f)
	return f
}

// reportDown tells of a failure that no request may be there to show.
func (c *Conn) reportDown(f *failure) {
	if c.ctx.Err() == nil {
		c.options.Reached(&f.Failure)
	}
}

func (c *Conn) repeatHandshake(ctx context.Context) *failure {
	ctx, cancel := withPatience(ctx)
	defer cancel()
	c.mu.Lock()
	h, settings := c.handshake, c.handshake.Settings()
	c.mu.Unlock()
	if h.Initialize == nil {
		return c.failed("never completed initialize; restart the client's connection")
	}
	s := &session{}
	send := func(x *exchange) *failure { return c.post(x, s, nil) }
	if _, f := c.ask(ctx, h.Initialize.WithID, send); f != nil {
		return f
	}
	if h.Initialized != nil {
		x := c.newExchange(ctx, wire.Parse(h.Initialized.Raw(), wire.Stats{}), nil)
		defer x.finish()
		if f := c.notify(x, send); f != nil {
			return f
		}
	}
	for _, request := range settings {
		if _, f := c.ask(ctx, request.WithID, send); f != nil {
			c.options.Log.Warn(fmt.Sprintf("could not repeat %s in the new session", request.Method), "cause", f.Reason)
		}
	}
	return nil
}

// deleteSession tells the server that it can forget the session. Whether it does
// is its own affair.
func (c *Conn) deleteSession(ctx context.Context) {
	header := c.sessionHeaders(c.session)
	if header.Get(sessionHeader) == "" {
		return
	}
	response, _, f := c.tryOnce(ctx, func(ctx context.Context, given http.Header) (*http.Response, error) {
		return c.roundTrip(ctx, http.MethodDelete, c.url, given, header, nil)
	})
	if f == nil {
		response.Body.Close()
	}
}
