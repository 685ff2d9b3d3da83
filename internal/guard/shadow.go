package guard

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/mcphost/mcphost/internal/guard/history"
)

// This file queues judged messages for a shadow policy. All that a message waits for is a copy
// of a few pointers. One goroutine does the rest, so a candidate uses at most one core.

const (
	maxQueuedSamples = 4096
	maxQueuedBytes   = 32 << 20
	// gatherTime keeps each message from having to wake another thread.
	gatherTime = 10 * time.Millisecond
	// tallyInterval is how often the audit log is told how much traffic there was.
	tallyInterval = 10 * time.Second
	// restTime is how long a candidate is left out after it has run into policy_timeout.
	restTime = time.Minute
)

// A Shadow puts the traffic of all servers before the candidate policies of one layer.
type Shadow struct {
	managed    bool
	newHistory func() *history.History
	candidates []*Candidate
	wake       chan struct{}
	restsUntil atomic.Int64 // in Unix nanoseconds
	now        time.Time    // of the message that is being judged

	mu        sync.Mutex
	queue     []*sample
	bytes     int
	histories map[weak.Pointer[history.History]]*history.History // by the enforced policies' own
}

// NewShadow returns the Shadow of the administrator's layer, or of the user's. newHistory
// makes the place for one session's or one caller's labels and counts.
func NewShadow(managed bool, newHistory func() *history.History) *Shadow {
	return &Shadow{managed: managed, newHistory: newHistory, wake: make(chan struct{}, 1), histories: map[weak.Pointer[history.History]]*history.History{}}
}

// Layer returns the word for whose candidate it is.
func (s *Shadow) Layer() string {
	if s.managed {
		return "managed"
	}
	return "user"
}

// Suspend drops all messages until a candidate gets new policies.
func (s *Shadow) Suspend() { s.restsUntil.Store(math.MaxInt64) }

func (s *Shadow) rest() {
	if until := s.restsUntil.Load(); until != math.MaxInt64 {
		s.restsUntil.CompareAndSwap(until, time.Now().Add(restTime).UnixNano())
	}
}

func (s *Shadow) rests() bool { return time.Now().UnixNano() < s.restsUntil.Load() }

// offer queues a sample, or counts it as dropped. One that is alone may have any size.
func (s *Shadow) offer(m *sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) >= maxQueuedSamples || len(s.queue) > 0 && s.bytes+m.bytes > maxQueuedBytes {
		m.candidate.dropped.Add(1)
		return
	}
	s.queue, s.bytes = append(s.queue, m), s.bytes+m.bytes
	if len(s.queue) == 1 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// take returns the oldest sample, or nil.
func (s *Shadow) take() *sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	m := s.queue[0]
	s.queue[0], s.queue, s.bytes = nil, s.queue[1:], s.bytes-m.bytes
	return m
}

// Run judges messages from when loaded is closed, until last is closed and none is left. Once ctx
// has ended, it only counts them as dropped.
func (s *Shadow) Run(ctx context.Context, loaded, last <-chan struct{}) {
	defer s.closeHistories()
	defer s.writeTallies()
	select {
	case <-loaded:
	case <-ctx.Done():
	}
	tallies := time.NewTicker(tallyInterval)
	defer tallies.Stop()
	for {
		select {
		case <-s.wake:
			time.Sleep(gatherTime)
			s.judgeQueued(ctx, tallies.C)
		case <-tallies.C:
			s.writeTallies()
		case <-last:
			s.judgeQueued(ctx, nil)
			return
		}
	}
}

func (s *Shadow) judgeQueued(ctx context.Context, tallies <-chan time.Time) {
	for m := s.take(); m != nil; m = s.take() {
		s.now = m.time
		m.candidate.judge(ctx, m)
		select {
		case <-tallies: // under steady load, the queue is never empty
			s.writeTallies()
		default:
		}
	}
}

func (s *Shadow) writeTallies() {
	for _, c := range s.candidates {
		c.writeTally()
	}
}

// historyFor returns the candidate's history in the place of an enforced one. It lasts as long.
func (s *Shadow) historyFor(enforced *history.History) *history.History {
	key := weak.Make(enforced)
	s.mu.Lock()
	h := s.histories[key]
	s.mu.Unlock()
	if h != nil {
		return h
	}
	h = s.newHistory() // it may wait for a file's lock
	h.Clock = func() time.Time { return s.now }
	s.mu.Lock()
	defer s.mu.Unlock()
	s.histories[key] = h
	runtime.AddCleanup(enforced, s.dropHistory, key)
	return h
}

func (s *Shadow) dropHistory(key weak.Pointer[history.History]) {
	s.mu.Lock()
	h := s.histories[key]
	delete(s.histories, key)
	s.mu.Unlock()
	if h != nil {
		h.Close()
	}
}

func (s *Shadow) closeHistories() {
	s.mu.Lock()
	all := s.histories
	s.histories = nil
	s.mu.Unlock()
	for _, h := range all {
		h.Close()
	}
}
