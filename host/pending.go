package host

import (
	"errors"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the life of a request: opened once, and closed once, by its
// answer, a cancel, a timeout or the server's death.

var (
	errIDInUse = errors.New("its id belongs to a request that is still pending")
	errBuried  = errors.New("the server wrote other text on the same line of its stdout")
)

func (r *relay) table(from side) *table {
	if from == client {
		return r.clientRequests
	}
	return r.serverRequests
}

// open enters req in its table. The caller holds r.mu.
func (r *relay) open(req *request) *refusal {
	t := r.table(req.from)
	switch {
	case t.byID[req.id.Key()] != nil:
		return invalid(errIDInUse)
	case r.limits.Exceeded(limits.Pending, len(t.byID)+1):
		return r.pastLimit(limits.Pending, "more requests are waiting for an answer than")
	}
	t.byID[req.id.Key()] = req
	switch timeout := r.limits.Duration(limits.CallTimeout); {
	case req.asksPerson():
		r.personTime.start()
	case timeout > 0 && req.method != wire.MethodListen:
		req.excused = r.personTime.total()
		req.timer = time.AfterFunc(timeout, func() { r.expire(req) })
	}
	return nil
}

func (req *request) asksPerson() bool { return req.from == server && req.method == wire.MethodElicit }

// close reports whether req was still open. The caller holds r.mu.
func (r *relay) close(req *request) bool {
	if req.closed {
		return false
	}
	r.table(req.from).remove(req)
	if req.asksPerson() {
		r.personTime.stop()
	}
	if req.from == client && !req.sentAs.Valid() {
		r.held = slices.DeleteFunc(r.held, func(h *held) bool { return h.request == req })
	}
	signal(r.settled)
	return true
}

// abandon closes a request whose answer may still come. The caller holds r.mu.
func (r *relay) abandon(req *request) {
	if t := r.table(req.from); r.close(req) && req.sentAs.Valid() {
		t.abandoned.put(t.hash(req.sentAs), struct{}{})
	}
}

// reject closes a request that was not forwarded, and answers it.
func (r *relay) reject(req *request, f *refusal) step {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.close(req) {
		return step{}
	}
	return step{reply: r.answer(req, f, notRun)}
}

// claim closes and returns the request that a response answers. It returns nil
// unless a request was forwarded under an id of the same type and value. The
// response is then stray, unless it is merely late.
func (r *relay) claim(asker side, response *wire.Message) (req *request, stray bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.table(asker)
	if req := t.bySent[response.ID.Key()]; req != nil {
		r.close(req)
		return req, false
	}
	if _, late := t.abandoned.get(t.hash(response.ID)); late {
		t.abandoned.delete(t.hash(response.ID))
		return nil, false
	}
	return nil, true
}

func (s *setup) logStray(asker side, response *wire.Message) {
	s.logf("dropped a response with id %s, since the %s has no such request open %s", response.ID.JSON(), asker, response.Error.Raw())
}

// buriedPatience is how long a proper reply may follow a line that seemed to hold it.
const buriedPatience = time.Second

// suspectBuried answers a request whose reply was glued to other text, so that it
// does not hang. It waits first, since the line may only have been a log.
func (r *relay) suspectBuried(id wire.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := r.clientRequests.bySent[id.Key()]
	if req == nil || req.answered != nil {
		return
	}
	if req.timer != nil {
		req.timer.Stop()
	}
	req.timer = time.AfterFunc(buriedPatience, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !req.closed {
			r.abandon(req)
			r.toClient.send(r.answer(req, invalid(errBuried), ran), nil)
		}
	})
}

// cancel acts on a cancel notification, and returns the text to forward.
func (r *relay) cancel(from side, m *wire.Message) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	target := m.Params.Get("requestId")
	req := r.table(from).byID[target.ID().Key()]
	if req == nil {
		// A server ends a subscription by cancelling the client's request.
		if listen := r.clientRequests.bySent[target.ID().Key()]; from == server && listen != nil && listen.method == wire.MethodListen && !listen.ended {
			listen.ended = true
			delete(r.clientRequests.byID, listen.id.Key())
		}
		return m.Raw()
	}
	r.abandon(req)
	r.auditEnd(req, "result", "cancelled")
	if req.sentAs.Key() != req.id.Key() {
		return m.Edited(target.Replace(req.sentAs.JSON())).Raw()
	}
	return m.Raw()
}

// expire enforces call_timeout.
func (r *relay) expire(req *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.closed || req.withdraw != nil {
		return
	}
	if waited := r.personTime.total() - req.excused; waited > 0 && req.from == client {
		req.excused += waited
		req.timer.Reset(max(waited, 50*time.Millisecond))
		return
	}
	r.abandon(req)
	asker, answerer := r.toClient, r.link.out
	if req.from == server {
		asker, answerer = answerer, asker
	}
	if req.sentAs.Valid() && req.method != wire.MethodInitialize {
		answerer.send(wire.NewCancel(req.sentAs, "mcphost: call_timeout passed"), nil)
	}
	asker.send(r.answer(req, r.pastLimit(limits.CallTimeout, "no answer came within"), req.lostOutcome()), nil)
}

// lostOutcome is the outcome of a request whose answer will never come.
func (req *request) lostOutcome() outcome {
	if req.sentAs.Valid() {
		return unknown
	}
	return notRun
}

// A stopwatch adds up the time during which at least one thing was running.
type stopwatch struct {
	running int
	since   time.Time
	elapsed time.Duration
}

func (s *stopwatch) start() {
	s.elapsed, s.since = s.total(), time.Now()
	s.running++
}

func (s *stopwatch) stop() {
	s.elapsed, s.since = s.total(), time.Now()
	s.running--
}

func (s *stopwatch) total() time.Duration {
	if s.running == 0 {
		return s.elapsed
	}
	return s.elapsed + time.Since(s.since)
}
