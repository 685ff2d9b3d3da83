package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// lastWords is how long a host may still send after the other direction has failed.
	lastWords = time.Second
	// resetPoll is how often a connection that the server has stopped sending on is checked for a reset.
	resetPoll = time.Second
)

// Serve relays between the server's end of the connection and its host, until either ends. It closes conn.
func (r *Route) Serve(conn net.Conn) {
	defer r.Close()
	r.hold(conn)
	if err := r.serve(conn); err != nil && r.ctx.Err() == nil {
		r.gateway.config.Log.Debug("sandbox: a connection failed", "to", joinPort(r.admitted.host, r.admitted.port), "error", err)
		// A reset tells the server that what it has read is not the whole.
		if tcp, ok := conn.(*net.TCPConn); ok && !errors.Is(err, errAnswered) {
			_ = tcp.SetLinger(0)
		}
	}
}

// needsName reports whether the host must be known before connecting. Otherwise the
// route connects at once, as in some protocols the host speaks first.
func (r *Route) needsName() bool {
	g, port := r.gateway, r.admitted.port
	return slices.ContainsFunc(r.hosts, func(host string) bool {
		return g.vault.hasHost(host, port) || isWebPort(port) && g.proxies.forHost(host, port) != nil
	})
}

func (r *Route) serve(conn net.Conn) error {
	if err := r.await(r.admitted); err != nil {
		return err
	}
	g := r.gateway
	s := &stream{route: r, conn: conn, in: bufio.NewReader(conn), to: r.admitted.target, answers: newAnswers()}
	var first *opening
	if r.needsName() {
		var err error
		if first, err = s.next(); err != nil {
			return err
		}
		// A secret crosses no network in the clear.
		if g.vault.hasHost(s.to.host, s.to.port) && (first.kind == tlsOpening || first.kind == httpOpening && s.to.host == localhost) {
			return r.intercept(replay(conn, first.bytes, s.in), s.to, first.kind == tlsOpening)
		}
		if first.kind == httpOpening && s.to.port == httpPort {
			s.proxy = g.proxies.forPlainHTTP(s.to.host)
		}
	}
	upstream, err := s.connect()
	if err != nil {
		return err
	}
	sent, received := make(chan error, 1), make(chan error, 1)
	go func() { sent <- closeWrite(upstream, s.forward(upstream, first)) }()
	go func() { received <- closeWrite(conn, s.answers.copy(conn, upstream)) }()
	select {
	case err := <-received:
		if err != nil {
			return err
		}
		return <-sent
	case err := <-sent:
		if isDenial(err) || errors.Is(err, errMalformed) {
			return err
		}
		if err != nil {
			// A host that has stopped reading may have said why, and that is still to be passed on.
			_ = upstream.SetDeadline(time.Now().Add(lastWords))
			_ = conn.SetDeadline(time.Now().Add(lastWords))
		}
		return awaitHost(conn, received)
	}
}

// awaitHost waits for the host's end, or for the server's reset, which reading no longer shows.
func awaitHost(conn net.Conn, received <-chan error) error {
	for {
		select {
		case err := <-received:
			return err
		case <-time.After(resetPoll):
			if _, err := conn.Write(nil); err != nil {
				return err
			}
		}
	}
}

// closeWrite passes on the end of one direction, unless that ended with an error.
func closeWrite(conn net.Conn, err error) error {
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		return nil
	}
	return conn.Close()
}

// A stream is what the server sends on a route.
type stream struct {
	route    *Route
	conn     net.Conn
	in       *bufio.Reader
	to       target
	proxy    *url.URL // set if plain requests go to the user's proxy
	requests int
	answers  *answers
}

func (s *stream) connect() (net.Conn, error) {
	r := s.route
	switch {
	case r.upstream != nil:
		return r.upstream, nil
	case s.proxy != nil:
		if _, err := r.gateway.addressesOf(r.ctx, s.to); isDenial(err) {
			return nil, err
		}
		conn, err := r.gateway.dialProxy(r.ctx, s.proxy)
		if err == nil {
			r.hold(conn)
		}
		return conn, err
	}
	return r.connect(r.ctx, s.to)
}

func (r *Route) connect(ctx context.Context, t target) (net.Conn, error) {
	conn, err := r.gateway.connect(ctx, t)
	if err == nil {
		r.hold(conn)
	}
	return conn, err
}

func isDenial(err error) bool {
	var d *denial
	return errors.As(err, &d)
}

// forward copies the stream, and judges each host that it names before the bytes that name it pass.
func (s *stream) forward(upstream io.Writer, o *opening) (err error) {
	for ; ; o = nil {
		if o == nil {
			if o, err = s.next(); err != nil {
				return err
			}
		}
		var switched <-chan bool
		if o.kind == httpOpening {
			if err := s.adapt(o); err != nil {
				return err
			}
			switched = s.answers.expect(o.request)
		}
		if len(o.bytes) > 0 {
			if _, err := upstream.Write(o.bytes); err != nil {
				return err
			}
		}
		if o.kind != httpOpening || s.isTrusted() && s.proxy == nil {
			_, err := s.in.WriteTo(upstream)
			return err
		}
		if err := copyBody(upstream, s.in, o.request); err != nil {
			return err
		}
		if switched == nil {
			continue
		}
		// A host that ignores the offer reads what follows as requests, so that waits for its answer.
		if _, err := s.in.Peek(1); err != nil {
			return err
		}
		switch {
		case !s.answers.await(switched):
		case o.request.Method == http.MethodConnect:
			s.requests = 0 // what goes through the tunnel is judged as a stream of its own
		default:
			_, err := s.in.WriteTo(upstream)
			return err
		}
	}
}

// adapt makes a request one that leads only to the host that it names.
func (s *stream) adapt(o *opening) error {
	if s.isStrict() || s.proxy != nil {
		declineWebProtocols(o)
	}
	if s.proxy == nil {
		return nil
	}
	// The proxy would act on these itself, and answers TRACE with its own password.
	if method := strings.ToUpper(o.request.Method); method == http.MethodConnect || method == http.MethodTrace {
		return s.route.gateway.deny(refusal(s.to.host, s.to.port, "a plain "+method+" request does not go through the proxy"))
	}
	o.bytes = forProxy(o, s.proxy, s.to.host)
	return nil
}

// isTrusted reports whether the stream may reach whichever host is at its address. All are at a proxy's.
func (s *stream) isTrusted() bool {
	return s.route.admitted.cover == byAddress && s.proxy == nil || s.route.gateway.config.Learn
}

// isStrict reports whether the stream must name its host. Web servers share addresses,
// so on their ports a grant of a name needs that name to be seen.
func (s *stream) isStrict() bool {
	return isWebPort(s.to.port) && !s.isTrusted() && !addressOf(s.route.admitted.host).IsValid()
}

// next reads and judges the start of the stream, or of its next plain request.
func (s *stream) next() (*opening, error) {
	r, isStrict := s.route, s.isStrict()
	o, err := readOpening(s.in, isStrict || s.requests > 0)
	var reason string
	switch {
	case errors.Is(err, io.EOF) && len(o.bytes) > 0 && s.isTrusted():
		o.kind = otherOpening
	case err != nil && !errors.Is(err, errMalformed):
		return nil, err
	case s.isTrusted() && o.host == "":
		if err != nil {
			o.kind = otherOpening
		}
	case err != nil:
		reason = "the start of its request is malformed or too long, so the host that it names cannot be checked"
	case o.kind != httpOpening && s.requests > 0:
		reason = "it followed an HTTP request with something else"
	case isStrict && o.host == "" && o.kind != sshOpening:
		reason = "it named no host in TLS or HTTP/1, which a grant of a name needs on ports 443 and 80"
	}
	if reason != "" {
		return nil, s.refuse(o, r.gateway.deny(refusal(s.to.host, s.to.port, reason)))
	}
	if o.host != "" {
		p, err := r.name(o.host)
		if err != nil {
			return nil, s.refuse(o, err)
		}
		if s.requests == 0 && slices.Contains(r.hosts, p.host) {
			s.to = p.target
		}
	}
	if o.kind == httpOpening {
		s.requests++
	}
	return o, nil
}

var errAnswered = errors.New("the server was told")

// refuse tells the server in its own protocol, where it can.
func (s *stream) refuse(o *opening, err error) error {
	switch {
	case s.requests > 0: // an answer may be on its way
		return err
	case o.kind == tlsOpening:
		const alert, fatal, accessDenied = 21, 2, 49
		_, _ = s.conn.Write([]byte{alert, 3, 3, 0, 2, fatal, accessDenied})
	case o.kind == httpOpening:
		text := err.Error() + "\n"
		fmt.Fprintf(s.conn, "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"+
			"Connection: close\r\nContent-Length: %d\r\n\r\n%s", len(text), text)
	default:
		return err
	}
	return errors.Join(err, errAnswered)
}

// A replayConn gives again what has been read from a connection.
type replayConn struct {
	net.Conn
	read []byte
	rest io.Reader
}

func replay(conn net.Conn, read []byte, rest io.Reader) net.Conn {
	return &replayConn{conn, read, rest}
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.read) == 0 {
		return c.rest.Read(p)
	}
	n := copy(p, c.read)
	c.read = c.read[n:]
	return n, nil
}

func (c *replayConn) CloseWrite() error { return closeWrite(c.Conn, nil) }
