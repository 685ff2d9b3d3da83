package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file turns one evaluation into findings, and commits them to the history.

// A query is one evaluation of one Rego package.
type query struct {
	point   opa.Point
	subject string // names what is being decided on, for the log
	input   opa.Input
	call    *call // that it is about, if any
}

func (q query) packageName() string { return "mcphost." + string(q.point) }

// decide evaluates a query, adding the input that all packages share.
func (f *Findings) decide(ctx context.Context, q query) *wire.Refusal {
	if refusal := f.addSharedInput(q); refusal != nil {
		return refusal
	}
	f.redactions, f.userRedacts = nil, false
	managed, unmanaged := f.policies.Layers()
	if managed == nil {
		return f.evaluate(ctx, unmanaged, q, false)
	}
	refusal := f.evaluate(ctx, managed, f.rules.asManaged(q), true)
	return refusal.And(f.evaluate(ctx, unmanaged, q, false))
}

// evaluate adds one layer's decision to the findings.
func (f *Findings) evaluate(ctx context.Context, policies *opa.Set, q query, managed bool) *wire.Refusal {
	decision, err := policies.Decide(ctx, q.point, q.input)
	f.explain(ctx, policies, q)
	for _, warning := range decision.Warnings {
		if isNew := f.isNew(q.subject + warning); !isNew {
			continue
		}
		f.rules.log.Info("warning on "+q.subject, "warning", warning)
		f.audit(audit.Record{Event: audit.EventWarning, Reasons: []string{q.subject + ": " + f.guard.maskForClient(warning)}})
	}
	f.userRedacts = !managed && len(decision.Redactions) > 0
	for _, redaction := range decision.Redactions {
		if redaction.With != nil && q.point == opa.Result { // or the model could save it over the real value
			redaction.With = new(f.guard.redactor.Marked(*redaction.With))
		}
		f.redactions = append(f.redactions, redact.Rule(redaction))
	}

	refusal, ask := f.objections(q, decision, err)
	f.recordDecision(refusal, ask, decision.Labels, decision.Warnings)
	if !managed {
		ask = f.enforce(q.packageName(), q.subject, ask)
		refusal = f.enforce(q.packageName(), q.subject, refusal)
	}
	f.asked = f.asked.And(ask)
	if refusal == nil {
		f.labels = append(f.labels, decision.Labels...)
	}
	return refusal
}

// objections returns why an evaluation refuses, or else why it asks for approval.
func (f *Findings) objections(q query, decision opa.Decision, err error) (refusal, ask *wire.Refusal) {
	switch {
	case err != nil:
		refusal = f.rules.policyFailure(q, err)
	case len(decision.Reasons) == 0 && len(decision.Asks) > 0:
		ask = f.guard.approvalRequired(decision.Asks...)
		ask.Sources = decision.Sources
	case !decision.Allowed:
		refusal = f.guard.denial(decision.Reasons...)
		refusal.Sources = decision.Sources
	}
	return refusal, ask
}

func (f *Findings) addSharedInput(q query) *wire.Refusal {
	q.input["server"] = f.rules.serverInput
	if f.policies.Reads(q.point, "caller") {
		q.input["caller"] = f.guard.callerInput(f.caller())
	}
	if q.point == opa.Launch {
		return nil
	}
	q.input["client"] = *f.guard.clientInput.Load()
	if q.point != opa.Tool && f.policies.Reads(q.point, "facts") {
		q.input["facts"] = f.facts.input()
	}
	if q.point == opa.Tool || !f.policies.Reads(q.point, "session") {
		return nil
	}
	view := sessionView(f.policies, q.point)
	if q.call != nil {
		view.Current, view.Before = q.call.Call, f.from == wire.FromClient
	}
	h := f.lockHistory()
	if err := h.Take(f.policies.Reads(q.point, "session", "labels")); err != nil {
		return f.historyFailure(err)
	}
	q.input["session"] = h.Input(view)
	return nil
}

// sessionView leaves out what no rule at p reads.
func sessionView(policies *opa.Set, p opa.Point) history.View {
	return history.View{Calls: policies.Reads(p, "session", "calls"), Recent: policies.Reads(p, "session", "recent"), MaxAge: policies.Horizon(p)}
}

// decideContent is decide for the packages that see secrets and can redact. The
// named members of holder are what they decide on.
func (f *Findings) decideContent(ctx context.Context, q query, holder wire.Part, members ...string) *wire.Refusal {
	if f.policies.Reads(q.point, "secrets") {
		found, err := f.guard.redactor.ReportChanged(ctx, f.asSent(holder), holder, members...)
		if err != nil {
			return f.rules.unscanned(err)
		}
		q.input["secrets"] = found
	}
	refusal := f.decide(ctx, q)
	f.recordRedactions(holder, q.point == opa.Call)
	if refusal != nil {
		return refusal
	}
	if err := redact.CheckRules(holder, f.redactions); err != nil {
		refusal := f.rules.policyFailure(q, err)
		f.recordDecision(refusal, nil, nil, nil)
		if !f.rules.onlyDryRun() { // the rule may be a managed one
			return refusal
		}
		return f.enforce(q.packageName(), q.subject, refusal)
	}
	return nil
}

// asSent returns one of the server's outputs as it was before the plugins, which may
// have been given markers for its secrets.
func (f *Findings) asSent(output wire.Part) wire.Part {
	if !f.rewritten || f.from != wire.FromServer {
		return output
	}
	for _, sent := range f.arrived.Outputs(f.exchange.Method) {
		if sent.Get("taskId").Text() == output.Get("taskId").Text() {
			return sent
		}
	}
	return output
}

func (f *Findings) explain(ctx context.Context, policies *opa.Set, q query) {
	if !f.rules.options.Explain || f.listedTool != nil {
		return
	}
	for _, finding := range policies.Explain(ctx, q.point, q.input) {
		finding.Text = f.guard.maskForClient(finding.Text)
		f.explanations = append(f.explanations, Explanation{f.rules.server.Name, q.packageName(), f.guard.maskForClient(q.subject), finding})
	}
}

// denial refuses for reasons that a policy or plugin has given, and that may
// quote the message.
func (g *Guard) denial(reasons ...string) *wire.Refusal {
	refusal := &wire.Refusal{Code: wire.Denied}
	for _, reason := range reasons {
		refusal.Reasons = append(refusal.Reasons, g.maskForClient(reason))
	}
	return refusal
}

// enforce returns the refusal of a policy or plugin, unless this is a dry run.
func (f *Findings) enforce(judge, subject string, refusal *wire.Refusal) *wire.Refusal {
	r := f.rules
	if refusal == nil || !r.server.DryRun {
		return refusal
	}
	if isNew := f.isNew(judge + subject + refusal.Summary()); !isNew {
		return nil
	}
	r.log.Info("dry run: "+judge+" would refuse "+subject, "refusal", refusal)
	f.audit(audit.Record{
		Event: audit.EventRefusal, DryRun: true, Code: string(refusal.Code), Reasons: append([]string{subject}, refusal.Reasons...), Sources: refusal.Sources,
	})
	return nil
}

// An advisory error has words of mcphost's own for the peer.
type advisory interface {
	error
	Advice() string
}

// policyFailure logs err and keeps it from the peer, as it may quote the message.
func (r *Rules) policyFailure(q query, err error) *wire.Refusal {
	if errors.Is(err, context.Canceled) {
		return wire.SessionEnded()
	}
	r.log.Warn(fmt.Sprintf("%s failed on %s", q.packageName(), q.subject), "error", err)
	if advisory, ok := errors.AsType[advisory](err); ok {
		return wire.Refuse(wire.PolicyError, "%s", advisory.Advice())
	}
	if errors.Is(err, context.DeadlineExceeded) {
		refusal := r.server.Limits.Refusal(limits.PolicyTimeout, "a policy in "+q.packageName()+" took longer than")
		refusal.Code = wire.PolicyError
		return refusal
	}
	return wire.Refuse(wire.PolicyError, "a policy in %s could not be evaluated; mcphost's log says why", q.packageName())
}

func (f *Findings) lockHistory() *history.History {
	h := f.guard.session.History
	if !f.historyLocked {
		h.Lock()
		f.historyLocked = true
	}
	return h
}

func (f *Findings) unlockHistory() {
	if f.historyLocked {
		f.historyLocked = false
		f.guard.session.History.Unlock()
	}
}

// commitHistory counts a call and adds the labels, if the message passes. It holds the
// history's lock until the recording is written, so that a replay sees the same order.
// Masking comes later, since a long scan must not hold that lock.
func (f *Findings) commitHistory(ctx context.Context) *wire.Refusal {
	defer f.unlockHistory()
	var failure *wire.Refusal
	if f.refusal == nil {
		failure = f.countAndLabel()
	}
	if f.recorded == nil || f.conflicted {
		return failure
	}
	f.recorded.Tidy()
	forwarded := f.refusal == nil && failure == nil
	if failure == nil {
		f.offerToShadows(ctx, forwarded, nil)
	}
	if f.guard.record == nil {
		return failure
	}
	return failure.And(f.guard.record(ctx, f, forwarded))
}

func (f *Findings) countAndLabel() *wire.Refusal {
	c := f.call()
	if c == nil && len(f.labels) == 0 {
		return nil
	}
	var counted *history.Call
	if c != nil {
		counted = c.Call
	}
	if err := f.lockHistory().Commit(f.labels, counted, f.guard.Mask); err != nil {
		return f.historyFailure(err)
	}
	return nil
}

func (r *Rules) labelFailure(err error) *wire.Refusal {
	r.warnOnce("the session's shared labels cannot be used", err)
	return wire.Refuse(wire.StorageError, "the session's shared labels cannot be read or written; mcphost's log says why")
}
