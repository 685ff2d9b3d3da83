package plugins

import (
	"context"
	"sync"
	"time"
)

// This file hands out a plugin's instances, each to one call at a time.

const (
	// Wasm memory never shrinks, so an instance that has grown by more than
	// bloatBytes is discarded once it has been idle for idleTime. So is any spare.
	bloatBytes = 32 << 20
	idleTime   = 30 * time.Second

	// maxSeats is for a plugin whose manifest says "parallel". Others have one.
	maxSeats = 4
)

// A seat is a place for one instance. While it is taken, its guest is the taker's alone.
type seat struct {
	guest *guest
	taken bool
	stale bool // its instance is to go when the call ends
	idle  *time.Timer
}

type seats struct {
	turns chan struct{} // has a slot for each seat that there may be

	mu  sync.Mutex
	all []*seat // the first, and then the spares that have been needed
}

func newSeats(first *guest) *seats {
	most := 1
	if first.manifest.Parallel {
		most = maxSeats
	}
	return &seats{turns: make(chan struct{}, most), all: []*seat{{guest: first}}}
}

// take waits for a seat. It prefers the earliest, so that the spares fall idle.
func (ss *seats) take(ctx context.Context) (*seat, error) {
	select {
	case ss.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.all {
		if !s.taken {
			s.stopIdling()
			s.taken = true
			return s, nil
		}
	}
	s := &seat{guest: ss.all[0].guest.spare(), taken: true}
	ss.all = append(ss.all, s)
	return s, nil
}

func (ss *seats) leave(s *seat) {
	defer func() { <-ss.turns }()
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s.taken = false
	switch {
	case s.stale:
		s.empty()
	case s != ss.all[0], s.guest.growth() > bloatBytes:
		var timer *time.Timer
		timer = time.AfterFunc(idleTime, func() {
			ss.mu.Lock()
			defer ss.mu.Unlock()
			if s.idle == timer { // or else a call came first
				s.empty()
			}
		})
		s.idle = timer
	}
}

// reset discards each instance, as soon as it is in no call.
func (ss *seats) reset() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.all {
		if s.taken {
			s.stale = true
		} else {
			s.empty()
		}
	}
}

// clear waits for the calls in progress, and discards each instance. Only one caller may be in it.
func (ss *seats) clear() {
	for range cap(ss.turns) {
		ss.turns <- struct{}{}
	}
	ss.reset()
	for range cap(ss.turns) {
		<-ss.turns
	}
}

func (s *seat) empty() {
	s.stopIdling()
	s.guest.discard()
	s.stale = false
}

func (s *seat) stopIdling() {
	if s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
}
