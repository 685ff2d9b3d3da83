package remote

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxErrorBytes bounds the body of an HTTP error.
const maxErrorBytes = 1 << 20

// post makes one POST of Streamable HTTP, and reads the reply.
func (c *Conn) post(x *exchange, s *session, params map[string]string) *failure {
	header := c.join(x, s)
	header.Set("Accept", "application/json, "+eventStream)
	mirror.Set(header, x.message, x.version, params)
	r, f := c.submit(x.ctx, x, c.url, header)
	if f != nil {
		return f
	}
	defer r.close()
	c.noteAccepted(x, s, r)
	r.unopened = x
	switch {
	case x.requests == 0:
		r.discard()
		return nil
	case r.StatusCode == http.StatusAccepted && c.hasStream(s):
		// Against the rules, some servers answer on the GET stream.
		awaitFor(x.ctx, x.over.done, messageTime)
		f = c.unanswered("accepted the request and did not answer it%s", checkEffect)
	case r.mediaType() == eventStream:
		f = c.follow(x, s, r)
	default:
		f = c.readAnswer(r)
	}
	if x.over.fired() {
		return nil
	}
	if r.held != nil {
		f = c.unanswered("answered with the JSON-RPC error %d, and no result%s", r.held.ErrorCode(), checkEffect).withError(x, r.held)
		f.status = r.StatusCode
	}
	return f
}

// submit POSTs x, and returns the reply if it is a success.
func (c *Conn) submit(ctx context.Context, x *exchange, target *url.URL, header http.Header) (*reply, *failure) {
	header.Set("Content-Type", "application/json")
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { x.written.fire() }})
	r, f := c.do(ctx, http.MethodPost, target, header, x.line)
	if f != nil || r.ok() {
		return r, f
	}
	defer r.close()
	return nil, c.refused(r.Response).withError(x, c.readError(r))
}

func (c *Conn) noteAccepted(x *exchange, s *session, r *reply) {
	if x.accepted.fired() && x.message.Method == wire.MethodListen {
		c.missedChanges()
	}
	x.accepted.fire()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transport == "" {
		c.transport = streamableHTTP
	}
	s.failingSince = time.Time{}
	switch id := r.Header.Get(sessionHeader); {
	case x.message.Method == wire.MethodInitialize:
		s.id = id
		c.replaceSession(s)
	case id != "" && id != r.Request.Header.Get(sessionHeader): // a gateway has moved the session
		s.id = id
	}
}

// readAnswer reads a reply that is one JSON body. It returns the failure for any
// request that this leaves unanswered.
func (c *Conn) readAnswer(r *reply) *failure {
	if limit := c.options.Bounds.Bytes; limit > 0 && r.ContentLength > int64(limit) {
		return c.cutOff(wire.ErrTooLarge)
	}
	in := c.newIntake(r.ctx, r.clock, atLimit)
	defer in.release()
	if err := in.fill(r.Body); err != nil {
		return c.cutOff(err)
	}
	p := in.Packet()
	if held := r.hold(p); !held && len(p.Messages) > 0 {
		c.receive(p)
	}
	f := c.unanswered("answered HTTP %d without a JSON-RPC response; check that the URL is an MCP endpoint, and not a web or login page", r.StatusCode)
	if c.options.Remote.Transport == "" {
		f.Reason += "; if it speaks HTTP+SSE, give --transport sse"
	}
	if !errors.Is(p.Fault, wire.ErrNotJSON) {
		f.fault = p.Fault
	}
	return f
}

// cutOff is the failure for a reply that could not be read to its end.
func (c *Conn) cutOff(err error) *failure {
	if !errors.Is(err, wire.ErrTooLarge) {
		return c.broken(err, true)
	}
	f := c.unanswered("sent a message past the limit message_bytes")
	f.fault = wire.ErrTooLarge
	return f
}

// readError returns the JSON-RPC error in the body of a failed reply, or nil.
func (c *Conn) readError(r *reply) *wire.Message {
	in := c.newIntake(r.ctx, r.clock, atLimit)
	defer in.release()
	if in.Bounds.Bytes == 0 || in.Bounds.Bytes > maxErrorBytes {
		in.Bounds.Bytes = maxErrorBytes
	}
	r.clock.start()
	if r.ContentLength > int64(in.Bounds.Bytes) || in.fill(r.Body) != nil {
		return nil
	}
	return errorIn(in.Packet())
}

// errorIn returns the JSON-RPC error that p consists of, or nil.
func errorIn(p wire.Packet) *wire.Message {
	if p.Batch || len(p.Messages) == 0 || !p.Messages[0].Error.Get("code").IsNumber() {
		return nil
	}
	return p.Messages[0]
}

// answerFrom returns an error as the answer to x, or nil if it does not answer x.
func (x *exchange) answerFrom(m *wire.Message) *wire.Message {
	switch {
	case x.requests != 1 || len(x.members) != 1:
		return nil
	case m.ID.Key() == x.message.ID.Key():
		return m
	case isModern(m.ErrorCode()): // refused before its id was read, and the client acts on the code
		return m.Edited(m.Root.Set("id", x.message.ID.JSON()))
	}
	return nil
}
