package serve

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// heartbeatTime is the longest that a response stays silent. Proxies close quiet connections.
const heartbeatTime = 15 * time.Second

// A stream is what is to be written in one HTTP response. Its session's lock guards it.
type stream struct {
	takesEvents bool
	batch       bool
	wake        chan struct{}

	requests []*request
	open     int // how many of them have no answer yet
	output
	detached bool // nothing more is written
}

// An output is what a stream has for its writer.
type output struct {
	lines    []line
	status   int  // for a response that is one JSON body
	events   bool // the response must be an event stream
	finished bool
}

type line struct {
	text          []byte
	answers, asks bool // it is a response, or a request
}

func newStream(x *exchange) *stream {
	return &stream{takesEvents: x.takesEvents, wake: make(chan struct{}, 1), output: output{status: http.StatusOK}}
}

// canInterject reports whether the stream can carry anything but answers.
func (out *stream) canInterject() bool { return out.takesEvents && !out.detached && !out.finished }

// start has the response's headers sent at once.
func (out *stream) start() {
	out.events = true
	signal(out.wake)
}

func (out *stream) finish() {
	out.finished = true
	signal(out.wake)
}

// queue adds a line to a stream. The caller holds s.mu.
func (s *session) queue(out *stream, l line) {
	if out.detached {
		return
	}
	out.lines = append(out.lines, l)
	out.events = out.events || !l.answers
	s.queued += len(l.text)
	signal(out.wake)
}

// take empties a stream.
func (s *session) take(out *stream) output {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := out.output
	out.lines = nil
	s.release(taken.lines)
	return taken
}

// release gives back the room that lines took. The caller holds s.mu.
func (s *session) release(lines []line) {
	if s.queued > maxQueued {
		signal(s.drained)
	}
	s.queued -= sizeOf(lines)
}

func sizeOf(lines []line) (size int) {
	for _, l := range lines {
		size += len(l.text)
	}
	return size
}

// whileWriting has lines hold up the server again, for as long as their client does not read them.
func (s *session) whileWriting(lines []line) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queued += sizeOf(lines)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.release(lines)
	}
}

// detach ends a stream whose response is over. Only in a stateless session does that cancel
// its request: otherwise the request runs on, and its answer is dropped.
func (s *session) detach(out *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out.detached = true
	if s.standalone == out {
		s.standalone = nil
	}
	unsent := out.lines
	out.lines = nil
	s.release(unsent)
	for _, l := range unsent {
		if l.asks {
			s.sendUnrelated(l, true)
		}
	}
	if s.stateless() {
		s.cancelOpen(out, "mcphost: the client has closed the request")
	}
}

// cancelOpen cancels the requests of a stream that have no answer yet. The caller holds s.mu.
func (s *session) cancelOpen(out *stream, reason string) {
	for _, req := range out.requests {
		if wasOpen := s.remove(req); wasOpen && req.method != wire.MethodInitialize {
			s.tellServer(wire.NewCancel(req.sentAs, reason))
		}
	}
}

// cutOff ends a stream whose token is no longer good. It is no 401, after which the client
// would sign in and send a request again that may have run.
func (s *session) cutOff(out *stream, cause string) (last []line) {
	why := wire.Refuse(wire.Unauthorized, "%s while the request was under way; check whether it took effect before repeating it", cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, req := range out.requests {
		if s.requests[req.sentAs.Key()] == req {
			last = append(last, line{text: wire.NewError(req.id, why.ErrorObject(wire.CodeRefusal, wire.Unknown)), answers: true})
		}
	}
	out.finished = true
	return last
}

// revoke also cancels the requests, lest one that waits for an approval or a restart run later.
func (s *session) revoke(out *stream) (last []line) {
	const cause = "the key was removed or changed"
	last = s.cutOff(out, cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelOpen(out, "mcphost: "+cause)
	return last
}

// respond writes a stream to its client: as one JSON body if it can, and otherwise as events.
func (s *session) respond(x *exchange, out *stream) {
	defer s.detach(out)
	w := &responder{x: x, session: s, batch: out.batch}
	timer := time.NewTimer(x.who.quietTime())
	defer timer.Stop()
	for {
		var last []line
		heartbeat := false
		select {
		case <-out.wake:
		case <-x.r.Context().Done():
			return
		case <-x.who.revoked:
			last = s.revoke(out)
		case <-timer.C:
			if x.who.expired() {
				last = s.cutOff(out, "the token expired")
			}
			heartbeat = x.takesEvents && !x.who.expired()
			timer.Reset(x.who.quietTime())
		}
		next := s.take(out)
		next.lines = append(next.lines, last...)
		if err := w.write(next, heartbeat); err != nil || next.finished {
			return
		}
	}
}

// quietTime is how long a response can wait for a message before it has something else to do.
func (who *identity) quietTime() time.Duration {
	if who.expires.IsZero() {
		return heartbeatTime
	}
	return min(heartbeatTime, time.Until(who.expires))
}

// A responder writes one HTTP response.
type responder struct {
	x       *exchange
	session *session
	batch   bool

	held    []line // answers, until it is clear what form the response takes
	started bool   // as an event stream
}

func (w *responder) write(next output, heartbeat bool) error {
	w.held = append(w.held, next.lines...)
	asEvents := w.started || next.events || heartbeat || next.finished && (len(w.held) == 0 || !w.x.takesJSON)
	if !asEvents && !next.finished {
		return nil
	}
	lines := w.held
	w.held = nil
	done := w.session.whileWriting(lines)
	defer done()
	if asEvents {
		return w.writeEvents(lines, heartbeat, next.finished)
	}
	return w.writeJSON(lines, next.status)
}

func (w *responder) writeJSON(lines []line, status int) error {
	body := lines[0].text
	if w.batch {
		texts := make([][]byte, len(lines))
		for i, l := range lines {
			texts[i] = l.text
		}
		body = wire.Array(texts)
	}
	header := w.x.w.Header()
	header.Set("Content-Type", jsonType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	if w.session.negotiated() != "" {
		header.Set(sessionHeader, w.session.id)
	}
	w.x.w.WriteHeader(status)
	return w.send(body)
}

func (w *responder) writeEvents(lines []line, heartbeat, last bool) error {
	var parts [][]byte
	if !w.started {
		header := w.x.w.Header()
		header.Set("Content-Type", eventsType)
		header.Set("X-Accel-Buffering", "no")
		if !w.session.stateless() {
			header.Set(sessionHeader, w.session.id)
		}
	}
	// Some proxies and clients hold the headers back until the body begins.
	if len(lines) == 0 && (heartbeat || !w.started) {
		parts = append(parts, []byte(":\n\n"))
	}
	w.started = true
	for _, l := range lines {
		parts = append(parts, []byte("event: message\ndata: "), l.text, []byte("\n\n"))
	}
	if err := w.send(parts...); err != nil || last {
		return err
	}
	control := http.NewResponseController(w.x.w)
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // a connection that has failed shows itself at the next write
	return control.Flush()
}

// send gives the client stallTime for each piece.
func (w *responder) send(parts ...[]byte) error {
	control := http.NewResponseController(w.x.w)
	_ = control.SetWriteDeadline(time.Now().Add(stallTime))
	sent := 0
	for _, part := range parts {
		for piece := range slices.Chunk(part, bodyPiece) {
			if sent >= bodyPiece {
				sent = 0
				_ = control.SetWriteDeadline(time.Now().Add(stallTime))
			}
			if _, err := w.x.w.Write(piece); err != nil {
				return err
			}
			sent += len(piece)
		}
	}
	return nil
}

// writeStatus answers without a body.
func (x *exchange) writeStatus(status int) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(stallTime))
	x.w.WriteHeader(status)
}
