package mux

import (
	"github.com/mcphost/mcphost/internal/wire"
)

// A request is one of the client's. It is closed once, by its answer or a cancel.
type request struct {
	*wire.Message
	meta      wire.Value
	sender    *wire.Caller
	modern    bool
	batch     *batch
	closed    bool
	cancelled func(reason string) // may be nil
}

// A batch gathers the answers to the requests that came in one array.
type batch struct {
	open int // its requests, plus one while it is being read
	lane
}

// close reports whether r was still open.
func (m *Mux) close(r *request) bool {
	if r.closed {
		return false
	}
	r.closed = true
	if m.requests[r.ID.Key()] == r {
		delete(m.requests, r.ID.Key())
	}
	return true
}

func (m *Mux) answer(r *request, from *lane, response line) {
	switch {
	case !m.close(r):
	case r.batch == nil:
		m.out.send(from, response)
	default:
		if r.batch.bytes+response.size > maxPage {
			m.flush(r.batch, from)
		}
		r.batch.lines = append(r.batch.lines, response)
		r.batch.bytes += response.size
		m.leave(r.batch, from)
	}
}

// leave notes that a batch waits for one thing less.
func (m *Mux) leave(b *batch, from *lane) {
	if b == nil {
		return
	}
	if b.open--; b.open == 0 {
		m.flush(b, from)
	}
}

func (m *Mux) flush(b *batch, from *lane) {
	answers := b.lane
	if b.lane = (lane{}); len(answers.lines) == 0 {
		return
	}
	m.out.send(from, line{answers.bytes, func() []byte {
		texts := make([][]byte, len(answers.lines))
		for i, l := range answers.lines {
			texts[i] = l.text()
		}
		return wire.Array(texts)
	}})
}

// result answers for the mux itself, in the request's era.
func (m *Mux) result(r *request, members ...wire.Member) {
	if r.modern {
		members = append([]wire.Member{complete}, members...)
	}
	m.answer(r, &m.out.own, plain(wire.NewResult(r.ID, wire.Object(members...))))
}

func (m *Mux) fail(r *request, object []byte) {
	m.answer(r, &m.out.own, plain(wire.NewError(r.ID, object)))
}

func (m *Mux) refuse(r *request, from *lane, code wire.RefusalCode, reason string, sent bool) {
	request := r.Message
	outcome := wire.NotRun
	if sent {
		outcome = wire.Unknown
	}
	m.answer(r, from, line{overhead, func() []byte { return m.options.Refuse(request, wire.Refuse(code, "%s", reason), outcome) }})
}

// cancelRequest acts on the client's cancel.
func (m *Mux) cancelRequest(params wire.Value) {
	r := m.requests[params.Get("requestId").ID().Key()]
	if r == nil || r.Method == wire.MethodInitialize {
		return
	}
	m.close(r)
	m.leave(r.batch, &m.out.own)
	if r.cancelled != nil {
		r.cancelled(params.Get("reason").Text())
	}
}
