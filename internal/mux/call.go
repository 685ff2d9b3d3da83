package mux

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// A call is a request of the client that one server is to answer. Between the eras
// it spans several requests: the client's if it is suspended, or the mux's if it
// goes in rounds.
type call struct {
	port    *Port
	req     *request      // the one to answer; nil while it is suspended
	message *wire.Message // as the client first sent it
	modern  bool          // the client's era
	sender  *wire.Caller  // of its latest request, whose token it is judged by however long it waits

	key, target string   // the member that says what it is about, and the server's value for it
	list        *listing // where to look a hashed name up
	asTask      bool     // the tool runs only as a task, which the client cannot ask for
	task        []byte   // that task's id, once it is known

	number    uint64 // tells older calls from newer
	sent      bool
	over      bool
	sentAs    wire.ID
	token     wire.ID  // for progress, as the client knows it
	tokenSent wire.Key // and as the server does
	links     []wire.Value
	timer     *time.Timer

	rounds    int
	questions []*question // of the current round
	suspension
}

// attach makes r the request that c answers.
func (c *call) attach(r *request) {
	m := c.port.mux
	c.req, c.modern, c.token = r, r.modern, r.meta.Get("progressToken").ID()
	c.sender = r.sender
	if key, ok := m.lasting[c.token.Key()]; ok { // the token has a new use
		delete(m.progress, key)
		delete(m.lasting, c.token.Key())
	}
	r.cancelled = c.cancel
}

// resolve finds the server's name for what c is about. It reports false if that
// takes a list which is still being read.
func (c *call) resolve() bool {
	if c.list == nil {
		return true
	}
	e := c.list.byName[c.port.prefix+c.target]
	if e == nil {
		return !isHashed(c.target) || c.list.tried || !c.list.fetching
	}
	c.target, c.asTask, c.list = e.name, e.needsTask && c.modern && !c.port.modern, nil
	return true
}

func (c *call) start() {
	p := c.port
	stop(c.timer)
	c.number = p.mux.lastID
	p.calls[c] = struct{}{}
	if !p.offerRoots(c) {
		c.send()
	}
}

// send sends the client's request in the server's terms, with more members if given.
func (c *call) send(more ...wire.Member) {
	p, params := c.port, c.message.Params
	changes, meta := slices.Clip(more), p.ownTask(params)
	switch target := member(c.key, wire.Quote(c.target)); {
	case c.key == "":
	case c.message.Method == wire.MethodComplete:
		changes = append(changes, member("ref", params.Get("ref").With(target)))
	default:
		changes = append(changes, target)
	}
	switch {
	case p.modern && !c.modern:
		meta = append(meta, p.mux.client.meta()...)
		if p.mux.level != "" {
			meta = append(meta, member(metaLogLevel, wire.Quote(p.mux.level)))
		}
		if params.Get("task").Exists() {
			changes = append(changes, without("task")...)
		}
	case !p.modern && params.Get("_meta").Get(wire.MetaVersion).Exists():
		meta = append(meta, without(wire.MetaVersion, wire.MetaCapabilities, wire.MetaClient, metaLogLevel)...)
		p.raiseLevel(params.Get("_meta").Get(metaLogLevel).Text())
	}
	if c.asTask {
		changes = append(changes, member("task", emptyObject))
	}
	if c.token.Valid() {
		token := p.mux.newID()
		delete(p.mux.progress, c.tokenSent)
		c.tokenSent, p.mux.progress[token.Key()] = token.Key(), c
		meta = append(meta, member("progressToken", token.JSON()))
	}
	if !params.IsSet() || params.IsObject() || params.IsEmptyArray() {
		changes = append(changes, metaWith(params, meta...)...)
	}
	c.transmit(changes)
}

func (c *call) transmit(changes []wire.Member) {
	p, message := c.port, c.message
	if p.inputEnded {
		c.refuse(wire.Unavailable, "the session ended before the server answered")
		return
	}
	id := p.open(c.exchange())
	c.sent, c.sentAs, p.calls[c] = true, id, struct{}{}
	p.queueFrom(c.sender, message.Stats.Bytes, func() wire.Packet { return within(p.server.Bounds, rewritten(message, id, changes)) })
	if p.mux.clientDone {
		p.mux.stir()
	}
}

func (c *call) exchange() *exchange {
	var links []wire.Value
	return &exchange{
		study: func(response *wire.Message) { links = linksIn(response.Result) },
		answered: func(response *wire.Message) {
			c.links = links
			c.answered(response)
		},
	}
}

// finish reports whether c was still going on, and takes it out of every table.
func (c *call) finish() bool {
	if c.over {
		return false
	}
	p, m := c.port, c.port.mux
	c.over = true
	stop(c.timer)
	delete(p.calls, c)
	delete(m.progress, c.tokenSent)
	delete(m.suspended, c.state)
	for _, q := range c.questions {
		p.withdraw(q, "mcphost: the call has ended")
	}
	if !c.sent {
		p.unwait(c)
		m.stir()
	}
	p.dropPushesOf(c)
	return true
}

func (c *call) refuse(code wire.RefusalCode, reason string) {
	from := &c.port.mux.out.own // so that a client which does not read is paused
	if c.sent {
		from = &c.port.out
	}
	if c.finish() && c.req != nil {
		c.port.mux.refuse(c.req, from, code, reason, c.sent)
	}
}

func (c *call) cancel(reason string) {
	if c.over {
		return
	}
	c.port.cancel(c.sentAs, cmp.Or(reason, "cancelled by the client"))
	if c.task != nil && c.held == nil {
		c.port.tell(wire.MethodCancelTask, member("taskId", c.task))
	}
	c.finish()
	c.port.release() // it may have held others up
}
