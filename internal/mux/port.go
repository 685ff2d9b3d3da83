package mux

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/wire"
)

const stoppedForGood = "the server has stopped for good; `mcphost status` says why"

// A Server describes what is behind a Port.
type Server struct {
	Name   string
	Bounds wire.Stats // of the messages that its port reads
	Own    bool       // mcphost's built-in server; exactly one is
	// StartTime is how long a call may wait for its handshake, or 0 for any time.
	StartTime time.Duration
	// Rejected is told why a handshake failed on a server that is up. It must neither call the Mux
	// nor wait for a relay, which may be calling it.
	Rejected func(why string)
}

// A Port is the client side of one relay, and a [wire.Stream].
type Port struct {
	mux    *Mux
	server Server
	log    *slog.Logger
	prefix string // of its names, with the separator

	sender atomic.Pointer[wire.Caller] // of the parcel that was read last

	inbox      []parcel
	queued     int // bytes in inbox and waiting
	arrived    sync.Cond
	inputEnded bool
	out        lane

	handshake
	level string // of the log, as set on a handshake-era server

	waiting    []*call // for the handshake, in order
	calls      map[*call]struct{}
	pending    map[wire.Key]*exchange
	questions  map[wire.Key]*question // its requests that the client has, by its ids
	pushes     []*push
	wantsRoots bool // it asked for them when the client could not be asked

	lists   [kindCount]listing
	claims  claims
	watches map[topic]*watch
	changes wire.ID // the open listen for its list changes
}

// Add returns the port of one more server. It must be called before Run.
func (m *Mux) Add(s Server) *Port {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := &Port{
		mux:       m,
		server:    s,
		log:       oplog.ForServer(m.options.Log, s.Name),
		calls:     map[*call]struct{}{},
		pending:   map[wire.Key]*exchange{},
		questions: map[wire.Key]*question{},
		watches:   map[topic]*watch{},
		claims:    claims{stems: map[string]bool{}, schemes: map[string]bool{}},
	}
	p.arrived.L = &m.mu
	for k := range kindCount {
		p.lists[k] = newListing(p, k)
	}
	if s.Own {
		m.own = p
	} else {
		for name := s.Name; p.prefix == "" || m.byPrefix[p.prefix] != nil; name += "\x00" {
			p.prefix = m.prefixOf(name)
		}
		m.byPrefix[p.prefix] = p
	}
	m.ports = append(m.ports, p)
	return p
}

// Started says that the server has started again, or may work now.
func (p *Port) Started() {
	p.mux.mu.Lock()
	defer p.mux.unlock()
	switch p.state {
	case greeting:
		p.startedMeanwhile = true
	case failed:
		p.retry()
	case ready:
		p.catchUp()
	default:
	}
}

// Revive is Started on someone's request, which earlier failures do not hold back.
func (p *Port) Revive() {
	p.mux.mu.Lock()
	p.failures = min(p.failures, 1)
	p.mux.mu.Unlock()
	p.Started()
}

// Changed takes the relay's own notice of a list change, for which no listen may be open.
func (p *Port) Changed(notification string) {
	p.mux.mu.Lock()
	defer p.mux.unlock()
	p.listChanged(notification)
}

// Close says that the relay has ended.
func (p *Port) Close() {
	m := p.mux
	m.mu.Lock()
	defer m.unlock()
	p.shut(stoppedForGood)
	if !slices.ContainsFunc(m.ports, func(other *Port) bool { return other.state != closed }) {
		m.end()
	}
}

// Caller returns the era and capabilities of the client behind the relay's request id.
func (p *Port) Caller(id wire.ID) (modern bool, capabilities wire.Value) {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	for c := range p.calls {
		if c.modern && c.sentAs.Key() == id.Key() {
			return true, c.message.Params.Get("_meta").Get(wire.MetaCapabilities)
		}
	}
	return false, p.mux.client.capabilities
}

// Counts returns how much the server had when it was last listed.
func (p *Port) Counts() (toolCount, promptCount, resourceCount int) {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	return len(p.lists[tools].entries), len(p.lists[prompts].entries), len(p.lists[resources].entries)
}

// Failed reports whether the server's latest handshake has failed.
func (p *Port) Failed() bool {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	return p.failures > 0
}

// Ready reports whether the server has been greeted, and its tools have been read.
func (p *Port) Ready() bool {
	p.mux.mu.Lock()
	defer p.mux.mu.Unlock()
	return p.state == ready && !p.lists[tools].missing()
}

// shut settles everything that depends on the relay.
func (p *Port) shut(reason string) {
	if p.state == closed {
		return
	}
	p.state, p.inputEnded, p.inbox = closed, true, nil
	p.arrived.Broadcast()
	p.mux.out.written.Broadcast()
	p.refuseWaiting(wire.Unavailable, reason)
	for c := range p.calls {
		c.refuse(wire.Unavailable, reason)
	}
	for _, q := range p.questions {
		p.withdraw(q, "mcphost: the server has stopped")
	}
	clear(p.pending)
	for k := range kindCount {
		p.mux.changed[k] = p.mux.changed[k] || p.mux.shown[k] && len(p.lists[k].entries) > 0
	}
	p.mux.stir()
}
