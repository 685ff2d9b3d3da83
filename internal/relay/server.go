package relay

import (
	"bytes"
	"context"
	"time"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file handles what the server sends, and what the relay announces in its name.

// readServer returns when the server's output has ended.
func (r *Relay) readServer(ctx context.Context, l *link) {
	r.serverLane.run(ctx, func(ctx context.Context, w *runner) {
		if l.asleep { // thousands may be, and the quicker reader takes two more stacks
			r.readServerPackets(ctx, w, l)
		} else {
			guard.RunReader(ctx, func(ctx context.Context) { r.readServerPackets(ctx, w, l) })
		}
	})
}

func (r *Relay) readServerPackets(ctx context.Context, w *runner, l *link) {
	alone := func(m *wire.Message) output { return r.trace(wire.FromServer, m, r.serverMessage(ctx, w, l, m)) }
	inBatch := func(m *wire.Message) output { return r.trace(wire.FromServer, m, r.serverMessage(ctx, nil, l, m)) }
	gone := func() bool { return isClosed(l.stopped) }
	noise := r.options.Log.Source(r.options.Name + ": stdout: ")
	for !w.isLeftBehind() {
		l.fromServer.wait(gone)
		p, err := l.conn.Read()
		if err != nil {
			l.readError = err
			return
		}
		r.options.Sizes.Read(p.Size)
		switch {
		case len(p.Messages) > 0:
			handle := alone
			if p.Batch {
				handle = inBatch
			}
			if current := r.noteHeard(l); current {
				route(p, handle, r.toClient, l.out, l.fromServer)
			}
		case len(bytes.TrimSpace(p.Raw)) > 0:
			if tolerated := r.countNoise(l, p.Size); tolerated {
				_, _ = noise.Write(p.Raw)
			}
		}
		for _, id := range p.Buried() {
			r.suspectBuried(id)
		}
		r.options.Sizes.Examined(p.Size)
	}
}

// countNoise counts a line that is of no use to anyone, and stops a server that has
// written too many.
func (r *Relay) countNoise(l *link, size int) (tolerated bool) {
	refusal := r.meter.takeNoise(size)
	if refusal != nil {
		r.giveUp(l, refusal)
	}
	return refusal == nil
}

func (r *Relay) serverMessage(ctx context.Context, w *runner, l *link, m *wire.Message) output {
	switch m.Kind {
	case wire.Request:
		return r.serverRequest(ctx, l, m)
	case wire.Notification:
		return r.serverNotification(ctx, l, m)
	default:
		return r.serverResponse(ctx, w, l, m)
	}
}

// beginServerMessage has the guard screen a message, unless the server is past its rate.
func (r *Relay) beginServerMessage(ctx context.Context, m *wire.Message) (*guard.Exchange, guard.Verdict) {
	if refusal := r.meter.take(m); refusal != nil {
		return &guard.Exchange{From: wire.FromServer, Method: m.Method}, guard.Verdict{Refusal: refusal}
	}
	return r.guard.Begin(ctx, wire.FromServer, m)
}

func (r *Relay) serverRequest(ctx context.Context, l *link, m *wire.Message) output {
	operation := r.options.Tracer.Begin(wire.FromServer, m)
	x, verdict := r.beginServerMessage(ctx, m)
	req := newRequest(x, m, operation)
	if verdict.Action != guard.Pass {
		return output{reply: r.answer(req, verdict.Why(), wire.NotRun)}
	}
	if refusal := r.open(req); refusal != nil {
		return output{reply: r.answer(req, refusal, wire.NotRun)}
	}
	verdict = r.judge(ctx, x, verdict.Message)
	if verdict.Action != guard.Pass {
		return r.reject(req, verdict.Why())
	}

	r.mu.Lock()
	var line []byte
	if !req.closed && !r.clientDone && !l.lost {
		line = r.serverRequests.forward(req, verdict.Message, operation.Forward(verdict.Message))
	}
	r.mu.Unlock()
	if line == nil {
		return r.reject(req, clientGone())
	}
	return output{forward: line}
}

func (r *Relay) serverNotification(ctx context.Context, l *link, m *wire.Message) output {
	l.noteListChange(m.Method)
	if m.Method == wire.MethodToolsChanged {
		r.guard.ForgetTools()
	}
	if m.Fault != nil {
		if tolerated := r.countNoise(l, m.Stats.Bytes); !tolerated {
			return output{}
		}
	}
	if dropped := r.meter.thin(m.Method); dropped {
		return output{}
	}
	x, verdict := r.beginServerMessage(ctx, m)
	if verdict.Action == guard.Pass {
		verdict = r.judge(ctx, x, verdict.Message)
	}
	switch {
	case verdict.Action != guard.Pass:
		return r.drop(x, verdict.Why())
	case m.Method == wire.MethodCancelled:
		return output{forward: r.cancel(wire.FromServer, verdict.Message)}
	case m.Method == wire.MethodListening:
		if again := r.noteAcknowledged(m); again {
			return output{}
		}
	}
	return output{forward: verdict.Message.Raw()}
}

// noteAcknowledged marks a subscription as accepted, and reports whether it already was.
// A restarted server acknowledges it for a second time.
func (r *Relay) noteAcknowledged(m *wire.Message) (again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := r.clientRequests.bySent[m.Params.Get("_meta").Get(wire.MetaSubscription).ID().Key()]
	if req == nil {
		return false
	}
	again = req.accepted
	req.accepted = true
	return again
}

func (r *Relay) serverResponse(ctx context.Context, w *runner, l *link, m *wire.Message) output {
	req, stray := r.claim(wire.FromClient, m)
	if stray {
		if tolerated := r.countNoise(l, m.Stats.Bytes); tolerated {
			r.logStray(wire.FromClient, m)
		}
	}
	if req == nil {
		return output{}
	}
	if refusal, outcome := r.undelivered(l, req, m); refusal != nil {
		return r.deliver(req, guard.Verdict{Refusal: refusal}, outcome)
	}
	req.operation.Answered(m)
	r.noteAnswer(l, req, m)
	if refusal := r.meter.take(m); refusal != nil {
		return r.deliver(req, guard.Verdict{Refusal: refusal}, wire.Ran)
	}
	// What a server says of a task must find it known.
	if w != nil && mayBePassed(req.method()) && !wire.TaskOf(m.Result).Exists() {
		return r.deliver(req, w.judge(ctx, r.guard, req, m), wire.Ran)
	}
	return r.deliver(req, r.judge(ctx, req.exchange, m), wire.Ran)
}

// ToolsChanged has the server's tools listed again, by the guard and by the client.
func (r *Relay) ToolsChanged() {
	r.guard.ForgetTools()
	r.announce(wire.MethodToolsChanged)
}

// PoliciesChanged tells the client if the new policies would show it other tools.
func (r *Relay) PoliciesChanged(ctx context.Context) {
	if r.guard.WouldListOtherTools(ctx) {
		r.announce(wire.MethodToolsChanged)
	}
}

// watchPins tells the client when a hidden tool has been accepted.
func (r *Relay) watchPins() {
	for {
		select {
		case <-r.stopping:
			return
		case <-time.After(time.Second):
		}
		if accepted := r.guard.PinAccepted(); accepted {
			r.announce(wire.MethodToolsChanged)
		}
	}
}

// announce sends the client the notification of a changed list.
func (r *Relay) announce(notification string) {
	if r.options.Mux != nil {
		r.options.Mux.Changed(notification)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handshake.Initialized != nil {
		r.toClient.send(wire.NewNotification(notification, nil), nil)
	}
	for _, req := range r.clientRequests.byID {
		if req.accepted && req.message.Params.Get("notifications").Get(wire.ListenFilter(notification)).Bool(false) {
			r.toClient.send(wire.NewNotification(notification, wire.Object(wire.SubscriptionTag(req.id))), nil)
		}
	}
}
