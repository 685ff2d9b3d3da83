package relay

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file lets messages pass one that is slow to judge. A message is judged on the goroutine
// that has read it, since waking another takes longer than most judgements. If it takes long,
// that goroutine is left behind with it, and a new one goes on reading.

const (
	// passAfter is long enough that quick messages keep their order, even on a busy machine.
	passAfter = 100 * time.Millisecond
	// passSoonAfter applies to a large result, and while another message has been passed already.
	passSoonAfter = 2 * time.Millisecond
	largeResult   = 256 << 10

	maxPassed      = 256
	maxPassedBytes = 64 << 20
)

// mayBePassed reports whether later messages may overtake a request or its response. Others,
// such as a handshake, a list or any notification, change what follows them.
func mayBePassed(method string) bool {
	switch method {
	case wire.MethodCallTool, wire.MethodReadResource, wire.MethodGetPrompt, wire.MethodComplete, wire.MethodTaskResult:
		return true
	}
	return false
}

// A lane is one direction's messages.
type lane struct {
	mu     sync.Mutex // also guards the fields of its runners
	passed []*runner  // those that are left behind and still judging, oldest first
}

// A runner is one goroutine's turn at a loop over messages.
type runner struct {
	lane      *lane
	successor bool               // it has taken over from one that was left behind
	stop      context.CancelFunc // ends its judging
	replace   func()             // starts its successor

	request *request // that it is judging, or whose response; nil between messages
	size    int
	count   int // of the messages that it has begun
	timed   int // the count when the timer was last set; 0 if it is not running
	timer   *time.Timer
	done    chan struct{} // made when it is left behind, and closed when it has judged
}

// run calls loop, which must return once its runner is left behind, and then calls it again on
// another goroutine. It returns when all of those calls have.
func (l *lane) run(ctx context.Context, loop func(context.Context, *runner)) {
	var running sync.WaitGroup
	var turn func(successor bool)
	turn = func(successor bool) {
		defer running.Done()
		ctx, stop := guard.Withdrawable(ctx)
		defer stop()
		w := &runner{lane: l, successor: successor, stop: stop}
		w.replace = func() {
			running.Add(1)
			go turn(true)
		}
		loop(ctx, w)
	}
	running.Add(1)
	turn(false)
	running.Wait()
}

// isLeftBehind is for the runner's own goroutine, between messages.
func (w *runner) isLeftBehind() bool { return w.done != nil }

// judge is Relay.judge for a message that may be passed.
func (w *runner) judge(ctx context.Context, g *guard.Guard, req *request, m *wire.Message) guard.Verdict {
	earlier := w.begin(req, m)
	defer w.end()
	// With more at once than there are cores, all of them might run out of time.
	awaitRunners(ctx, earlier[:max(0, len(earlier)-runtime.GOMAXPROCS(0))])
	findings := g.Examine(ctx, req.exchange, m)
	if len(earlier) > 0 && findings.ReadsHistory() {
		awaitRunners(ctx, earlier)
	}
	return g.Commit(ctx, findings)
}

func awaitRunners(ctx context.Context, runners []*runner) {
	for _, w := range runners {
		select {
		case <-w.done:
		case <-ctx.Done():
		}
	}
}

// begin starts the clock on a message, and returns the runners that are still at earlier ones.
func (w *runner) begin(req *request, m *wire.Message) (earlier []*runner) {
	w.lane.mu.Lock()
	defer w.lane.mu.Unlock()
	w.request, w.size = req, m.Stats.Bytes
	w.count++
	switch {
	case len(w.lane.passed) > 0, m.Kind == wire.Response && w.size >= largeResult:
		w.setTimer(passSoonAfter)
	case w.timed == 0: // or else it runs on from an earlier message, which costs less
		w.setTimer(passAfter)
	}
	return slices.Clone(w.lane.passed)
}

func (w *runner) setTimer(d time.Duration) {
	w.timed = w.count
	if w.timer == nil {
		w.timer = time.AfterFunc(d, w.checkProgress)
	} else {
		w.timer.Reset(d)
	}
}

// checkProgress leaves the runner behind if it is still at the message for which its timer was set.
func (w *runner) checkProgress() {
	l := w.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case w.done != nil:
	case w.request == nil:
		w.timed = 0
	case w.timed != w.count, !l.hasRoomFor(w.size):
		w.setTimer(passAfter)
	default:
		w.done = make(chan struct{})
		l.passed = append(l.passed, w)
		w.replace()
	}
}

func (l *lane) hasRoomFor(size int) bool {
	for _, w := range l.passed {
		size += w.size
	}
	return len(l.passed) == 0 || len(l.passed) < maxPassed && size <= maxPassedBytes
}

func (w *runner) end() {
	l := w.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	w.request = nil
	if w.done != nil {
		l.passed = slices.DeleteFunc(l.passed, func(other *runner) bool { return other == w })
		close(w.done)
	}
}

// stopJudging gives up on a request that has been passed, if it has.
func (l *lane) stopJudging(req *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.passed {
		if w.request == req {
			w.stop()
		}
	}
}
