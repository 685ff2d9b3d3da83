package relay

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/transport/local"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file fills the memory that the relays of a [Pool] share. One of them starts the server
// and fetches its lists, while the others wait. Only a server that no caller has used yet
// is listened to: after a call, its lists may hold that caller's things.

const (
	// fetchTime is how long others wait for the lists of a server that has been greeted.
	fetchTime = 5 * time.Second
	// refreshTime is how long a request waits for those of a server that has woken.
	refreshTime = time.Second
	fetchPoll   = 5 * time.Millisecond
	// maxQuietPolls is when a first request is taken to have been refused or cancelled.
	maxQuietPolls = 100
)

// listsOf gives the requests that list what a capability offers.
var listsOf = [...]struct{ capability, method string }{
	{"tools", wire.MethodListTools}, {"prompts", wire.MethodListPrompts},
	{"resources", wire.MethodListResources}, {"resources", wire.MethodListTemplates},
}

// awaitFetch reports whether another relay has fetched the answer for which this one was
// woken. If none is fetching it, this one is to.
func (r *Relay) awaitFetch() (fetched bool) {
	if r.options.Pool == nil {
		return false
	}
	r.mu.Lock()
	var request *wire.Message
	if i := slices.IndexFunc(r.held, func(h *held) bool { return h.request != nil && h.message.Method != wire.MethodListen }); i >= 0 {
		request = r.held[i].message
	}
	r.mu.Unlock()
	return request != nil && r.options.Memory.AwaitFetch(request, r.stopping)
}

// fetch sees the client's first request through, and after a greeting asks for the lists
// that other clients will want.
func (r *Relay) fetch(l *link) {
	answered := false
	defer func() {
		r.options.Memory.EndFetch(answered)
		r.mu.Lock()
		defer r.mu.Unlock()
		l.fetching = false
	}()
	var greeting, response *wire.Message
	quietPolls := 0
	r.awaitState(l, cmp.Or(r.options.Limits.Duration(limits.StartTimeout), ownTimeout), func() bool {
		answered, greeting, response = l.answered, l.greeting, l.greetingAnswer
		if !l.ready || r.awaitsList() {
			return answered
		}
		quietPolls++ // a request closes a moment before its answer is remembered
		return answered || quietPolls > maxQuietPolls
	})
	if greeting == nil {
		return
	}
	if greeting.Method == wire.MethodInitialize {
		answered = r.awaitState(l, fetchTime, func() bool { return r.handshake.Initialized != nil })
		if !answered {
			return
		}
	}
	var fetches []func()
	for _, list := range listsOf {
		if response.Result.Get("capabilities").Get(list.capability).IsSet() {
			fetches = append(fetches, func() { r.fetchPages(l, list.method, wire.EraMeta(greeting)) })
		}
	}
	answered = true
	r.inParallel(l, fetchTime, fetches)
}

// awaitsList reports whether a request is open whose answer would be remembered. The caller holds r.mu.
func (r *Relay) awaitsList() bool {
	for _, req := range r.clientRequests.byID {
		if local.IsRemembered(req.method()) {
			return true
		}
	}
	return false
}

// awaitState reports whether reached comes true in time. It calls it between the client's
// messages, and under r.mu.
func (r *Relay) awaitState(l *link, patience time.Duration, reached func() bool) bool {
	check := func() bool {
		r.ordering.Lock()
		defer r.ordering.Unlock()
		r.mu.Lock()
		defer r.mu.Unlock()
		return reached()
	}
	for deadline := time.After(patience); !check(); {
		select {
		case <-l.ended:
			return false
		case <-deadline:
			return false
		case <-time.After(fetchPoll):
		}
	}
	return true
}

func (r *Relay) fetchPages(l *link, method string, meta []byte) {
	var cursor []byte
	for range maxPages {
		params := wire.Object(wire.Member{Name: "cursor", JSON: cursor}, wire.Member{Name: "_meta", JSON: meta})
		verdict := r.ask(l, method, func(id wire.ID) []byte { return wire.NewRequest(id, method, params) })
		if verdict.Action != guard.Pass {
			return
		}
		next := verdict.Message.Result.Get("nextCursor").RawIfSet()
		if next == nil || bytes.Equal(next, cursor) {
			return
		}
		cursor = next
	}
}

// inParallel runs some work for a link, and waits a while for it.
func (r *Relay) inParallel(l *link, patience time.Duration, works []func()) {
	var running sync.WaitGroup
	for _, work := range works {
		running.Go(work)
	}
	done := make(chan struct{})
	l.workers.Go(func() {
		running.Wait()
		close(done)
	})
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// refreshShared is refreshMemory for a server whose first call is still held. It tells the
// client only of the lists that have changed.
func (r *Relay) refreshShared(l *link) {
	var checks []func()
	for _, given := range r.options.Memory.TakeGiven() {
		checks = append(checks, func() {
			verdict := r.ask(l, given.Request.Method, given.Request.WithID)
			changed := wire.ListChanged(given.Request.Method)
			if changed != "" && verdict.Action == guard.Pass && !given.Matches(verdict.Message) {
				r.announce(changed)
			}
		})
	}
	r.inParallel(l, refreshTime, checks)
}

// noteSent marks a server that has been sent something of its caller's. The caller holds r.mu.
func (l *link) noteSent(m *wire.Message) {
	switch m.Method {
	case wire.MethodInitialized, wire.MethodPing, wire.MethodListen, wire.MethodCancelled:
	default:
		l.used = l.used || !local.IsRemembered(m.Method)
	}
}

// remember gives the memory an answer of the real server.
func (r *Relay) remember(l *link, req *request, response *wire.Message) {
	if r.options.Memory == nil || req.message == nil || l.asleep {
		return
	}
	r.mu.Lock()
	personal := r.options.Pool != nil && (l.used || req.afterInput)
	r.mu.Unlock()
	if !personal {
		r.options.Memory.Remember(req.message, response)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	l.answered = l.answered || !req.isOwn()
	if l.fetching && !req.isOwn() && wire.IsGreeting(req.method()) && response.Result.Exists() {
		l.greeting, l.greetingAnswer = req.message, response
	}
}
