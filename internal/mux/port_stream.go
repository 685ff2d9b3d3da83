package mux

import (
	"cmp"
	"io"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file is a Port as its relay uses it.

// Read returns the next packet for the relay. It gives io.EOF once the client has
// closed its input and all that was queued is read.
func (p *Port) Read() (wire.Packet, error) {
	p.mux.mu.Lock()
	for len(p.inbox) == 0 && !p.inputEnded {
		p.arrived.Wait()
	}
	if len(p.inbox) == 0 {
		p.mux.mu.Unlock()
		return wire.Packet{}, io.EOF
	}
	next := p.inbox[0]
	p.inbox[0] = parcel{}
	p.inbox, p.queued = p.inbox[1:], p.queued-next.size
	p.mux.mu.Unlock()
	p.sender.Store(next.sender)
	return next.packet(), nil
}

// Sender returns who is behind the packet that was read last, or nil if the client is not [wire.Identified].
func (p *Port) Sender() *wire.Caller { return p.sender.Load() }

// Write takes the relay's messages, and waits while the client is slow to read them.
func (p *Port) Write(lines ...[]byte) error {
	m := p.mux
	for i, text := range lines {
		packet := wire.Parse(text, wire.Stats{})
		m.mu.Lock()
		if p.take(packet); i == len(lines)-1 && len(p.out.lines) > 0 && m.out.ready() {
			m.writeRound() // here, to save a hand-off
		}
		for p.out.bytes > maxPortBacklog && p.state != closed {
			m.out.due.Signal()
			m.out.written.Wait()
		}
		var err error
		if p.state == closed {
			err = cmp.Or(m.out.failure, io.ErrClosedPipe)
		}
		if m.unlock(); err != nil {
			return err
		}
	}
	return nil
}

// Offer is Write without the wait: it returns a line that the port has no room for.
// It spares most replies the waking of a writer.
func (p *Port) Offer(text []byte) (rest []byte) {
	m := p.mux
	packet := wire.Parse(text, wire.Stats{})
	m.mu.Lock()
	defer m.unlock()
	if p.state == closed || p.out.bytes > maxPortBacklog {
		return text
	}
	p.take(packet)
	m.offerSoleLine()
	return nil
}

func (p *Port) take(packet wire.Packet) {
	for _, message := range packet.Messages {
		if p.state != closed {
			p.receive(message)
		}
	}
	p.mux.poll()
}
