package relay

import (
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Pool bounds how many servers run for the callers of a shared endpoint. It hands on
// the right to run one, and never a process.
type Pool struct {
	limits *limits.Set

	mu       sync.Mutex // taken before a relay's
	seats    map[*seat]struct{}
	byCaller map[string]int
}

// A seat is one relay's right to run its server, across restarts.
type seat struct {
	relay   *Relay
	vacated chan struct{} // closed when the server is gone
}

// NewPool returns a pool under the limits processes and processes_per_caller.
func NewPool(l *limits.Set) *Pool {
	return &Pool{limits: l, seats: map[*seat]struct{}{}, byCaller: map[string]int{}}
}

// take returns a seat. If it was another relay's, take waits until that one's server is gone.
func (p *Pool) take(r *Relay) (*seat, *wire.Refusal) {
	s := &seat{relay: r, vacated: make(chan struct{})}
	evicted, refusal := p.add(s)
	if refusal != nil {
		return nil, refusal
	}
	if evicted != nil {
		<-evicted.vacated
	}
	return s, nil
}

func (p *Pool) add(s *seat) (evicted *seat, _ *wire.Refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	caller := s.relay.options.Caller
	switch {
	case p.limits.Exceeded(limits.ProcessesPerCaller, p.byCaller[caller]+1):
		evicted = p.evict(func(other *Relay) bool { return other.options.Caller == caller })
		if evicted == nil {
			return nil, p.limits.Refusal(limits.ProcessesPerCaller, "try again later, since all of this caller's servers are busy, up to")
		}
	case p.limits.Exceeded(limits.Processes, len(p.seats)+1):
		evicted = p.evict(func(*Relay) bool { return true })
		if evicted == nil {
			return nil, p.limits.Refusal(limits.Processes, "try again later, since all servers are busy, up to")
		}
	}
	p.seats[s] = struct{}{}
	p.byCaller[caller]++
	return evicted, nil
}

// evict stops the server that has been idle longest, and returns its seat, or nil if all
// are busy. The caller holds p.mu.
func (p *Pool) evict(among func(*Relay) bool) *seat {
	type candidate struct {
		seat  *seat
		since time.Time
	}
	var candidates []candidate
	for s := range p.seats {
		if !among(s.relay) {
			continue
		}
		if since, idle := s.relay.idleSince(); idle {
			candidates = append(candidates, candidate{s, since})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.since.Compare(b.since) })
	for _, c := range candidates {
		if retired := c.seat.relay.retireIfIdle(0); retired {
			p.remove(c.seat)
			return c.seat
		}
	}
	return nil
}

// vacate is called once the seat's server is gone.
func (p *Pool) vacate(s *seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(s)
	close(s.vacated)
}

// remove frees a seat, unless it has been handed on. The caller holds p.mu.
func (p *Pool) remove(s *seat) {
	if _, held := p.seats[s]; !held {
		return
	}
	delete(p.seats, s)
	caller := s.relay.options.Caller
	p.byCaller[caller]--
	if p.byCaller[caller] == 0 {
		delete(p.byCaller, caller)
	}
}
