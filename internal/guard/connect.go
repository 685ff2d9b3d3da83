package guard

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file applies mcphost.connect to the connections of a sandboxed server.

// sessionPoll is how soon open connections are judged by labels that another server has added.
const sessionPoll = time.Second

// A Connection is one that the sandbox's grants allow, or leave to a person.
type Connection struct {
	Host     string
	Port     uint16
	Starting bool // the server has not answered yet
	// Ask is set if a person must approve it, whatever the policies say.
	Ask bool
	// Opens is unset for a look-up, and for a connection that is open already. Neither adds labels or warnings.
	Opens bool
}

func (c Connection) target() string { return net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) }

// Connect judges a connection. If it returns wait, the connection may carry data only once
// that has returned nil. Connect may be called concurrently, and never waits for a person.
func (g *Guard) Connect(ctx context.Context, c Connection) (wait func(context.Context) *wire.Refusal, _ *wire.Refusal) {
	f := g.newFindings(&Exchange{From: wire.FromServer}, nil)
	f.policies = g.rules.policies.Load()
	defer f.unlockHistory()
	refusal := f.judgeConnection(ctx, c)
	if c.Opens {
		f.tellObservers(ctx, "connect", refusal)
	}
	if refusal != nil {
		return nil, refusal
	}
	if f.policies.Reads(opa.Connect, "session") {
		g.rejudgeLater()
	}
	if c.Ask && g.rules.server.Sandbox.Mode == config.SandboxOn {
		f.asked = f.asked.And(g.approvalRequired("the sandbox has no grant for this host"))
	}
	if f.asked == nil || g.isApproved(c.target(), f.asked.Reasons) {
		return nil, f.labelConnection()
	}
	return func(ctx context.Context) *wire.Refusal {
		if refusal := g.awaitApproval(ctx, c, f.asked); refusal != nil {
			return refusal
		}
		return f.labelConnection()
	}, nil
}

// judgeConnection is decide for a subject that the server can repeat at will, so that each
// notice is given once.
func (f *Findings) judgeConnection(ctx context.Context, c Connection) *wire.Refusal {
	if !f.policies.Has(opa.Connect) {
		return nil
	}
	g, flights := f.guard, f.guard.sandbox.inFlight()
	q := query{point: opa.Connect, subject: "the connection to " + Shorten(c.target(), maxTarget), input: opa.Input{
		"host":     wire.Quote(c.Host),
		"port":     strconv.AppendUint(nil, uint64(c.Port), 10),
		"starting": strconv.AppendBool(nil, c.Starting),
	}}
	if f.policies.Reads(opa.Connect, "calls") {
		q.input["calls"] = callsInput(flights)
	}
	if refusal := f.addSharedInput(q); refusal != nil {
		return refusal
	}
	server := &f.rules.server
	managed, unmanaged := f.policies.Layers()
	refusal, ask := f.evaluateConnection(ctx, unmanaged, q, c.Opens)
	if server.DryRun || server.Sandbox.Mode != config.SandboxOn {
		if would := refusal.And(ask); would != nil && c.Opens {
			g.noteUnenforced(q.subject, would, flights)
		}
		refusal, ask = nil, nil
	}
	f.asked = ask
	if managed == nil {
		return refusal
	}
	managedRefusal, managedAsk := f.evaluateConnection(ctx, managed, f.rules.asManaged(q), c.Opens)
	f.asked = managedAsk.And(ask)
	return managedRefusal.And(refusal)
}

// evaluateConnection returns the decision of one layer of policies.
func (f *Findings) evaluateConnection(ctx context.Context, policies *opa.Set, q query, opens bool) (refusal, ask *wire.Refusal) {
	decision, err := policies.Decide(ctx, q.point, q.input)
	if opens {
		f.explain(ctx, policies, q)
		f.guard.warnOfConnection(q.subject, decision.Warnings)
		f.labels = append(f.labels, decision.Labels...)
	}
	return f.objections(q, decision, err)
}

func callsInput(flights []flight) []byte {
	calls := make([][]byte, len(flights))
	for i, f := range flights {
		calls[i] = wire.Object(wire.Member{Name: "tool", JSON: f.tool}, wire.Member{Name: "arguments", JSON: f.arguments})
	}
	return wire.Array(calls)
}

func (g *Guard) warnOfConnection(subject string, warnings []string) {
	for _, warning := range warnings {
		if g.isNews("warn " + subject + " " + warning) {
			g.rules.log.Info("warning on "+subject, "warning", warning)
			g.audit(audit.Record{Event: audit.EventWarning, Reasons: []string{g.Mask(subject + ": " + warning)}})
		}
	}
}

// noteUnenforced logs what a dry run, or a sandbox that learns, lets pass.
func (g *Guard) noteUnenforced(subject string, refusal *wire.Refusal, flights []flight) {
	if !g.isNews("unenforced " + subject + " " + strings.Join(refusal.Reasons, " ")) {
		return
	}
	g.rules.log.Info("dry run: mcphost.connect would refuse "+subject, "refusal", refusal)
	reasons := g.maskAll(append([]string{subject}, refusal.Reasons...))
	g.auditSandbox(audit.Record{Verdict: audit.VerdictRefused, DryRun: true, Code: string(refusal.Code), Reasons: reasons, Sources: refusal.Sources}, flights)
}

func (f *Findings) labelConnection() *wire.Refusal {
	if f.guard.session.History.IsKept() { // another replica's commit is no conflict, since an open connection is judged again
		f.unlockHistory()
	}
	refusal := f.countAndLabel()
	f.unlockHistory()
	if len(f.labels) > 0 { // before this connection has brought what the others must not carry
		f.guard.RejudgeConnections()
	}
	return refusal
}

// RejudgeConnections closes those of a sandboxed server that the policies would now refuse.
// The caller must not hold the history's lock.
func (g *Guard) RejudgeConnections() {
	if g.sandbox == nil || !g.rules.policies.Load().Has(opa.Connect) {
		return
	}
	if run := g.sandbox.currentRun(); run != nil {
		run.Rejudge()
	}
}

// rejudgeLater covers the labels of other servers and processes. Each connection that it
// judges calls it again, so it repeats while one is open.
func (g *Guard) rejudgeLater() {
	s := g.sandbox
	if wasDue := s.rejudgeDue.Swap(true); !wasDue {
		time.AfterFunc(sessionPoll, func() {
			s.rejudgeDue.Store(false)
			g.RejudgeConnections()
		})
	}
}
