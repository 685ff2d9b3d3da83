package relay

import (
	"context"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file lets a lazy server sleep behind a stand-in until a request needs it. In a
// [Pool] it also goes back to sleep: when it is idle, or when its seat is needed.

// serveUntilExit serves l, and the links that follow as the server wakes and sleeps. It
// returns the one whose server has ended by itself, or with the relay.
func (r *Relay) serveUntilExit(ctx context.Context, l *link) (_ *link, exit int, err error) {
	for err == nil {
		exit = r.serve(ctx, l)
		switch {
		case !l.asleep && !isClosed(l.retired):
			return l, exit, nil
		case isClosed(r.stopping):
			l.exitedFirst = false
			return l, exit, nil
		case !l.asleep:
			changed := l.changedLists
			l = r.sleep(ctx)
			for _, notification := range changed { // the next run starts with the first lists again
				r.announce(notification)
			}
		case r.awaitFetch():
			l = r.sleep(ctx)
		default:
			l, err = r.restart(ctx)
		}
	}
	return nil, 0, err
}

// sleep puts the stand-in in the server's place.
func (r *Relay) sleep(ctx context.Context) *link {
	r.leaveSeat()
	r.options.Status.Enter(status.Idle)
	l := r.connect(ctx, r.options.Memory.StandIn(), true)
	r.resume(l, l.setReady)
	return l
}

// needsServer reports whether the stand-in cannot take a message. The caller holds r.mu.
func (r *Relay) needsServer(h *held) bool {
	if h.request == nil {
		return false
	}
	if r.options.Pool != nil && h.message.Method == wire.MethodListen && !h.request.accepted {
		filter := h.message.Params.Get("notifications")
		if watched := filter.Get("resourceSubscriptions"); watched.IsArray() && !watched.IsEmptyArray() {
			return true
		}
	}
	return !r.options.Memory.CanAnswer(h.message)
}

// takeSeat gets the right to start the server. Without it, it refuses the requests that need
// the server, and reports false.
func (r *Relay) takeSeat() (taken bool) {
	if r.options.Pool == nil || r.options.Remote != nil || r.seat != nil {
		return true
	}
	var refusal *wire.Refusal
	r.seat, refusal = r.options.Pool.take(r)
	if refusal != nil {
		r.refuseWakers(refusal)
	}
	return refusal == nil
}

// refuseWakers answers the held requests that need the server, which is to sleep on.
func (r *Relay) refuseWakers(refusal *wire.Refusal) {
	r.refuseEach(func(refuse refuseFunc) {
		for _, h := range slices.Clone(r.held) {
			if r.needsServer(h) {
				refuse(h.request, refusal, wire.NotRun)
			}
		}
	})
}

// leaveSeat is called when the server is gone, and is not about to be restarted.
func (r *Relay) leaveSeat() {
	if r.options.Pool == nil {
		return
	}
	r.forgetWake()
	r.options.Memory.EndFetch(false)
	if r.seat != nil {
		r.options.Pool.vacate(r.seat)
		r.seat = nil
	}
}

// idleSince returns when the server was last needed, unless it is now. A server that is
// on its way out has the zero time.
func (r *Relay) idleSince() (_ time.Time, idle bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.idleSinceLocked()
}

func (r *Relay) idleSinceLocked() (_ time.Time, idle bool) {
	l := r.link
	switch {
	case isClosed(r.stopping), l != nil && isClosed(l.retired):
		return time.Time{}, true
	case l == nil, !l.ready, l.asleep, l.listing, l.fetching, len(r.held) > 0:
		return time.Time{}, false
	}
	for _, req := range r.clientRequests.byID {
		if req.method() != wire.MethodListen {
			return time.Time{}, false
		}
	}
	if r.usedAt.After(l.readyAt) {
		return r.usedAt, true
	}
	return l.readyAt, true
}

// retireIfIdle has the server stop if it has been idle for this long, and reports whether it is stopping.
func (r *Relay) retireIfIdle(least time.Duration) (retired bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	since, idle := r.idleSinceLocked()
	if !idle || since.IsZero() {
		return idle
	}
	if time.Since(since) < least {
		return false
	}
	r.link.ready = false
	close(r.link.retired)
	return true
}

// watchIdleness enforces idle_timeout on one run of the server.
func (r *Relay) watchIdleness(l *link) {
	timeout := r.options.Limits.Duration(limits.IdleTimeout)
	if timeout == 0 {
		return
	}
	for wait := timeout; ; {
		select {
		case <-l.ended:
			return
		case <-time.After(wait):
		}
		if retired := r.retireIfIdle(timeout); retired {
			return
		}
		wait = timeout / 4 // a ping in flight makes it seem busy, and is no use of it
		if since, idle := r.idleSince(); idle {
			wait = timeout - time.Since(since)
		}
	}
}

// noteUse restarts idle_timeout as a request closes. The caller holds r.mu.
func (r *Relay) noteUse(req *request) {
	if r.options.Pool != nil && req.from() == wire.FromClient && !req.isOwn() && req.method() != wire.MethodPing {
		r.usedAt = time.Now()
	}
}

// noteListChange keeps what the client must be told again when this run's changes are lost.
// Only the link's reader calls it.
func (l *link) noteListChange(notification string) {
	if wire.ListenFilter(notification) != "" && !slices.Contains(l.changedLists, notification) {
		l.changedLists = append(l.changedLists, notification)
	}
}
