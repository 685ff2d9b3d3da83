package relay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the life of a request: opened once, and closed once, by its
// answer, a refusal, a cancel, a timeout or the server's death.

const (
	// ownTimeout bounds mcphost's own requests when call_timeout is off.
	ownTimeout = 30 * time.Second
	// buriedPatience is how long a proper reply may follow a line that seemed to hold it.
	buriedPatience = time.Second
	// pendingMessages is how many messages of the largest size the open requests may add up to.
	pendingMessages = 4
)

var (
	errIDInUse = errors.New("its id belongs to a request that is still pending")
	errBuried  = errors.New("the server wrote other text on the same line of its stdout")
)

func (r *Relay) table(from wire.Side) *table {
	if from == wire.FromClient {
		return r.clientRequests
	}
	return r.serverRequests
}

// outboxTo returns the queue for one side. The caller holds r.mu.
func (r *Relay) outboxTo(side wire.Side) *outbox {
	if side == wire.FromClient {
		return r.toClient
	}
	return r.link.out
}

// open enters req in its table, and starts its timeout.
func (r *Relay) open(req *request) *wire.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.table(req.from())
	switch {
	case t.byID[req.id.Key()] != nil:
		return wire.RefuseInvalid(errIDInUse)
	case r.options.Limits.Exceeded(limits.Pending, len(t.byID)+1):
		return r.options.Limits.Refusal(limits.Pending, "more requests are waiting for an answer than")
	case len(t.byID) > 0 && r.options.Limits.Exceeded(limits.MessageBytes, (t.bytes+req.size)/pendingMessages):
		return limits.Pending.Refuse(wire.OverLimit, "the requests that wait for an answer would together be larger than %d times %s; try again once some are answered",
			pendingMessages, r.options.Limits.Describe(limits.MessageBytes))
	}
	t.bytes += req.size
	t.byID[req.id.Key()] = req
	switch timeout := r.options.Limits.Duration(limits.CallTimeout); {
	case req.asksPerson():
		r.personTime.start()
	case timeout > 0 && req.method() != wire.MethodListen:
		req.excused = r.personTime.total()
		req.timer = time.AfterFunc(timeout, func() { r.expire(req) })
	}
	return nil
}

// close takes req out of its table, if it is still open. The caller holds r.mu.
func (r *Relay) close(req *request) {
	if req.closed {
		return
	}
	r.table(req.from()).remove(req)
	r.noteUse(req)
	if req.asksPerson() {
		r.personTime.stop()
	}
	if req.from() == wire.FromClient && !req.sentAs.Valid() {
		r.held = slices.DeleteFunc(r.held, func(h *held) bool { return h.request == req })
	}
	signal(r.settled)
}

// take closes req, and reports whether it was still open, and so is the caller's to answer.
func (r *Relay) take(req *request) (wasOpen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasOpen = !req.closed
	r.close(req)
	return wasOpen
}

// expectLateAnswer notes that an answer to req may still come. The caller holds r.mu,
// and closes req next.
func (r *Relay) expectLateAnswer(req *request) {
	if t := r.table(req.from()); !req.closed && req.sentAs.Valid() {
		t.abandoned.Put(t.hash(req.sentAs), struct{}{})
	}
}

// abandon closes a request whose answer may still come. The caller holds r.mu.
func (r *Relay) abandon(req *request) {
	r.expectLateAnswer(req)
	r.close(req)
}

// claim closes and returns the request that a response answers. It returns nil
// unless a request was forwarded under an id of the same type and value. The
// response is then stray, unless it is merely late.
func (r *Relay) claim(asker wire.Side, response *wire.Message) (req *request, stray bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.table(asker)
	if req := t.bySent[response.ID.Key()]; req != nil {
		r.close(req)
		r.link.gotInput = r.link.gotInput || asker == wire.FromServer && !req.isOwn() && req.method() != wire.MethodPing
		return req, false
	}
	_, late := t.abandoned.Get(t.hash(response.ID))
	if late {
		t.abandoned.Delete(t.hash(response.ID))
	}
	return nil, !late
}

func (r *Relay) logStray(asker wire.Side, response *wire.Message) {
	r.log.Warn(fmt.Sprintf("dropped a response with id %s, since the %s has no such request open %s", response.ID.JSON(), asker, response.Error.Raw()))
}

// deliver gives the asker of a closed request its response, or the refusal of it.
func (r *Relay) deliver(req *request, verdict guard.Verdict, ifRefused wire.Outcome) output {
	switch {
	case req.isOwn():
		req.verdict <- verdict
		return output{}
	case verdict.Action != guard.Pass:
		return output{forward: r.answer(req, verdict.Why(), ifRefused)}
	}
	r.endSpans(req, telemetry.Allowed, "")
	return output{forward: req.reply(verdict.Message)}
}

// cancel acts on a cancel notification, and returns the text to forward.
func (r *Relay) cancel(from wire.Side, m *wire.Message) []byte {
	target := m.Params.Get("requestId")
	req := r.takeCancelled(from, target.ID())
	if req == nil {
		return m.Raw()
	}
	r.guard.Cancelled(req.exchange)
	r.endSpans(req, telemetry.Cancelled, "")
	if req.sentAs.Key() != req.id.Key() {
		return m.Edited(target.Replace(req.sentAs.JSON())).Raw()
	}
	return m.Raw()
}

// takeCancelled closes and returns a side's request with this id, if it has one.
func (r *Relay) takeCancelled(from wire.Side, id wire.ID) *request {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req := r.table(from).byID[id.Key()]; req != nil {
		r.abandon(req)
		return req
	}
	// A server ends a subscription by cancelling the client's request.
	listen := r.clientRequests.bySent[id.Key()]
	if from == wire.FromServer && listen != nil && listen.method() == wire.MethodListen && !listen.ended {
		listen.ended = true
		delete(r.clientRequests.byID, listen.id.Key())
	}
	return nil
}

// answer audits and logs the refusal of a request, and returns the response that says
// so. Where a tool's result was expected it is one, so that the model can read why.
// The caller must not hold r.mu.
func (r *Relay) answer(req *request, refusal *wire.Refusal, outcome wire.Outcome) []byte {
	r.guard.End(req.exchange, outcome, refusal)
	r.endSpans(req, telemetry.Refused, refusal.Code)
	if outcome == wire.Ran {
		r.log.Info("withheld the answer to "+req.exchange.String(), "refusal", refusal)
	} else {
		r.log.Info("refused "+req.exchange.String(), "refusal", refusal)
	}
	refusal = r.guard.ForAsker(req.exchange, req.id, refusal)
	wantsResult := req.method() == wire.MethodCallTool && !req.wantsTask || req.method() == wire.MethodTaskResult && outcome == wire.Ran
	if req.from() == wire.FromClient && req.id.Valid() && wantsResult && !refusal.AsError {
		return wire.NewResult(req.id, refusal.ToolResult(outcome))
	}
	return wire.NewError(req.id, refusal.ErrorObject(wire.CodeRefusal, outcome))
}

// Refuse audits and logs the refusal of a request that never reached the relay, and
// returns the response to send.
func (r *Relay) Refuse(m *wire.Message, refusal *wire.Refusal, outcome wire.Outcome) []byte {
	return r.answer(newRequest(&guard.Exchange{From: wire.FromClient, Method: m.Method}, m, r.options.Tracer.Begin(wire.FromClient, m)), refusal, outcome)
}

// reject closes a request that was not forwarded, and answers it.
func (r *Relay) reject(req *request, refusal *wire.Refusal) output {
	if wasOpen := r.take(req); !wasOpen {
		return output{}
	}
	return output{reply: r.answer(req, refusal, wire.NotRun)}
}

// drop audits and logs that a notification is not forwarded.
func (r *Relay) drop(x *guard.Exchange, refusal *wire.Refusal) output {
	r.log.Info(fmt.Sprintf("dropped the %s's notification %.80q", x.From, x.Method), "refusal", refusal)
	r.guard.End(x, wire.NotRun, refusal)
	r.options.Tracer.Dropped(x.Method, refusal.Code)
	return output{}
}

// A refuseFunc closes a request, and has it answered once r.mu is released.
type refuseFunc func(*request, *wire.Refusal, wire.Outcome)

// refuseEach runs choose under r.mu, and then answers the requests that it has refused.
// One call runs at a time, so the last one of a session waits for a timer's.
func (r *Relay) refuseEach(choose func(refuseFunc)) {
	type refused struct {
		request *request
		why     *wire.Refusal
		outcome wire.Outcome
		asker   *outbox
	}
	r.refusing.Lock()
	defer r.refusing.Unlock()
	var chosen []refused
	r.mu.Lock()
	choose(func(req *request, why *wire.Refusal, outcome wire.Outcome) {
		if !req.closed {
			r.close(req)
			chosen = append(chosen, refused{req, why, outcome, r.outboxTo(req.from())})
		}
	})
	r.mu.Unlock()
	for _, c := range chosen {
		c.asker.send(r.answer(c.request, c.why, c.outcome), nil)
	}
}

// expire enforces call_timeout.
func (r *Relay) expire(req *request) {
	r.refuseEach(func(refuse refuseFunc) {
		if req.closed || req.withdraw != nil {
			return
		}
		if waited := r.personTime.total() - req.excused; waited > 0 && req.from() == wire.FromClient {
			req.excused += waited
			req.timer.Reset(max(waited, 50*time.Millisecond))
			return
		}
		r.expectLateAnswer(req)
		refuse(req, r.options.Limits.Refusal(limits.CallTimeout, "no answer came within"), req.lostOutcome())
		if req.sentAs.Valid() && req.method() != wire.MethodInitialize {
			r.outboxTo(req.from().Other()).send(wire.NewCancel(req.sentAs, "mcphost: call_timeout passed"), nil)
		}
	})
}

// suspectBuried answers a request whose reply was glued to other text, so that it
// does not hang. It waits first, since the line may only have been a log.
func (r *Relay) suspectBuried(id wire.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := r.clientRequests.bySent[id.Key()]
	if req == nil || req.isOwn() {
		return
	}
	if req.timer != nil {
		req.timer.Stop()
	}
	req.timer = time.AfterFunc(buriedPatience, func() {
		r.refuseEach(func(refuse refuseFunc) {
			r.expectLateAnswer(req)
			refuse(req, wire.RefuseInvalid(errBuried), wire.Ran)
		})
	})
}

// ask sends the server the request that build makes for a reserved id, and waits for
// the verdict on its response.
func (r *Relay) ask(l *link, method string, build func(wire.ID) []byte) guard.Verdict {
	req, answered := newOwnRequest(wire.FromClient, method)
	timeout := cmp.Or(r.options.Limits.Duration(limits.CallTimeout), ownTimeout)
	r.mu.Lock()
	if !l.heard {
		timeout += r.options.Limits.Duration(limits.StartTimeout)
	}
	if !l.lost {
		r.clientRequests.addOwn(req)
		r.noteRequestSent(l, req)
		line := build(req.sentAs)
		if r.options.Memory != nil { // so that the answer is remembered as the server gave it
			req.message = wire.Parse(slices.Clone(line), wire.Stats{}).Messages[0]
		}
		l.out.send(line, nil)
	}
	r.mu.Unlock()

	select {
	case verdict := <-answered:
		return verdict
	case <-l.ended:
		return guard.Verdict{Refusal: r.serverLost()}
	case <-time.After(timeout):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandon(req)
	if method != wire.MethodInitialize {
		l.out.send(wire.NewCancel(req.sentAs, "mcphost: no answer in time"), nil)
	}
	return guard.Verdict{Refusal: limits.CallTimeout.Refuse(wire.TimedOut,
		"the server did not answer %s within %s; the operator can change that with --limit call_timeout=VALUE", method, timeout)}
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
