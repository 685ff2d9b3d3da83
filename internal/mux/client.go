package mux

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file routes what the client sends.

// maxHeld bounds the client's requests that the mux itself keeps open.
const maxHeld = 4096

// readClient takes the lock for each packet, until the client's input ends.
func (m *Mux) readClient() {
	for ended := false; !ended; {
		m.awaitRoom()
		packet, err := m.conn.Read()
		m.mu.Lock()
		switch {
		case m.ended:
		case err != nil:
			m.hangUp()
		default:
			if c, ok := m.conn.(wire.Identified); ok {
				m.noteSender(c.Caller())
			}
			m.receive(packet)
		}
		ended = m.ended || err != nil
		m.unlock()
		// A relay that has just been given a request gets this thread, which the
		// next read would block, and need not wait for another to wake.
		runtime.Gosched()
	}
}

// noteSender has the lists read again for a token with other rights, since policies have filtered them.
func (m *Mux) noteSender(now *wire.Caller) {
	before := m.sender
	m.sender = now
	if before == nil || slices.Equal(before.Groups, now.Groups) && slices.Equal(before.Scopes, now.Scopes) {
		return
	}
	for _, p := range m.ports {
		if p.state == ready {
			p.refresh()
		}
	}
}

func (m *Mux) receive(packet wire.Packet) {
	if len(packet.Messages) == 0 && !m.own.full() {
		m.own.queueFrom(m.sender, len(packet.Raw), func() wire.Packet { return packet })
	}
	var b *batch
	if packet.Batch {
		b = &batch{open: 1}
	}
	for _, message := range packet.Messages {
		m.out.awaitsClient = false
		switch q := m.questions[message.ID.Key()]; {
		case message.Kind == wire.Response && q != nil:
			m.forget(q)
			q.answered(message)
		case message.Kind == wire.Response && message.Fault == nil: // late, or stray
		case message.Kind == wire.Request && message.ID.Valid():
			m.clientRequest(&request{Message: message, meta: message.Params.Get("_meta"), batch: b, sender: m.sender})
		default:
			m.clientNotification(message)
		}
		m.poll()
	}
	m.leave(b, &m.out.own)
}

func (m *Mux) clientRequest(r *request) {
	if r.batch != nil {
		r.batch.open++
	}
	if m.requests[r.ID.Key()] != nil {
		m.refuse(r, &m.out.own, wire.Invalid, "the message was refused because its id belongs to a request that is still pending", false)
		return
	}
	m.requests[r.ID.Key()] = r
	version := r.meta.Get(wire.MetaVersion)
	r.modern = wire.Revision(r.Message) == wire.LatestRevision
	switch {
	case r.Fault != nil || r.Method != wire.MethodCallTool && r.Ambiguity(r.Method) != nil:
		m.bounce(r)
	case version.Exists() && !r.modern && r.Method != wire.MethodInitialize && !m.client.initialized:
		supported := wire.Strings(slices.Concat([]string{wire.LatestRevision}, wire.HandshakeRevisions))
		m.fail(r, errorObject(wire.CodeUnsupportedVersion, "this protocol version is not supported",
			member("data", wire.Object(member("supported", supported), member("requested", version.Raw())))))
	case r.Method == wire.MethodPing:
		m.result(r)
	case r.Method == wire.MethodDiscover && !r.modern:
		m.fail(r, errorObject(wire.CodeMethodNotFound, "server/discover needs a protocol version in its _meta"))
	case r.Method != wire.MethodCallTool && len(m.waits.open)+len(m.listeners) > maxHeld:
		m.refuse(r, &m.out.own, wire.OverLimit, "too many lists and subscriptions are open; end some first", false)
	default:
		m.meet(r)
		m.route(r)
	}
}

// bounce has the built-in server's relay refuse a request, which it does at once.
func (m *Mux) bounce(r *request) {
	c := &call{port: m.own, message: r.Message}
	if c.attach(r); m.own.full() || m.own.state == closed {
		c.refuse(wire.Invalid, "the message was refused because it cannot be read")
	} else {
		c.transmit(nil)
	}
}

func (m *Mux) route(r *request) {
	if m.resume(r) {
		return
	}
	switch r.Method {
	case wire.MethodInitialize, wire.MethodDiscover:
		m.greet(r)
	case wire.MethodCallTool:
		m.routeByName(r, tools, r.Params.Get("name"))
	case wire.MethodGetPrompt:
		m.routeByName(r, prompts, r.Params.Get("name"))
	case wire.MethodReadResource:
		m.routeByURI(r, r.Params.Get("uri"))
	case wire.MethodComplete:
		if ref := r.Params.Get("ref"); ref.Get("type").Text() == "ref/resource" {
			m.routeByURI(r, ref.Get("uri"))
		} else {
			m.routeByName(r, prompts, ref.Get("name"))
		}
	case wire.MethodGetTask, wire.MethodUpdateTask, wire.MethodCancelTask, wire.MethodTaskResult:
		m.routeByTask(r)
	case wire.MethodSubscribe:
		m.subscribe(r)
	case wire.MethodUnsubscribe:
		m.standing().drop(topic{uriFilter, r.Params.Get("uri").Text()})
		m.result(r)
	case wire.MethodListen:
		m.listen(r)
	case wire.MethodSetLogLevel:
		m.setLevel(r)
	default:
		if k := slices.IndexFunc(kinds[:], func(k kindInfo) bool { return k.method == r.Method }); k >= 0 {
			m.list(r, kind(k))
		} else {
			m.own.admit(&call{port: m.own, req: r, message: r.Message})
		}
	}
}

func (m *Mux) routeByName(r *request, k kind, name wire.Value) {
	if p, rest := m.split(name.Text()); p != nil {
		p.admit(&call{port: p, req: r, message: r.Message, key: "name", target: rest, list: &p.lists[k]})
		return
	}
	var servers []*Port
	if k == tools && m.own.lists[tools].byName[name.Text()] == nil {
		servers = m.widgetServers(name.Text())
	}
	switch len(servers) {
	case 0:
		m.own.admit(&call{port: m.own, req: r, message: r.Message, target: name.Text()})
	case 1:
		p := servers[0]
		p.admit(&call{port: p, req: r, message: r.Message, key: "name", target: strings.TrimPrefix(p.shownName(name.Text()), p.prefix), list: &p.lists[k]})
	default:
		m.refuse(r, &m.out.own, wire.Invalid, fmt.Sprintf("the servers %s and %s both have widgets and a tool of this name, and the call does not say which it is for; "+
			"give one of them its own entry in the client", servers[0].label(), servers[1].label()), false)
	}
}

func (m *Mux) routeByURI(r *request, uri wire.Value) {
	m.whenOwned([]string{uri.Text()}, func() {
		switch p, own := m.locate(uri.Text()); {
		case r.closed:
		case p == nil:
			m.fail(r, noSuchResource(r, uri))
		default:
			p.admit(&call{port: p, req: r, message: r.Message, key: "uri", target: own})
		}
	})
}

func (m *Mux) routeByTask(r *request) {
	if p, id := m.split(r.Params.Get("taskId").Text()); p != nil && p.modern == r.modern {
		p.admit(&call{port: p, req: r, message: r.Message, key: "taskId", target: id})
	} else {
		m.fail(r, errorObject(wire.CodeInvalidParams, "no server has a task with this id"))
	}
}

// clientNotification also takes the faulty messages that nobody waits for.
func (m *Mux) clientNotification(n *wire.Message) {
	pass := func(p *Port, changes ...wire.Member) {
		if !p.full() {
			p.queue(n.Stats.Bytes, func() *wire.Message { return rewritten(n, wire.ID{}, changes) })
		}
	}
	switch {
	case n.Fault != nil || n.Ambiguity(n.Method) != nil:
		pass(m.own)
	case n.Method == wire.MethodInitialized: // each server gets its own
	case n.Method == wire.MethodCancelled:
		m.cancelRequest(n.Params)
	case n.Method == wire.MethodProgress:
		if q := m.questions[n.Params.Get("progressToken").ID().Key()]; q != nil && q.token.Valid() {
			pass(q.port, member("progressToken", q.token.JSON()))
		}
	case n.Method == wire.MethodRootsChanged:
		for _, p := range m.ports {
			if p.state == ready && !p.modern {
				pass(p)
			}
		}
	default:
		pass(m.own)
	}
}
