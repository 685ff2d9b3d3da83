package guard

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Player puts the recorded messages of one server through a guard that stores
// nothing. They were recorded after the plugins, so the steps before are left out.
type Player struct {
	guard    *Guard
	caller   *wire.Caller      // as last recorded; nil for the local user
	facts    facts             // as recorded with the latest message
	verdict  recording.Verdict // on the latest message; empty if it was not judged
	tools    wire.Recent[string, *catalog.Tool]
	calls    wire.Recent[int, *playedCall]
	requests wire.Recent[wire.Key, *Exchange] // of the client, until they are answered
}

// A playedCall is what is kept of a call, in case it comes again.
type playedCall struct {
	attempts
	waiting    bool // the last entry for it was refused for want of approval, and may come again
	unanswered bool // it would now run, and so far it has not
}

// NewPlayer returns a Player that applies a server's policies and limits.
func NewPlayer(server config.Server, o Options, h *history.History, log *slog.Logger) *Player {
	server.Pins, server.Redact = "off", false
	rules := newRules(server, o, log)
	rules.storeMask.Recorded = true
	p := &Player{guard: rules.newGuard(Session{History: h, Status: status.NewReporter(state.Server{}, "", nil)})}
	p.guard.session.Latest = func() *wire.Caller { return p.caller }
	p.tools.Capacity, p.calls.Capacity, p.requests.Capacity = 10_000, 4096, 4096
	p.guard.record = func(_ context.Context, f *Findings, _ bool) *wire.Refusal {
		p.verdict = *f.recorded
		return nil
	}
	return p
}

// Play judges the message of an entry, and adds what would change to the comparison.
func (p *Player) Play(ctx context.Context, entry recording.Entry, m *wire.Message, comparison *recording.Comparison) {
	p.verdict, p.facts = recording.Verdict{}, entry.Facts
	p.caller = cmp.Or(entry.Caller, p.caller)
	switch {
	case entry.Event == recording.Tool:
		p.learnTool(entry, m)
	case m.Kind == wire.Response && wire.Side(entry.From) == wire.FromServer:
		p.playResponse(ctx, entry, m)
	case entry.Call != 0:
		p.playCall(ctx, entry, m, comparison)
	default:
		p.playMessage(ctx, entry, m)
	}
	if p.verdict.Action != "" {
		comparison.Messages++
		comparison.Add(entry, p.verdict)
	}
}

func (p *Player) commit(ctx context.Context, x *Exchange, m *wire.Message) Verdict {
	f := p.guard.newFindings(x, m)
	f.facts = p.facts
	f.refusal = f.checkArgumentNames(ctx)
	return p.guard.Commit(ctx, f)
}

func (p *Player) learnTool(entry recording.Entry, m *wire.Message) {
	p.tools.Put(entry.Tool, catalog.Unlisted(entry.Tool))
	for definition := range m.Result.Get("tools").Elements() {
		p.tools.Put(entry.Tool, catalog.Listed(definition, entry.Changed != nil))
	}
}

func (p *Player) playMessage(ctx context.Context, entry recording.Entry, m *wire.Message) {
	x := &Exchange{From: wire.Side(entry.From), Method: entry.Method}
	if m.Kind == wire.Response {
		x.From = x.From.Other()
	}
	isRequest := x.From == wire.FromClient && m.Kind == wire.Request
	if isRequest {
		p.guard.noteClientOf(m)
	} else if x.From == wire.FromClient && m.Method == wire.MethodCancelled {
		p.requests.Delete(m.Params.Get("requestId").ID().Key())
	}
	verdict := p.commit(ctx, x, m)
	if isRequest && verdict.Action == Pass && entry.Forwarded {
		p.requests.Put(m.ID.Key(), x)
	}
}

// playCall takes it that a person approves each call that ran.
func (p *Player) playCall(ctx context.Context, entry recording.Entry, m *wire.Message, comparison *recording.Comparison) {
	p.guard.noteClientOf(m)
	played, again := p.calls.Get(entry.Call)
	if !again {
		played = &playedCall{attempts: attempts{Call: &history.Call{Server: entry.Server, Tool: entry.Tool}, number: entry.Call}}
		p.calls.Put(entry.Call, played)
		comparison.Calls++
	}
	tool, known := p.tools.Get(entry.Tool)
	if !known {
		tool = catalog.Unlisted(entry.Tool)
	}
	c := &call{guard: p.guard, attempts: played.attempts, tool: tool}
	if !entry.Forwarded && entry.Verdict.Action == recording.Allow {
		c.asked = p.guard.approvalRequired("it did not run") // what stopped it was no policy, and still would
	}
	x := &Exchange{From: wire.FromClient, Method: m.Method, call: c}
	verdict := p.commit(ctx, x, m)
	if verdict.Action == Ask && entry.Forwarded {
		wanted := verdict.Question.wanted
		c.approve(approval.Record{Binding: wanted.Binding, Reasons: wanted.Reasons})
		verdict = p.commit(ctx, x, m)
	}
	if verdict.Action == Pass && entry.Forwarded {
		p.requests.Put(m.ID.Key(), x)
	}

	if played.unanswered {
		comparison.Unanswered--
	}
	played.unanswered = verdict.Action == Pass && !entry.Forwarded
	if played.unanswered {
		comparison.Unanswered++
	}
	if played.waiting && entry.Verdict.Action == recording.Ask { // judged again after its approval, and already compared
		p.verdict = recording.Verdict{}
	}
	played.waiting = entry.Verdict.Action == recording.Ask && !entry.Forwarded
}

// playResponse skips the answer to a request that would now be refused.
func (p *Player) playResponse(ctx context.Context, entry recording.Entry, m *wire.Message) {
	x, asked := p.requests.Get(m.ID.Key())
	if !asked {
		return
	}
	p.requests.Delete(m.ID.Key())
	if x.Method == wire.MethodListTools {
		changed := map[string]bool{}
		for _, name := range entry.Changed {
			changed[name] = true
		}
		p.guard.tools.client = new(Listing)
		p.guard.tools.client.tools.Add(m.Result.Get("tools"), changed)
	}
	p.commit(ctx, x, m)
}
