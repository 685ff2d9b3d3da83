package relay

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// A link is one run of the server.
type link struct {
	conn       wire.Server
	out        *outbox
	fromServer *backlog
	// session is the context under which other goroutines than the readers have messages judged.
	session      context.Context
	ended        chan struct{}  // closed when the link is lost
	stopped      chan struct{}  // closed when the server is gone
	workers      sync.WaitGroup // the restoring, listings and health checks
	exitedFirst  bool           // it ended before it was told to
	readError    error          // why its output ended
	asleep       bool           // conn stands in for a lazy server
	retired      chan struct{}  // closed when the server is to go back to sleep
	changedLists []string       // the notifications of changed lists that it has sent

	// The relay's lock guards the rest.
	ready      bool // it takes the client's messages
	readyAt    time.Time
	lost       bool
	listing    bool // mcphost is listing its tools
	running    bool // its status says so
	heard      bool // it has sent a message
	served     bool // it has answered the client, beyond a handshake
	lastAsked  string
	startTimer *time.Timer
	cause      status.Category // why mcphost ended it, if it did
	fatal      *wire.Refusal   // why it is not to be restarted

	// For the memory that a pool shares.
	used                     bool          // it has been sent a request that is more than a list
	gotInput                 bool          // it has been sent an answer of the client
	fetching                 bool          // other relays wait for its lists
	answered                 bool          // it has answered the client
	greeting, greetingAnswer *wire.Message // the client's, while it is fetching

	// Of a remote server only.
	unauthorized bool // its handshake is repeated at the next request
	retrying     bool // retryLater is waiting
	retries      int
}

func (l *link) setReady() { l.ready, l.readyAt = true, time.Now() }

// connect makes conn the current link. It is not ready yet.
func (r *Relay) connect(ctx context.Context, conn wire.Server, asleep bool) *link {
	l := &link{
		conn: conn, out: newOutbox(conn, r.options.Sizes.Wrote), fromServer: newBacklog(),
		session: ctx, ended: make(chan struct{}), stopped: make(chan struct{}),
		asleep: asleep, retired: make(chan struct{}), fetching: !asleep && r.options.Pool != nil && r.options.Memory.Fetching(),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = l
	return l
}

func (r *Relay) currentLink() *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.link
}

// serve relays for one link until the server is gone, and returns its status.
func (r *Relay) serve(ctx context.Context, l *link) (exit int) {
	started := time.Now()
	if !l.asleep {
		endRun := r.options.Tracer.Run()
		defer func() { endRun(l.exitedFirst && exit != 0) }()
	}
	if !l.asleep && r.options.HealthInterval > 0 {
		l.workers.Go(func() { r.checkHealth(l) })
	}
	if !l.asleep && r.options.Pool != nil {
		l.workers.Go(func() { r.watchIdleness(l) })
	}
	if l.fetching {
		l.workers.Go(func() { r.fetch(l) })
	}
	go func() {
		defer close(l.stopped)
		exit = r.stopWhenDone(l)
	}()
	r.readServer(ctx, l)

	l.exitedFirst = !isClosed(r.stopping)
	if l.exitedFirst {
		r.lose(l, r.serverLost())
	} else {
		r.lose(l, wire.SessionEnded())
	}
	<-l.stopped
	l.workers.Wait()
	if r.options.Memory != nil {
		r.options.Memory.Save()
	}
	if !l.asleep {
		r.guard.Exited(exit, time.Since(started))
	}
	return exit
}

// stopWhenDone waits until a link is of no more use, and then ends its server.
func (r *Relay) stopWhenDone(l *link) (exit int) {
	var woken chan struct{}
	if l.asleep {
		woken = r.woken
	}
	select {
	case <-r.stopping:
		l.out.close()
		l.out.wait(lastWriteTime)
	case <-woken:
		r.retireStandIn(l)
		l.out.wait(drainTime)
	case <-l.retired:
		l.out.close()
		l.out.wait(lastWriteTime)
	case <-l.out.done: // it has closed its input
	case <-l.ended:
	}
	exit, err := l.conn.Close()
	if err != nil {
		r.log.Warn(err.Error())
	}
	return exit
}

// retireStandIn sends nothing more to the stand-in for a lazy server, which still
// answers what it has been sent.
func (r *Relay) retireStandIn(l *link) {
	r.ordering.Lock()
	defer r.ordering.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	l.ready = false
	l.out.close()
}

func (r *Relay) serverLost() *wire.Refusal {
	if r.options.Remote != nil {
		return wire.Refuse(wire.Unavailable, "the connection to the server was lost before it answered, and mcphost's log says why; check whether the request took effect before repeating it")
	}
	return wire.Refuse(wire.Unavailable, "the server exited before it answered, and mcphost's log says why; check whether the request took effect before repeating it")
}

// lose ends a link, and settles every request that depended on it.
func (r *Relay) lose(l *link, why *wire.Refusal) {
	var cancels [][]byte
	r.refuseEach(func(refuse refuseFunc) {
		if l.lost {
			return
		}
		l.lost, l.ready = true, false
		close(l.ended)
		l.out.close()
		if l.startTimer != nil {
			l.startTimer.Stop()
		}
		r.guard.ServerEnded()

		// The listing that they wait for may be what killed the server.
		for _, h := range slices.Clone(r.held) {
			if h.needsTools {
				refuse(h.request, why, wire.NotRun)
			}
		}
		r.settleSent(refuse, why)
		for _, req := range r.serverRequests.byID {
			r.abandon(req)
			r.endSpans(req, telemetry.Cancelled, "")
			if req.sentAs.Valid() {
				cancels = append(cancels, wire.NewCancel(req.sentAs, "mcphost: the server exited"))
			}
		}
	})
	for _, cancel := range cancels {
		r.toClient.send(cancel, nil)
	}
}

// settleSent refuses the requests that a lost server had been sent, and holds its
// subscriptions for the next one. The caller holds r.mu.
func (r *Relay) settleSent(refuse refuseFunc, why *wire.Refusal) {
	var listens []*held
	for _, req := range r.clientRequests.bySent {
		switch {
		case req.ended, req.isOwn():
			r.close(req)
			r.endSpans(req, telemetry.Cancelled, "")
		case req.method() == wire.MethodListen:
			delete(r.clientRequests.bySent, req.sentAs.Key())
			req.sentAs = wire.ID{}
			listens = append(listens, &held{message: req.original, exchange: req.exchange, request: req})
		default:
			refuse(req, why, wire.Unknown)
		}
	}
	r.held = append(listens, r.held...)
	r.clientRequests.abandoned.Clear()
}

// giveUp stops the server for good. Restarting it would renew its budgets.
func (r *Relay) giveUp(l *link, why *wire.Refusal) {
	r.mu.Lock()
	lost := l.lost
	if !lost {
		l.fatal, l.cause = why, status.PastLimit
		if why.Code == wire.TimedOut {
			l.cause = status.Unresponsive
		}
	}
	r.mu.Unlock()
	if !lost {
		r.guard.End(&guard.Exchange{From: wire.FromServer}, "", why)
	}
	r.lose(l, why)
}

// noteRequestSent starts start_timeout at a link's first request. The caller
// holds r.mu.
func (r *Relay) noteRequestSent(l *link, req *request) {
	l.lastAsked, req.afterInput = req.method(), l.gotInput
	// In 2026-07-28 no handshake comes first after a restart, and the client's
	// call may be a long one that worked before.
	if r.everHeard && !req.isOwn() {
		return
	}
	timeout := r.options.Limits.Duration(limits.StartTimeout)
	if l.heard || l.startTimer != nil || timeout == 0 {
		return
	}
	end := r.giveUp
	if r.everHeard { // it has worked before, so this is one failed restart
		end = r.lose
	}
	l.startTimer = time.AfterFunc(timeout, func() {
		end(l, r.options.Limits.Refusal(limits.StartTimeout, "the server was stopped because it sent nothing within"))
	})
}

// noteHeard notes that the server has sent a message, and reports whether its
// messages still count.
func (r *Relay) noteHeard(l *link) (current bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.heard && l.startTimer != nil {
		l.startTimer.Stop()
	}
	l.heard = true
	r.everHeard = r.everHeard || !l.asleep
	return !l.lost
}

// noteAnswer records what a request has achieved on the server.
func (r *Relay) noteAnswer(l *link, req *request, response *wire.Message) {
	r.remember(l, req, response)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.running && !l.asleep {
		l.running = true
		r.options.Status.Enter(status.Running)
	}
	if req.isOwn() {
		return
	}
	l.served = l.served || req.method() != wire.MethodInitialize
	if response.Result.Exists() && req.message != nil {
		r.handshake.Note(req.message)
	}
}

// restore brings a restarted server to where the client believes it is, and then
// lets the held messages through.
func (r *Relay) restore(l *link) {
	r.mu.Lock()
	handshake, settings := r.handshake, r.handshake.Settings()
	r.mu.Unlock()

	if handshake.Initialize != nil {
		if greeted := r.repeatInitialize(l, handshake.Initialize); !greeted {
			r.lose(l, r.serverLost())
			return
		}
		if handshake.Initialized != nil {
			l.out.send(handshake.Initialized.Raw(), nil)
		}
	}
	for _, request := range settings {
		_, _ = r.repeat(l, request)
	}
	if r.options.Pool != nil {
		r.refreshShared(l)
	}
	r.resume(l, l.setReady)
	r.refreshMemory(l)
	if r.options.Mux != nil {
		r.options.Mux.Started()
	}
}

// repeatInitialize tries again at each new request for as long as credentials are lacking.
func (r *Relay) repeatInitialize(l *link, initialize *wire.Message) (succeeded bool) {
	for {
		succeeded, refusal := r.repeat(l, initialize)
		if refusal == nil || refusal.Code != wire.Unauthorized {
			return succeeded
		}
		if wanted := r.awaitNextRequest(l, refusal); !wanted {
			return false
		}
	}
}

// repeat sends a request of the client again.
func (r *Relay) repeat(l *link, request *wire.Message) (succeeded bool, _ *wire.Refusal) {
	verdict := r.ask(l, request.Method, request.WithID)
	failed := "could not repeat " + request.Method + " after the restart"
	switch {
	case isClosed(l.ended):
	case verdict.Action != guard.Pass:
		r.log.Warn(failed, "refusal", verdict.Why())
	case verdict.Message.Error.Exists():
		r.log.Warn(failed, "error", string(verdict.Message.Error.Raw()))
	default:
		return true, nil
	}
	return false, verdict.Why()
}

// refreshMemory asks a lazy server that has woken for what was answered from memory.
// The client is told to list again too, but many do not.
func (r *Relay) refreshMemory(l *link) {
	if r.options.Memory == nil {
		return
	}
	var announced []string
	for _, given := range r.options.Memory.TakeGiven() {
		request := given.Request
		if changed := wire.ListChanged(request.Method); changed != "" && !slices.Contains(announced, changed) {
			announced = append(announced, changed)
			r.announce(changed)
		}
		l.workers.Go(func() { r.ask(l, request.Method, request.WithID) })
	}
}

// checkHealth restarts a server that has stopped answering. An error is an answer.
func (r *Relay) checkHealth(l *link) {
	for {
		select {
		case <-l.ended:
			return
		case <-time.After(r.options.HealthInterval):
		}
		r.mu.Lock()
		ready, shookHands, meta := l.ready, r.handshake.Initialize != nil, r.eraMeta
		r.mu.Unlock()
		method, params := wire.MethodPing, []byte(nil)
		switch {
		case !ready || !shookHands && meta == nil: // asking first would fix the server's era
			continue
		case !shookHands:
			method, params = wire.MethodDiscover, wire.Object(wire.Member{Name: "_meta", JSON: meta})
		}
		refusal := r.ask(l, method, func(id wire.ID) []byte { return wire.NewRequest(id, method, params) }).Why()
		unread := l.fromServer.bytes.Load() > maxBacklog // its answer is stuck behind a client that does not read
		if refusal != nil && refusal.Code == wire.TimedOut && !unread {
			r.log.Warn("the health check failed", "refusal", refusal)
			r.mu.Lock()
			l.cause = status.Unresponsive
			r.mu.Unlock()
			r.lose(l, wire.Refuse(wire.Unavailable, "the server stopped answering and is being restarted; check whether the request took effect before repeating it"))
			return
		}
	}
}
