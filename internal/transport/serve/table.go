package serve

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// A session outlasts its processes by this factor. It costs little, and many clients
	// do not recover from the end of one.
	sessionLifeFactor = 16
	// abandonedTime is how long a session must be unused before any caller may take its place.
	abandonedTime = time.Minute
	// accountLife is how long the rate of a caller who has no session is remembered.
	accountLife = time.Minute
)

// A table holds the sessions of all callers.
type table struct {
	options  Options
	draining *atomic.Bool
	running  sync.WaitGroup

	mu        sync.Mutex // taken before a session's
	all       map[*session]struct{}
	byID      map[string]*session
	stateless map[slot]*session
	accounts  map[owner]*account
}

// A slot holds one stateless session.
type slot struct {
	owner
	// rights is set behind a mux, which keeps the lists that policies have filtered. It would
	// otherwise show one of the caller's tokens the tools of another.
	rights string
}

func newTable(o Options, draining *atomic.Bool) *table {
	return &table{
		options: o, draining: draining,
		all: map[*session]struct{}{}, byID: map[string]*session{}, stateless: map[slot]*session{}, accounts: map[owner]*account{},
	}
}

func (t *table) account(who *identity) *account {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.accountOf(who.owner())
}

// accountOf makes an account if there is none. The caller holds t.mu.
func (t *table) accountOf(o owner) *account {
	a := t.accounts[o]
	if a == nil {
		a = newAccount(o, t.options)
		t.accounts[o] = a
	}
	a.lastSeen = time.Now()
	return a
}

// find returns a caller's session, which must be left, or nil.
func (t *table) find(id string, who *identity) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[id]
	if s == nil || s.account.owner != who.owner() {
		return nil
	}
	s.visit()
	return s
}

// open starts a session of the handshake era, which must be left.
func (t *table) open(who *identity) (*session, *problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, problem := t.start(rand.Text(), who)
	if problem == nil {
		t.byID[s.id] = s
	}
	return s, problem
}

// shared returns a caller's stateless session, which must be left.
func (t *table) shared(who *identity) (*session, *problem) {
	place := slot{owner: who.owner()}
	if t.options.Merged {
		place.rights = who.rights()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.stateless[place]; s != nil {
		s.visit()
		return s, nil
	}
	s, problem := t.start("", who)
	if problem == nil {
		s.slot, t.stateless[place] = place, s
	}
	return s, problem
}

// start runs a new session. The caller holds t.mu.
func (t *table) start(id string, who *identity) (*session, *problem) {
	if t.draining.Load() {
		return nil, stopping()
	}
	a := t.accountOf(who.owner())
	if t.options.Limits.Exceeded(limits.Sessions, len(t.all)+1) {
		victim := t.leastNeeded(a)
		if victim == nil {
			return nil, overLimit(http.StatusServiceUnavailable, t.options.Limits, limits.Sessions, "all sessions are in use, up to").
				logged("of %.100q", who.caller.Subject)
		}
		t.remove(victim)
	}
	s := newSession(id, a, t.draining)
	s.caller.Store(&who.caller)
	t.all[s] = struct{}{}
	a.sessions++
	t.running.Go(func() { t.run(s, who.caller) })
	return s, nil
}

func (t *table) run(s *session, who wire.Caller) {
	err := t.options.Session(s.ctx, s, who)
	why := wire.SessionEnded()
	if err != nil && s.ctx.Err() == nil {
		t.options.Log.Warn(fmt.Sprintf("a session of %q has ended", who.Subject), "error", err)
		why = wire.Refuse(wire.Unavailable, "the session has ended, and mcphost's log says why")
	}
	t.end(s)
	s.finish(why)
}

// leastNeeded chooses a session that can make room for one of a caller: one that seems
// abandoned, or else one of a caller who has more. So nobody can keep the others out. The
// caller holds t.mu.
func (t *table) leastNeeded(asker *account) *session {
	var abandoned, surplus *session
	var abandonedAt, surplusAt time.Time
	for s := range t.all {
		switch u := s.use(); {
		case u.calls > 0:
		case u.visitors == 0 && time.Since(u.last) >= abandonedTime:
			if abandoned == nil || u.last.Before(abandonedAt) {
				abandoned, abandonedAt = s, u.last
			}
		case s.account.sessions <= asker.sessions+1:
		case surplus == nil, s.account.sessions > surplus.account.sessions, s.account == surplus.account && u.last.Before(surplusAt):
			surplus, surplusAt = s, u.last
		}
	}
	if abandoned != nil {
		return abandoned
	}
	return surplus
}

// end has a session stop. From now on it is unknown.
func (t *table) end(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(s)
}

// remove is end for a caller that holds t.mu.
func (t *table) remove(s *session) {
	if _, listed := t.all[s]; !listed {
		return
	}
	delete(t.all, s)
	delete(t.byID, s.id)
	if s.stateless() {
		delete(t.stateless, s.slot)
	}
	s.account.sessions--
	s.endListens()
	s.cancel()
}

// endThoseOf ends the sessions of some callers, except those that are still writing a response.
func (t *table) endThoseOf(chosen func(owner) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	accounts := map[*account]bool{}
	for o, a := range t.accounts {
		if a.sessions > 0 && chosen(o) {
			accounts[a] = true
		}
	}
	if len(accounts) == 0 {
		return
	}
	for s := range t.all {
		if accounts[s.account] && s.use().visitors == 0 {
			t.remove(s)
		}
	}
}

// expire ends the sessions whose clients have gone without a word, until ctx ends.
func (t *table) expire(ctx context.Context) {
	life, interval := time.Duration(0), accountLife
	if idle := t.options.IdleTimeout; idle > 0 && idle < 365*24*time.Hour {
		life, interval = sessionLifeFactor*idle, min(interval, max(idle, 10*time.Millisecond))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			t.sweep(life)
		}
	}
}

func (t *table) sweep(life time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.all {
		if u := s.use(); life > 0 && u.visitors == 0 && time.Since(u.last) >= life {
			t.remove(s)
		}
	}
	maps.DeleteFunc(t.accounts, func(_ owner, a *account) bool {
		return a.sessions == 0 && a.arriving.used.Load() == 0 && time.Since(a.lastSeen) >= accountLife
	})
}

// calls counts the requests in flight, other than subscriptions. Answers that a session is
// still writing count as one.
func (t *table) calls() (total int) {
	t.mu.Lock()
	sessions := slices.Collect(maps.Keys(t.all))
	t.mu.Unlock()
	for _, s := range sessions {
		u := s.use()
		total += u.calls
		if u.calls == 0 && u.unsent {
			total++
		}
	}
	return total
}

// close ends all sessions, and waits until their servers are gone. The table must be draining.
func (t *table) close() {
	t.mu.Lock()
	for s := range t.all {
		t.remove(s)
	}
	t.mu.Unlock()
	t.running.Wait()
}
