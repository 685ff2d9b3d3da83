package mux

import (
	"slices"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the mux as a relay's client.

const (
	// maxQueued is how many bytes may wait for one relay before more are refused.
	maxQueued = 64 << 20
	// overhead counts for each queued message, so that small ones are bounded too.
	overhead = 1 << 10
)

// A parcel is a packet for a relay. It is made outside the lock.
type parcel struct {
	sender *wire.Caller
	size   int
	packet func() wire.Packet
}

// An exchange is a request that a relay has not answered yet.
type exchange struct {
	id       wire.ID
	optional bool                // nobody misses its answer when the session ends
	study    func(*wire.Message) // if set, gets the response first, outside the lock
	answered func(*wire.Message)
	accepted func(filter wire.Value) // set for a listen
}

func (p *Port) full() bool { return p.queued > maxQueued }

func (p *Port) queueFrom(sender *wire.Caller, size int, packet func() wire.Packet) {
	if !p.inputEnded {
		p.inbox = append(p.inbox, parcel{sender, size + overhead, packet})
		p.queued += size + overhead
		p.arrived.Signal()
	}
}

func (p *Port) queue(size int, message func() *wire.Message) {
	p.queueFrom(p.mux.sender, size, func() wire.Packet { return within(p.server.Bounds, message()) })
}

func (p *Port) say(text []byte) { p.queue(len(text), func() *wire.Message { return parse(text) }) }

// within returns the packet that a stream with these bounds would have read.
func within(bounds wire.Stats, m *wire.Message) wire.Packet {
	past := func(n, bound int) bool { return bound > 0 && n > bound }
	switch {
	case past(m.Stats.Bytes, bounds.Bytes):
		m = faulty(m, m.ID, wire.ErrTooLarge)
	case past(m.Stats.Depth, bounds.Depth):
		m = faulty(m, m.ID, wire.ErrTooDeep)
	case past(m.Stats.Nodes, bounds.Nodes):
		m = faulty(m, m.ID, wire.ErrTooManyNodes)
	}
	packet := wire.Packet{Messages: []*wire.Message{m}, Size: m.Stats.Bytes}
	if m.Fault == nil {
		packet.Raw = m.Raw()
	}
	return packet
}

// open gives e an id, under which its request must then be queued.
func (p *Port) open(e *exchange) wire.ID {
	e.id = p.mux.newID()
	p.pending[e.id.Key()] = e
	return e.id
}

// ask sends a request of the mux's own, in the server's era.
func (p *Port) ask(method string, e *exchange, params ...wire.Member) wire.ID {
	if p.modern {
		params = append(params, member("_meta", wire.Object(p.mux.client.meta()...)))
	}
	p.say(wire.NewRequest(p.open(e), method, wire.Object(params...)))
	return e.id
}

// tell is ask for a request whose answer does not matter.
func (p *Port) tell(method string, params ...wire.Member) {
	p.ask(method, &exchange{optional: true, answered: func(*wire.Message) {}}, params...)
}

// cancel ends a request, if it is still open.
func (p *Port) cancel(id wire.ID, reason string) {
	if p.pending[id.Key()] != nil {
		delete(p.pending, id.Key())
		p.say(wire.NewCancel(id, reason))
	}
}

// endInputIfIdle passes on the end of the client's input, once nothing more has
// to be sent. The relay then waits only for what the client has asked.
func (p *Port) endInputIfIdle() {
	if p.inputEnded || len(p.waiting) > 0 {
		return
	}
	for c := range p.calls {
		if !c.sent || c.asTask && c.task == nil {
			return
		}
	}
	for _, e := range p.pending {
		if e.optional {
			p.cancel(e.id, "the client has closed the connection")
		}
	}
	p.inputEnded = true
	p.arrived.Broadcast()
}

// admit sends a call, or has it wait for the server to be ready.
func (p *Port) admit(c *call) {
	c.attach(c.req)
	switch {
	case p.state == closed:
		c.refuse(wire.Unavailable, stoppedForGood)
	case p.full():
		c.refuse(wire.OverLimit, "too much is already waiting for the server; try again once it answers")
	default:
		p.waiting = append(p.waiting, c)
		p.queued += c.message.Stats.Bytes + overhead
		if p.state == failed { // it may work by now, and if not, the reason is fresh
			p.greet()
		}
		if p.state == greeting && p.server.StartTime > 0 {
			c.timer = p.mux.after(p.server.StartTime, func() {
				if slices.Contains(p.waiting, c) {
					c.refuse(wire.Unavailable, "the server has not finished its handshake within start_timeout; `mcphost status` has its stderr")
					p.release()
				}
			})
		}
		p.release()
	}
}

// release sends the waiting calls that can go.
func (p *Port) release() {
	for p.state == ready && len(p.waiting) > 0 && p.waiting[0].resolve() {
		c := p.waiting[0]
		p.waiting[0] = nil
		p.waiting, p.queued = p.waiting[1:], p.queued-c.message.Stats.Bytes-overhead
		c.start()
	}
}

func (p *Port) unwait(c *call) {
	if i := slices.Index(p.waiting, c); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.queued -= c.message.Stats.Bytes + overhead
	}
}

func (p *Port) refuseWaiting(code wire.RefusalCode, reason string) {
	waiting := p.waiting
	p.waiting = nil
	for _, c := range waiting {
		p.queued -= c.message.Stats.Bytes + overhead
		c.refuse(code, reason)
	}
}
