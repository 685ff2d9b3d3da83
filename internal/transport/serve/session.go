package serve

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// maxQueued is how many bytes may wait for a session's clients before its server has to.
	maxQueued = 8 << 20
	// maxOwnPackets bounds what mcphost itself has yet to tell the server.
	maxOwnPackets = 8192
)

// A session is the client's side of one relay or mux, and a [wire.Stream]. What HTTP requests
// bring is read from it, and what is written to it goes to their responses.
type session struct {
	id       string // empty for a caller's stateless session
	slot     slot   // of a stateless session
	account  *account
	draining *atomic.Bool

	ctx     context.Context
	cancel  context.CancelFunc
	inbox   chan delivery
	ownSent chan struct{} // signalled when own has grown
	drained chan struct{} // signalled when queued has shrunk
	caller  atomic.Pointer[wire.Caller]

	// Of a stateless session only.
	lastNumber atomic.Int64
	tools      toolParams

	mu       sync.Mutex
	requests map[wire.Key]*request // by sentAs
	progress map[wire.Key]*request // by tokenSentAs
	arrivals int64
	own      []wire.Packet // cancels and refusals, for the server
	queued   int           // bytes, in all streams
	visitors int           // HTTP requests under way
	lastUsed time.Time
	over     bool // nothing more will be written

	// Of the handshake era only.
	version      string  // set once initialize has succeeded
	standalone   *stream // of the GET, if one is open
	waiting      []line
	waitingBytes int
	settings     map[setting]int // what each is charged
}

// A delivery is a packet with whom it came from.
type delivery struct {
	packet wire.Packet
	who    *identity
}

// A request is one of the client's that has no answer yet.
type request struct {
	method string
	out    *stream
	// As the client and as the relay know them. They differ in a stateless session.
	id, sentAs         wire.ID
	token, tokenSentAs wire.ID

	logLevel int   // its index in logLevels, or -1 if it wants no logs
	arrival  int64 // orders a session's requests
	charge   int   // to its account, while it is open
}

func newRequest(m *wire.Message, out *stream) *request {
	token := m.Params.Get("_meta").Get("progressToken").ID()
	return &request{method: m.Method, out: out, id: m.ID, sentAs: m.ID, token: token, tokenSentAs: token, charge: max(m.Stats.Bytes, minCharge)}
}

func newSession(id string, a *account, draining *atomic.Bool) *session {
	s := &session{
		id: id, account: a, draining: draining, visitors: 1,
		inbox: make(chan delivery), ownSent: make(chan struct{}, 1), drained: make(chan struct{}, 1),
		requests: map[wire.Key]*request{}, progress: map[wire.Key]*request{}, settings: map[setting]int{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *session) stateless() bool { return s.id == "" }

// Caller returns the caller as the token behind the latest packet describes them.
func (s *session) Caller() *wire.Caller { return s.caller.Load() }

// Read returns the next packet of any of the session's HTTP requests.
func (s *session) Read() (wire.Packet, error) {
	for {
		select {
		case d := <-s.inbox:
			s.caller.Store(&d.who.caller)
			return d.packet, nil
		case <-s.ownSent:
			if packet, ok := s.nextOwn(); ok {
				return packet, nil
			}
		case <-s.ctx.Done():
			return wire.Packet{}, io.EOF
		}
	}
}

func (s *session) nextOwn() (wire.Packet, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.own) == 0 {
		s.own = nil
		return wire.Packet{}, false
	}
	next := s.own[0]
	s.own = s.own[1:]
	signal(s.ownSent)
	return next, true
}

// tellServer queues a message of mcphost's own. The caller holds s.mu.
func (s *session) tellServer(text []byte) {
	if len(s.own) < maxOwnPackets {
		s.own = append(s.own, wire.Parse(text, wire.Stats{}))
		signal(s.ownSent)
	}
}

// refuseServer answers a request that cannot be put to the client. The caller holds s.mu.
func (s *session) refuseServer(id wire.ID, reason string) {
	s.tellServer(wire.NewError(id, wire.Refuse(wire.Unavailable, "%s", reason).ErrorObject(wire.CodeRefusal, wire.NotRun)))
}

// submit enters a packet's requests, and waits until the relay has taken it.
func (s *session) submit(x *exchange, packet wire.Packet, out *stream, requests []*request) *problem {
	if problem := s.enter(packet, out, requests); problem != nil {
		return problem
	}
	select {
	case s.inbox <- delivery{packet, x.who}:
		x.releaseBody()
		return nil
	case <-s.ctx.Done():
	case <-x.r.Context().Done():
	}
	s.mu.Lock()
	for _, req := range requests {
		s.remove(req)
	}
	s.mu.Unlock()
	s.detach(out)
	return s.ended()
}

// ended is the problem of a request that came too late.
func (s *session) ended() *problem {
	if s.stateless() {
		return refuse(http.StatusServiceUnavailable, wire.Unavailable, "the server has just been stopped; send the request again")
	}
	return unknownSession()
}

func (s *session) enter(packet wire.Packet, out *stream, requests []*request) *problem {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(requests) > 0 && s.draining.Load():
		return stopping()
	case s.over:
		return s.ended()
	}
	problem := s.addAll(requests)
	if problem == nil && !s.stateless() {
		problem = s.chargeSettings(packet)
	}
	if problem != nil {
		for _, req := range requests {
			s.remove(req)
		}
		return problem
	}
	out.requests, out.open = requests, len(requests)
	if len(requests) > 0 {
		s.flushWaiting(out)
	}
	return nil
}

// addAll puts requests in the tables, up to the first that has a problem. The caller holds s.mu.
func (s *session) addAll(requests []*request) *problem {
	for _, req := range requests {
		if s.requests[req.sentAs.Key()] != nil {
			return badRequest(wire.CodeInvalidRequest, "the message was refused because its id belongs to a request that is still pending")
		}
		if problem := s.account.held.take(req.charge); problem != nil {
			return problem
		}
		s.arrivals++
		req.arrival = s.arrivals
		s.requests[req.sentAs.Key()] = req
		if req.tokenSentAs.Valid() {
			s.progress[req.tokenSentAs.Key()] = req
		}
	}
	return nil
}

// remove takes a request out of the tables, and reports whether it was there. The caller holds s.mu.
func (s *session) remove(req *request) (wasOpen bool) {
	if s.requests[req.sentAs.Key()] != req {
		return false
	}
	delete(s.requests, req.sentAs.Key())
	s.account.held.giveBack(req.charge)
	if s.progress[req.tokenSentAs.Key()] == req {
		delete(s.progress, req.tokenSentAs.Key())
	}
	return true
}

// settle closes a request with its answer, or with none. The caller holds s.mu.
func (s *session) settle(req *request, answer []byte) {
	if wasOpen := s.remove(req); !wasOpen {
		return
	}
	if answer != nil {
		s.queue(req.out, line{text: answer, answers: true})
	}
	req.out.open--
	if req.out.open == 0 {
		req.out.finish()
	}
}

// fail closes a request that may have run. The caller holds s.mu.
func (s *session) fail(req *request, why *wire.Refusal) {
	s.settle(req, wire.NewError(req.id, why.ErrorObject(wire.CodeRefusal, wire.Unknown)))
}

// latest returns the newest request, other than a subscription, on whose response a message
// could go. The caller holds s.mu.
func (s *session) latest(fits func(*request) bool) (found *request) {
	for _, req := range s.requests {
		if req.method != wire.MethodListen && req.out.canInterject() && fits(req) && (found == nil || req.arrival > found.arrival) {
			found = req
		}
	}
	return found
}

// Write gives each message to the response that it belongs in. It waits while the
// session's clients are slow, which stallTime bounds.
func (s *session) Write(lines ...[]byte) error {
	for _, text := range lines {
		for s.Offer(text) != nil {
			select {
			case <-s.drained:
			case <-s.ctx.Done(): // the last answers are still to be written
				s.route(text)
				text = nil
			}
		}
	}
	return nil
}

// Offer is Write without the wait: it returns a line for which there is no room.
func (s *session) Offer(text []byte) (rest []byte) {
	s.mu.Lock()
	full := s.queued > maxQueued
	s.mu.Unlock()
	if full {
		return text
	}
	s.route(text)
	return nil
}

func (s *session) route(text []byte) {
	for _, m := range wire.Parse(text, wire.Stats{}).Messages {
		switch {
		case m.Fault != nil: // the guard lets none through
		case m.Kind == wire.Response:
			s.routeAnswer(m)
		default:
			s.routeOther(m)
		}
	}
}

func (s *session) routeAnswer(m *wire.Message) {
	s.mu.Lock()
	req := s.requests[m.ID.Key()]
	s.mu.Unlock()
	if req == nil {
		return
	}
	text, status := m.Raw(), http.StatusOK
	if s.stateless() {
		text, status = restoreAnswer(req, m)
		if req.method == wire.MethodListTools {
			s.tools.learn(m.Result.Get("tools"))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.method == wire.MethodInitialize && m.Result.Exists() && !req.out.detached {
		s.version = m.Result.Get("protocolVersion").Text()
	}
	req.out.status = status
	s.settle(req, text)
}

func (s *session) routeOther(m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stateless() {
		s.routeStateless(m)
	} else {
		s.routeInSession(m)
	}
}

// finish ends the responses that are still open when the relay has gone.
func (s *session) finish(why *wire.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
	for _, req := range s.requests {
		s.fail(req, why)
	}
	if s.standalone != nil {
		s.standalone.finish()
	}
	for _, charge := range s.settings {
		s.account.held.giveBack(charge)
	}
}

// endListens ends the subscriptions in good order, before the session ends.
func (s *session) endListens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, req := range s.requests {
		if req.method == wire.MethodListen {
			s.endListen(req)
		}
	}
}

// visit notes an HTTP request, which must leave.
func (s *session) visit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visitors++
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visitors--
	s.lastUsed = time.Now()
}

// A use says how much a session is needed.
type use struct {
	calls    int // requests other than subscriptions
	visitors int
	unsent   bool // some output has yet to reach its client
	last     time.Time
}

func (s *session) use() use {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := use{visitors: s.visitors, unsent: s.queued > 0, last: s.lastUsed}
	for _, req := range s.requests {
		if req.method != wire.MethodListen {
			u.calls++
		}
	}
	return u
}

// signal wakes the one waiter of a channel with room for one value.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
