package guard

import (
	"context"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file puts one message through the policy steps again, with a candidate's policies.

// A sample is a message, or a launch, with all that the enforced policies saw and said of it.
// Nothing that it points to changes, but for the live guard and exchange.
type sample struct {
	candidate *Candidate
	live      *Guard
	time      time.Time
	bytes     int

	policies  *opa.Set // those that were enforced
	verdict   recording.Verdict
	sources   []string
	forwarded bool

	key             *Exchange // only to be compared
	exchange        Exchange  // without its call
	arrived, judged *wire.Message
	rewritten       bool
	facts           facts
	client          *[]byte
	environment     *[]string // of a launch, if it is the caller's own
	launch          *launch   // nil for a message

	// Of a call or its response.
	number    int
	label     string
	tool      *catalog.Tool
	arguments []byte
}

func (m *sample) isResponse() bool { return m.launch == nil && m.judged.Kind == wire.Response }

func (m *sample) isCall() bool { return m.number != 0 && !m.isResponse() }

// offerToShadows queues the findings for each candidate. l is nil unless they are of a launch.
func (f *Findings) offerToShadows(ctx context.Context, forwarded bool, l *launch) {
	if f.rules.candidates == nil || ctx.Err() != nil {
		return
	}
	x := f.exchange
	m := sample{
		live: f.guard, time: time.Now(), policies: f.policies, verdict: *f.recorded, sources: slices.Clip(f.recordedSources), forwarded: forwarded,
		key: x, exchange: Exchange{From: x.From, Method: x.Method, caller: f.caller(), request: x.request},
		arrived: f.arrived, judged: f.judged, rewritten: f.rewritten, facts: f.facts, client: f.guard.clientInput.Load(),
	}
	if l != nil {
		m.launch = &launch{executable: l.executable, digest: l.digest}
		m.environment = f.guard.environment.Load()
		m.verdict.Tidy()
	} else {
		m.bytes = f.judged.Stats.Bytes
	}
	if c := x.call; c != nil {
		m.number, m.label, m.tool, m.arguments = c.number, c.label, c.tool, c.arguments
		m.bytes += len(c.arguments)
	}
	for _, c := range f.rules.candidates {
		m.candidate = c
		c.shadow.offer(new(m))
	}
}

// A twin stands beside a live guard, and has what one candidate remembers of its session. Only
// that candidate's Shadow uses it.
type twin struct {
	guard   *Guard
	calls   wire.Recent[int, *twinCall]
	refused wire.Recent[*Exchange, struct{}] // requests that were forwarded, and would not have been
}

type twinCall struct {
	*history.Call
	waiting bool // for approval, after which it comes again
}

// twinFor returns the twin of a sample's guard.
func (c *Candidate) twinFor(live *Guard) *twin {
	place := &live.twins[0]
	if c.shadow.managed {
		place = &live.twins[1]
	}
	if *place == nil {
		t := &twin{guard: c.rules.newGuard(Session{Caller: live.session.Caller, History: c.shadow.historyFor(live.session.History)})}
		t.calls.Capacity, t.refused.Capacity = 4096, 256
		*place = t
	}
	return *place
}

// A fate is what a twin has made of a sample.
type fate int

const (
	compared fate = iota
	moot          // it would never have come, or has been compared before
	unjudged
)

// judge returns findings if their verdict is to be compared with the sample's.
func (t *twin) judge(ctx context.Context, m *sample, policies *opa.Set) (*Findings, fate) {
	x, again := &m.exchange, false
	if _, refused := t.refused.Get(m.key); refused && m.isResponse() {
		t.refused.Delete(m.key)
		return nil, moot
	}
	if m.number != 0 {
		known, _ := t.calls.Get(m.number)
		switch {
		case known == nil && m.isResponse(): // its call was dropped
			return nil, unjudged
		case known == nil:
			known = &twinCall{Call: &history.Call{Server: t.guard.rules.server.Name, Tool: m.tool.Name}}
			t.calls.Put(m.number, known)
		}
		asked := m.isCall() && m.verdict.Action == recording.Ask
		again, known.waiting = known.waiting && asked, asked && !m.forwarded
		x.call = &call{guard: t.guard, attempts: attempts{Call: known.Call, number: m.number}, tool: m.definition(), arguments: m.arguments}
	}
	t.guard.clientInput.Store(m.client)
	f := t.guard.newFindings(x, m.judged)
	f.policies, f.arrived, f.rewritten, f.facts = policies, m.arrived, m.rewritten, m.facts
	f.recorded = &recording.Verdict{Action: recording.Allow}
	defer f.unlockHistory()

	f.refusal = f.applyPoliciesOnly(ctx, m)
	if f.refusal != nil && f.recorded.Action == recording.Allow && f.refusal.Limit == "" { // no policy has spoken
		return nil, unjudged
	}
	// It is taken that a person approves each call that ran, and that what was no policy would still stop one.
	stopped := !m.forwarded && (f.asked != nil || m.verdict.Action == recording.Allow)
	if stopped && f.refusal == nil {
		f.refusal = wire.Refuse(wire.ApprovalRequired, "it did not run")
	}
	if failure := f.commitHistory(ctx); failure != nil {
		return nil, unjudged
	}
	if f.refusal != nil && m.forwarded && m.launch == nil && m.judged.Kind == wire.Request {
		t.refused.Put(m.key, struct{}{})
	}
	if again {
		return nil, moot
	}
	return f, compared
}

// definition returns a call's tool as well as it is known. The server is not asked for its list
// on a candidate's behalf, since the call would wait for that.
func (m *sample) definition() *catalog.Tool {
	if m.tool.Definition.Exists() || m.policies.Has(opa.Call) || m.policies.Has(opa.Tool) || m.policies.Has(opa.Result) {
		return m.tool
	}
	if seen := m.live.clientsTool(m.tool.Name); seen != nil {
		return seen
	}
	return m.tool
}

// applyPoliciesOnly runs those of the steps that evaluate policies.
func (f *Findings) applyPoliciesOnly(ctx context.Context, m *sample) *wire.Refusal {
	if m.launch != nil {
		f.guard.environment.Store(m.environment)
		refusal, err := (&launch{Findings: f, executable: m.launch.executable, digest: m.launch.digest}).applyPolicies(ctx)
		if err != nil {
			return wire.RefuseInvalid(err)
		}
		return refusal
	}
	steps := []func(context.Context) *wire.Refusal{f.applyClientPolicies, f.maskArguments}
	if f.from == wire.FromServer {
		judgeList := func(ctx context.Context) *wire.Refusal { return f.judgeList(ctx, m.live) }
		steps = []func(context.Context) *wire.Refusal{f.applyServerPolicies, judgeList, f.applyResultPolicies}
	}
	for _, step := range steps {
		if refusal := step(ctx); refusal != nil {
			return refusal
		}
	}
	return nil
}

// judgeList is hideTools without the hiding.
func (f *Findings) judgeList(ctx context.Context, live *Guard) *wire.Refusal {
	if !f.listsTools() || !f.policies.Has(opa.Tool) {
		return nil
	}
	for definition := range f.message.Result.Get("tools").Elements() {
		seen := live.clientsTool(definition.Get("name").Text())
		refusal := f.judgeListed(ctx, catalog.Listed(definition, seen != nil && seen.Changed))
		if refusal != nil && refusal.Limit != "" {
			return refusal
		}
	}
	return nil
}
