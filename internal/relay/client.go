package relay

import (
	"bytes"
	"context"
	"errors"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file handles what the client sends.

// Held messages are refused past these bounds. Pausing the client's reader
// instead would keep its cancels from being seen.
const (
	maxHeldBytes         = 128 << 20
	maxHeldNotifications = 4096
)

var errNotProtocol = errors.New("it is not a JSON-RPC message")

// A held message is a request or notification of the client on its way to the server.
// It may have to wait: for a restart, for its tool's definition, or for a person.
type held struct {
	message    *wire.Message
	exchange   *guard.Exchange
	request    *request // nil for a notification
	needsTools bool     // it waits for a listing
	runner     *runner  // set for one dispatch, if other messages may then pass it
}

// readClient returns when the client has closed its input or the session is over.
func (r *Relay) readClient(ctx context.Context) {
	r.clientLane.run(ctx, func(ctx context.Context, w *runner) {
		if w.successor {
			r.ordering.Unlock()
		}
		guard.RunReader(ctx, func(ctx context.Context) { r.readClientPackets(ctx, w) })
	})
}

func (r *Relay) readClientPackets(ctx context.Context, w *runner) {
	gone := func() bool { return isClosed(r.stopping) || r.options.ClientGone() }
	for !w.isLeftBehind() {
		r.fromClient.wait(gone)
		p, err := r.client.Read()
		if err != nil || isClosed(r.stopping) {
			return
		}
		r.options.Sizes.Read(p.Size)
		if len(p.Messages) == 0 {
			r.clientNoise(p)
			continue
		}
		r.clientPacket(ctx, w, p)
		r.options.Sizes.Examined(p.Size)
	}
}

func (r *Relay) clientNoise(p wire.Packet) {
	if len(bytes.TrimSpace(p.Raw)) == 0 {
		return
	}
	refusal, errorCode := wire.RefuseInvalid(errNotProtocol), wire.CodeRefusal
	if p.Fault != nil {
		refusal = r.options.Limits.Unreadable(p.Fault)
	}
	if errors.Is(p.Fault, wire.ErrNotJSON) {
		errorCode = wire.CodeParseError
	}
	r.log.Info("refused a line from the client", "refusal", refusal)
	r.toClient.send(wire.NewError(wire.ID{}, refusal.ErrorObject(errorCode, wire.NotRun)), r.fromClient)
}

func (r *Relay) clientPacket(ctx context.Context, w *runner, p wire.Packet) {
	if p.Batch { // it goes on as one
		w = nil
	}
	r.ordering.Lock()
	defer r.ordering.Unlock()
	l := r.currentLink()
	handle := func(m *wire.Message) output { return r.trace(wire.FromClient, m, r.clientMessage(ctx, w, l, m)) }
	route(p, handle, l.out, r.toClient, r.fromClient)
}

func (r *Relay) clientMessage(ctx context.Context, w *runner, l *link, m *wire.Message) output {
	switch m.Kind {
	case wire.Request:
		return r.clientRequest(ctx, w, l, m)
	case wire.Notification:
		return r.clientNotification(ctx, l, m)
	default:
		return r.clientResponse(ctx, m)
	}
}

func (r *Relay) clientRequest(ctx context.Context, w *runner, l *link, m *wire.Message) output {
	operation := r.options.Tracer.Begin(wire.FromClient, m)
	x, verdict := r.guard.Begin(ctx, wire.FromClient, m)
	req := newRequest(x, m, operation)
	if verdict.Action != guard.Pass {
		return output{reply: r.answer(req, verdict.Why(), wire.NotRun)}
	}
	r.noteClient(verdict.Message)
	if refusal := r.open(req); refusal != nil {
		return output{reply: r.answer(req, refusal, wire.NotRun)}
	}
	return r.dispatch(ctx, l, &held{message: verdict.Message, exchange: x, request: req, runner: w})
}

// noteClient keeps what a request says about how to prompt the client, and how to ask
// the server in the client's era.
func (r *Relay) noteClient(request *wire.Message) {
	if request.Method == wire.MethodInitialize {
		r.canPrompt = offersForms(request.Params.Get("capabilities"))
	}
	if r.options.HealthInterval == 0 {
		return
	}
	if meta := wire.EraMeta(request); meta != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.eraMeta = meta
	}
}

func (r *Relay) clientNotification(ctx context.Context, l *link, m *wire.Message) output {
	x, verdict := r.guard.Begin(ctx, wire.FromClient, m)
	if verdict.Action != guard.Pass {
		return r.drop(x, verdict.Why())
	}
	if m.Method == wire.MethodCancelled {
		if unseen := r.cancelHeld(l, m); unseen {
			return output{}
		}
	}
	return r.dispatch(ctx, l, &held{message: verdict.Message, exchange: x})
}

func (r *Relay) clientResponse(ctx context.Context, m *wire.Message) output {
	req, stray := r.claim(wire.FromServer, m)
	if stray {
		r.logStray(wire.FromServer, m)
	}
	if req == nil {
		r.noteLateAnswer(m)
		return output{}
	}
	req.operation.Answered(m)
	return r.deliver(req, r.judge(ctx, req.exchange, m), wire.Ran)
}

// dispatch has a request or notification judged and acts on the verdict, or holds the
// message until the server can take it. The caller holds r.ordering.
func (r *Relay) dispatch(ctx context.Context, l *link, h *held) output {
	w := h.runner
	h.runner = nil
	ready, refusal := r.holdUnlessReady(l, h)
	if !ready {
		return r.refuseHeld(h, refusal)
	}
	switch verdict := r.judgeHeld(ctx, w, h); verdict.Action {
	case guard.Pass:
		return r.forwardToServer(l, h, verdict.Message)
	case guard.NeedTools:
		return r.awaitTools(ctx, l, h)
	case guard.Ask:
		return r.seekApproval(ctx, l, h, verdict.Question)
	default:
		return r.refuseHeld(h, verdict.Why())
	}
}

// judgeHeld lets other messages pass a slow one, if it has a runner. The runner's successor
// then takes over r.ordering, which the caller has again on return.
func (r *Relay) judgeHeld(ctx context.Context, w *runner, h *held) guard.Verdict {
	if w == nil || h.request == nil || !mayBePassed(h.request.method()) {
		return r.judge(ctx, h.exchange, h.message)
	}
	verdict := w.judge(ctx, r.guard, h.request, h.message)
	if w.isLeftBehind() {
		r.ordering.Lock()
	}
	return verdict
}

// refuseHeld refuses a message, if there is a refusal.
func (r *Relay) refuseHeld(h *held, refusal *wire.Refusal) output {
	switch {
	case refusal == nil:
		return output{}
	case h.request == nil:
		return r.drop(h.exchange, refusal)
	}
	r.guard.NoteArguments(h.exchange, h.message)
	return r.reject(h.request, refusal)
}

// forwardToServer returns the line that sends m, which is what the guard has made of h.
func (r *Relay) forwardToServer(l *link, h *held, m *wire.Message) output {
	req := h.request
	if req == nil && m.Method == wire.MethodCancelled {
		return output{forward: r.cancel(wire.FromClient, m)}
	}
	line, lost := r.noteForwarding(l, h, m)
	if lost { // while the guard was at work
		return output{reply: r.answer(req, r.serverLost(), wire.NotRun)}
	}
	return output{forward: line}
}

// noteForwarding returns the line to send. If the link is lost, it closes the request instead.
func (r *Relay) noteForwarding(l *link, h *held, m *wire.Message) (line []byte, lost bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := h.request
	l.noteSent(m)
	switch {
	case req == nil:
		r.handshake.Note(m)
		return m.Raw(), false
	case req.closed:
		return nil, false
	case l.lost:
		r.close(req)
		return nil, true
	}
	if req.method() != wire.MethodCallTool {
		req.message, req.original = m, h.message
	}
	r.noteRequestSent(l, req)
	var edits []wire.Edit
	if !l.asleep { // a stand-in is no server, and gets no span
		edits = req.operation.Forward(m)
	}
	return r.clientRequests.forward(req, m, edits), false
}

// holdUnlessReady reports whether the server can take a message now. If it cannot, the
// message is held, refused or no longer wanted.
func (r *Relay) holdUnlessReady(l *link, h *held) (ready bool, _ *wire.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := h.request
	switch {
	case req != nil && req.closed, req == nil && r.down != nil:
		return false, nil
	case r.down != nil:
		return false, r.down
	case l.unauthorized && req != nil:
		r.Wake()
	case !l.ready:
	case l.asleep && r.needsServer(h):
		l.ready = false
		r.Wake()
	default:
		return true, nil
	}
	return false, r.hold(h)
}

// hold adds a message to those that resume will dispatch. The caller holds r.mu.
func (r *Relay) hold(h *held) *wire.Refusal {
	size, notifications := h.message.Stats.Bytes, 0
	for _, other := range r.held {
		size += other.message.Stats.Bytes
		if other.request == nil {
			notifications++
		}
	}
	if len(r.held) > 0 && size > maxHeldBytes || h.request == nil && notifications >= maxHeldNotifications {
		return limits.Pending.Refuse(wire.OverLimit, "too much is already waiting for the server; try again once it answers")
	}
	r.held = append(r.held, h)
	return nil
}

// cancelHeld reports whether a cancel needs no forwarding, because the server
// has never seen its request. That request will then never run.
func (r *Relay) cancelHeld(l *link, cancel *wire.Message) (unseen bool) {
	r.mu.Lock()
	req := r.clientRequests.byID[cancel.Params.Get("requestId").ID().Key()]
	withdrawn := req != nil && !req.sentAs.Valid()
	if withdrawn {
		r.close(req)
	}
	ready := l.ready
	r.mu.Unlock()

	if withdrawn {
		r.clientLane.stopJudging(req)
		r.guard.Withdrawn(req.exchange)
		r.endSpans(req, telemetry.Cancelled, "")
	}
	return withdrawn || !ready
}

// resume dispatches the held messages again, in order, after update has changed
// what they were waiting for. It runs update under r.mu.
func (r *Relay) resume(l *link, update func()) {
	r.ordering.Lock()
	r.mu.Lock()
	var waiting []*held
	if !l.lost {
		update()
		waiting, r.held = r.held, nil
	}
	r.mu.Unlock()
	r.clientLane.run(l.session, func(ctx context.Context, w *runner) {
		defer r.ordering.Unlock()
		for !w.isLeftBehind() && len(waiting) > 0 {
			h := waiting[0]
			waiting, h.runner = waiting[1:], w
			r.dispatch(ctx, l, h).send(l.out, r.toClient, r.fromClient)
		}
	})
}
