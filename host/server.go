package host

import (
	"errors"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file examines what the server sends.

var errImitation = errors.New("it uses an id or key that is reserved for mcphost")

// readServer returns when the server's output has ended.
func (r *relay) readServer(l *link) {
	examine := func(m *wire.Message) step { return r.serverMessage(l, m) }
	for {
		l.fromServer.wait(l.stopped)
		p, err := l.conn.Read()
		if err != nil {
			return
		}
		if len(p.Messages) == 0 {
			if f := r.meters.noise(p); f != nil {
				r.giveUp(l, f)
			}
		} else if r.noteHeard(l) {
			route(p, examine, r.toClient, l.out, l.fromServer)
		}
	}
}

func (r *relay) serverMessage(l *link, m *wire.Message) step {
	switch m.Kind {
	case wire.Request:
		return r.serverRequest(l, m)
	case wire.Notification:
		return r.serverNotification(m)
	default:
		return r.serverResponse(l, m)
	}
}

// screen makes the checks that every message of the server must pass.
func (r *relay) screen(m *wire.Message, method string) *refusal {
	if f := r.malformed(m, method); f != nil {
		return f
	}
	if imitates(m, method) {
		return invalid(errImitation)
	}
	return r.meters.takeBytes(m)
}

// imitates reports whether the server poses as mcphost.
func imitates(m *wire.Message, method string) bool {
	if m.Kind == wire.Request && inNamespace(m.ID.Text()) ||
		m.Method == wire.MethodCancelled && inNamespace(m.Params.Get("requestId").Text()) {
		return true
	}
	for _, body := range m.Bodies(method) {
		for _, keyed := range []wire.Value{body.Get("_meta"), body.Get("inputRequests")} {
			for key := range keyed.Members() {
				if inNamespace(key.Text()) {
					return true
				}
			}
		}
	}
	return false
}

func (r *relay) serverRequest(l *link, m *wire.Message) step {
	req := &request{from: server, id: m.ID, method: m.Method}
	f := r.meters.takeRequest()
	if f == nil {
		f = r.screen(m, m.Method)
	}
	if f == nil {
		r.mu.Lock()
		f = r.open(req)
		r.mu.Unlock()
	}
	if f != nil {
		return step{reply: r.answer(req, f, notRun)}
	}
	if f := r.judgeMessage(server, m, m.Method); f != nil {
		return r.reject(req, f)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case req.closed:
		return step{}
	case r.clientDone || l.lost:
		r.close(req)
		return step{reply: r.answer(req, errClientGone(), notRun)}
	}
	return step{forward: r.serverRequests.forward(req, m)}
}

func (r *relay) serverNotification(m *wire.Message) step {
	if m.Method == wire.MethodToolsChanged {
		r.forgetTools()
	}
	if !r.meters.takeNotification(m.Method) {
		return step{}
	}
	passed, f := m, r.screen(m, m.Method)
	if f == nil {
		passed, f = r.judgeOutput(m, nil)
	}
	switch {
	case f != nil:
		return r.drop(server, m, f)
	case m.Method == wire.MethodCancelled:
		return step{forward: r.cancel(server, m)}
	case m.Method == wire.MethodListening && r.acceptedBefore(m):
		return step{}
	}
	return step{forward: passed.Raw()}
}

func (r *relay) serverResponse(l *link, m *wire.Message) step {
	req := r.claim(client, m)
	if req == nil {
		return step{}
	}
	f := r.screen(m, req.method)
	if req.answered != nil {
		req.answered <- answer{m, f}
		return step{}
	}
	r.noteAnswer(l, req, m)
	if f == nil && req.method == wire.MethodListTools {
		f = r.notePage(req, m)
	}
	if f == nil {
		m, f = r.judgeOutput(m, req)
	}
	if f != nil {
		return step{forward: r.answer(req, f, ran)}
	}
	return step{forward: req.reply(m)}
}
