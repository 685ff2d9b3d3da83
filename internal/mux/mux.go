// Package mux merges many servers behind one endpoint. It is the client of one
// relay for each of them, and translates where their protocol eras differ.
//
// One lock guards all state, and every unexported method expects it to be held
// unless it says otherwise. Whatever takes time in proportion to a message's size
// is done outside it: messages are parsed before they are handled, and are queued
// as functions that their reader or writer runs.
package mux

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// drainTime is how long a request may wait for a server to start once the
	// client has closed its input.
	drainTime = 5 * time.Second
	// lastWriteTime is how long the client gets to read what is queued at a stop.
	lastWriteTime = 100 * time.Millisecond
)

// Options are what a Mux needs from its host.
type Options struct {
	Version string // of mcphost, for serverInfo
	// Log must neither block nor call the Mux.
	Log *slog.Logger
	// Refuse returns the response that refuses a request of the client.
	Refuse     func(request *wire.Message, why *wire.Refusal, outcome wire.Outcome) []byte
	ClientGone func() bool // the client has hung up; polled under backpressure
	// Patience is how much longer lists wait for servers to start, for a client that lists only once.
	Patience time.Duration
	// NameLength bounds the names of tools and prompts. It is 32 or more, or 0 for 64.
	NameLength int
}

// A Mux serves one client.
type Mux struct {
	options Options
	conn    wire.Conn

	mu       sync.Mutex
	ports    []*Port
	own      *Port
	byPrefix map[string]*Port
	out      output
	lastID   uint64
	waits    waits

	client      identity
	sender      *wire.Caller // of the client's latest packet; nil unless conn is [wire.Identified]
	level       string       // of the log, as a handshake-era client has set it
	greetingEnd time.Time    // until when the greeting waits for servers to start
	graceEnd    time.Time    // until when lists wait for servers to start; zero before the first request
	clientDone  bool         // it can send nothing more
	ended       bool         // nothing more is taken from anyone

	requests  map[wire.Key]*request  // the client's, by its ids
	questions map[wire.Key]*question // ours to the client
	suspended map[string]*call       // by requestState
	progress  map[wire.Key]*call     // by the token that the server knows
	lasting   map[wire.Key]wire.Key  // tokens of tasks: the server's, by the client's

	owners         map[string]*Port // of the URIs that the client knows unqualified
	listeners      []*listener
	shown, changed [kindCount]bool // the client has this list; it has changed since
}

// New returns a Mux without servers.
func New(client wire.Conn, o Options) *Mux {
	m := &Mux{
		options:   o,
		conn:      client,
		byPrefix:  map[string]*Port{},
		requests:  map[wire.Key]*request{},
		questions: map[wire.Key]*question{},
		suspended: map[string]*call{},
		progress:  map[wire.Key]*call{},
		lasting:   map[wire.Key]wire.Key{},
		owners:    map[string]*Port{},
		listeners: []*listener{{watches: map[topic]*watch{}}},
	}
	m.out.due.L, m.out.written.L = &m.mu, &m.mu
	return m
}

// Run returns when all ports are closed and the output is flushed, or with its
// cause when ctx ends. A Read or Write on the client may still be blocked then.
func (m *Mux) Run(ctx context.Context) error {
	flushed := make(chan struct{})
	go m.readClient()
	go func() {
		defer close(flushed)
		m.writeClient()
	}()
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
	}
	m.mu.Lock()
	m.end()
	m.unlock()
	select {
	case <-flushed:
	case <-time.After(lastWriteTime):
	}
	return context.Cause(ctx)
}

// unlock first acts on whatever has become due.
func (m *Mux) unlock() {
	m.poll()
	if m.out.ready() || m.ended {
		m.out.due.Signal()
	}
	m.mu.Unlock()
}

// hangUp acts on the end of the client's input. Its requests are still answered.
func (m *Mux) hangUp() {
	m.clientDone, m.out.awaitsClient = true, false
	m.endListens()
	for _, q := range m.questions {
		m.forget(q)
		q.answered(parse(wire.NewError(q.id, errClientGone)))
	}
	for _, c := range m.suspended {
		c.abandon()
	}
	m.stir()
	m.after(drainTime, func() {
		m.expireWaits()
		for _, p := range m.ports {
			p.refuseWaiting(wire.Unavailable, "the session ended before the server had started")
		}
		m.stir()
	})
}

// end answers what is still open, and lets every port's reader and writer go.
func (m *Mux) end() {
	if m.ended {
		return
	}
	m.clientDone = true
	m.endListens()
	for _, p := range m.ports {
		p.shut("the session ended before the server answered")
	}
	m.expireWaits()
	m.ended, m.out.greeting, m.out.awaitsClient = true, false, false
	m.out.written.Broadcast()
}

// newID returns an id that has not been used towards anyone.
func (m *Mux) newID() wire.ID {
	m.lastID++
	return wire.ParseValue(strconv.AppendUint(nil, m.lastID, 10)).ID()
}
