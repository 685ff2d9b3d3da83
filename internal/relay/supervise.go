package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file restarts a server that has ended, and answers for one that is given up on
// or cannot be reached.

const (
	// ConnectTool is the tool with which a model has a merged server tried again.
	ConnectTool = "mcphost_connect"

	// steadyTime is how long a server must live, if nobody uses it, for the next
	// death to count as the first again.
	steadyTime = time.Minute
	// signInPoll is how often a merged endpoint looks for the sign-in that a server lacks.
	signInPoll = 500 * time.Millisecond
	// notFoundStatus is that of a shell, or of env, that cannot find a program.
	notFoundStatus = 127
	// maxFailureText is how much of a server's own words its status keeps.
	maxFailureText = 1024
)

// An ExitError ends a session for a reason that has its own exit status.
type ExitError struct {
	Status int
	Cause  error
}

func (e *ExitError) Error() string { return e.Cause.Error() }

func (e *ExitError) Unwrap() error { return e.Cause }

// A LaunchRefusal is the cause of a launch that the guard does not allow.
type LaunchRefusal struct {
	Server  string
	Refusal *wire.Refusal
}

func (e *LaunchRefusal) Error() string {
	return e.Server + ": the launch was refused: " + e.Refusal.String()
}

// Wake has a server start that sleeps, waits for a restart or has been given up on.
func (r *Relay) Wake() { signal(r.woken) }

// forgetWake drops a Wake that has not been acted on.
func (r *Relay) forgetWake() {
	select {
	case <-r.woken:
	default:
	}
}

// keepServer supervises the server, whose first link is l unless it failed with err. A
// merged endpoint outlives a server that is given up on, and tries it again on request.
func (r *Relay) keepServer(ctx context.Context, l *link, err error) error {
	for {
		if err == nil {
			err = r.supervise(ctx, l)
		}
		if err == nil {
			return nil
		}
		r.leaveSeat()
		r.options.Status.Enter(status.Failed)
		if r.options.Mux == nil {
			return err
		}
		r.options.Log.Report(err)
		r.markDown(err)
		select {
		case <-r.stopping:
			return nil
		case <-r.woken:
		}
		r.mu.Lock()
		r.down = nil
		r.mu.Unlock()
		l, err = r.restart(ctx)
	}
}

// markDown refuses all that waits for the server, and all that comes.
func (r *Relay) markDown(failure error) {
	why := wire.Refuse(wire.Unavailable, "the server %s is not running; %s tries it again, and the user can see why it failed with: mcphost status %[1]s", r.options.Name, ConnectTool)
	if refused, ok := errors.AsType[*LaunchRefusal](failure); ok {
		// Not under its own code, which would have the client seek an approval of each request.
		why = wire.Refuse(wire.Unavailable, "the launch of the server %s was refused, and %s tries it again: %s", r.options.Name, ConnectTool, refused.Refusal.Summary())
		why.ApprovalID = refused.Refusal.ApprovalID
	}
	r.refuseEach(func(refuse refuseFunc) {
		r.forgetWake()
		r.down = why
		r.refuseHeldRequests(refuse, why)
		r.held = nil
	})
}

// refuseHeldRequests leaves only notifications held. The caller holds r.mu.
func (r *Relay) refuseHeldRequests(refuse refuseFunc, why *wire.Refusal) {
	for _, h := range slices.Clone(r.held) {
		if h.request != nil {
			refuse(h.request, why, wire.NotRun)
		}
	}
}

// supervise serves l and then its successors, until the relay is stopping or
// the server is given up on.
func (r *Relay) supervise(ctx context.Context, l *link) error {
	restarts := 0
	for first := true; ; first = false {
		ended, exit, err := r.serveUntilExit(ctx, l)
		if err != nil {
			return err
		}
		l = ended
		what, category := r.describeEnd(l, exit)
		switch {
		case l.fatal != nil:
			return r.exit(1, category, l.fatal.String())
		case isClosed(r.stopping) && !l.exitedFirst:
			return nil
		case r.options.NoRestart:
			return r.exit(exit, category, what)
		case l.served || !l.readyAt.IsZero() && time.Since(l.readyAt) >= steadyTime:
			restarts = 0
		}
		// Some older servers exit when a client probes for the newer protocol.
		// The initialize that follows should not have to wait.
		probed := first && !l.heard && l.lastAsked == wire.MethodDiscover

		for l = nil; l == nil; probed = false {
			var delay time.Duration
			if !probed {
				if restarts == r.options.MaxRestarts {
					return r.exit(1, category, fmt.Sprintf("%s; giving up after %d restarts in a row. %s", what, restarts, r.lastResort()))
				}
				delay = wire.RetryDelay(restarts)
				restarts++
			}
			if wanted := r.pause(category, what, delay); !wanted {
				return nil
			}
			var err error
			l, err = r.restart(ctx)
			_, refused := errors.AsType[*LaunchRefusal](err)
			switch {
			case err != nil && ctx.Err() != nil:
				return nil
			case refused:
				return err
			case err != nil:
				what, category = err.Error(), status.CannotRun
			}
		}
	}
}

func (r *Relay) describeEnd(l *link, exit int) (string, status.Category) {
	if r.options.Remote != nil {
		return fmt.Sprintf("the connection ended: %v", l.readError), cmp.Or(l.cause, status.Unreachable)
	}
	what := fmt.Sprintf("the server exited with status %d", exit)
	if exit == notFoundStatus && !l.heard {
		what += fmt.Sprintf(", as a script does that cannot find a program such as node. Its PATH is %q, and clients often give a short one; "+
			`add the program's folder to PATH in the server's "env"`, r.options.SearchPath)
	}
	return what, cmp.Or(l.cause, status.Exited)
}

func (r *Relay) lastResort() string {
	if r.options.Remote != nil {
		return "Check its URL and the network"
	}
	return "Run its command by hand to see why it fails"
}

// restart starts the server for a client that is already there. If the pool has no
// room for it, it sleeps on. So it does if a gateway refuses its launch, since the end of the
// session would leave the caller's next requests without the reason.
func (r *Relay) restart(ctx context.Context) (*link, error) {
	if taken := r.takeSeat(); !taken {
		return r.sleep(ctx), nil
	}
	r.options.Status.Enter(status.Starting)
	conn, err := r.dial(ctx)
	if refused, ok := errors.AsType[*LaunchRefusal](err); ok && r.options.Pool != nil && r.options.Mux == nil {
		r.refuseWakers(refused.Refusal)
		return r.sleep(ctx), nil
	}
	if err != nil {
		return nil, err
	}
	l := r.connect(ctx, conn, false)
	l.workers.Go(func() { r.restore(l) })
	return l, nil
}

// pause waits before a restart, and reports whether the server is still wanted.
func (r *Relay) pause(category status.Category, what string, delay time.Duration) (wanted bool) {
	if isClosed(r.stopping) {
		r.log.Warn(what)
		return false
	}
	r.log.Warn(what + "; restarting it in " + delay.String())
	if delay > 0 {
		r.options.Status.Fail(category, r.guard.Mask(what))
		r.options.Status.Enter(status.Restarting)
	}
	select {
	case <-time.After(delay):
	case <-r.woken:
	case <-r.stopping:
		return false
	}
	return true
}

func (r *Relay) exit(exit int, category status.Category, why string) error {
	if exit != 0 {
		r.options.Status.Fail(category, r.guard.Mask(why))
	}
	return &ExitError{exit, fmt.Errorf("%s: %s", r.options.Name, why)}
}

// HandshakeFailed shows a merged server as failed until it next answers.
func (r *Relay) HandshakeFailed(why string) {
	why = guard.Shorten(r.guard.Mask(why), maxFailureText)
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.link; l.ready && !l.asleep { // otherwise the relay knows better why
		l.running = false
		r.options.Status.Fail(status.HandshakeFailed, why)
		r.options.Status.Enter(status.Failed)
	}
}

// Reached shows a remote server as failed, or as running if failure is nil.
func (r *Relay) Reached(failure *wire.Failure) {
	state := status.Running
	if failure != nil {
		state = status.Failed
		r.options.Status.Fail(categoryOf(failure), r.guard.Mask(failure.Reason))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.link; l != nil && l.ready && !l.lost && !l.asleep {
		l.running = failure == nil
		r.options.Status.Enter(state)
	}
}

func categoryOf(failure *wire.Failure) status.Category {
	if failure.NeedsAuth {
		return status.NeedsAuth
	}
	return status.Unreachable
}

// undelivered refuses a request that its transport could get no answer to, and
// returns nil for any other response.
func (r *Relay) undelivered(l *link, req *request, response *wire.Message) (*wire.Refusal, wire.Outcome) {
	failure, ok := errors.AsType[*wire.Failure](response.Fault)
	if !ok {
		return nil, ""
	}
	reason := r.guard.Mask(failure.Reason)
	code := wire.Unavailable
	if failure.NeedsAuth {
		code = wire.Unauthorized
	}
	r.options.Status.Fail(categoryOf(failure), reason)

	isGreeting := wire.IsGreeting(req.method())
	r.mu.Lock()
	defer r.mu.Unlock()
	// A request that went wrong on the server says little about the others, unless it asks for no work.
	if !failure.Sent || isGreeting || req.method() == wire.MethodPing {
		l.running = false
		r.options.Status.Enter(status.Failed)
	}
	if r.options.Mux != nil && (failure.NeedsAuth || isGreeting && !req.isOwn()) {
		r.retryLater(l, failure.NeedsAuth)
	}
	if failure.Sent {
		return wire.Refuse(code, "%s", reason), wire.Unknown
	}
	return wire.Refuse(code, "%s", reason), wire.NotRun
}

// retryLater has the mux turn to the server again, after a sign-in or on the restart
// schedule. No call would, while its tools are not listed. The caller holds r.mu.
func (r *Relay) retryLater(l *link, afterSignIn bool) {
	if l.retrying || !afterSignIn && l.retries == r.options.MaxRestarts {
		return
	}
	l.retrying = true
	delay := signInPoll
	if !afterSignIn {
		delay = wire.RetryDelay(l.retries)
		l.retries++
	}
	l.workers.Go(func() {
		for due := false; !due; due = !afterSignIn || r.options.Remote.HasNewToken() {
			select {
			case <-l.ended:
				return
			case <-time.After(delay):
			}
		}
		r.mu.Lock()
		l.retrying = false
		r.mu.Unlock()
		r.options.Mux.Started()
	})
}

// awaitNextRequest refuses the requests that wait for a handshake which lacks
// credentials, and reports whether another comes. Restarts would not cure that, and
// would use themselves up before the user has heard of it.
func (r *Relay) awaitNextRequest(l *link, why *wire.Refusal) (came bool) {
	r.refuseEach(func(refuse refuseFunc) {
		l.unauthorized = true
		r.refuseHeldRequests(refuse, why)
		r.forgetWake()
	})
	select {
	case <-r.woken:
		r.mu.Lock()
		defer r.mu.Unlock()
		l.unauthorized = false
		return true
	case <-l.ended:
		return false
	}
}
