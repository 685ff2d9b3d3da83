package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// restartDelays are the waits before each of the restarts in a row.
var restartDelays = []time.Duration{time.Second, 3 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second}

// steadyTime is how long a server must live, if nobody uses it, for the next
// death to count as the first again.
const steadyTime = time.Minute

// supervise serves l and then its successors, until the relay is stopping or
// the server is given up on.
func (r *relay) supervise(l *link, dial dialer) error {
	restarts := 0
	for first := true; ; first = false {
		status := r.serve(l)
		what := fmt.Sprintf("the server exited with status %d", status)
		switch {
		case l.fatal != nil:
			return r.exit(1, l.fatal.String())
		case isClosed(r.stopping) && !l.exitedFirst:
			return nil
		case r.NoRestart:
			return r.exit(status, what)
		case l.served || !l.readyAt.IsZero() && time.Since(l.readyAt) >= steadyTime:
			restarts = 0
		}
		// Some older servers exit when a client probes for the newer protocol.
		// The initialize that follows should not have to wait.
		probed := first && !l.heard && l.lastAsked == wire.MethodDiscover

		for l = nil; l == nil; probed = false {
			if restarts == len(restartDelays) {
				return r.exit(1, fmt.Sprintf("%s; giving up after %d restarts in a row. Run its command by hand to see why it fails", what, restarts))
			}
			var delay time.Duration
			if !probed {
				delay = restartDelays[restarts]
				restarts++
			}
			if !r.pause(what, delay) {
				return nil
			}
			conn, err := dial()
			_, refused := errors.AsType[*launchRefusal](err)
			switch {
			case err != nil && r.ctx.Err() != nil:
				return nil
			case refused:
				return err
			case err != nil:
				what = err.Error()
			default:
				l = r.connect(conn)
			}
		}
		next := l
		l.workers.Go(func() { r.replay(next) })
	}
}

// pause reports whether the server is still wanted after the delay.
func (r *relay) pause(what string, delay time.Duration) bool {
	if isClosed(r.stopping) {
		r.logf("%s", what)
		return false
	}
	r.logf("%s; restarting it in %s", what, delay)
	select {
	case <-time.After(delay):
		return true
	case <-r.stopping:
		return false
	}
}

func (s *setup) exit(status int, why string) error {
	return &ExitError{status, fmt.Errorf("%s: %s", s.Name, why)}
}
