package guard

import (
	"context"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// Everything in this file writes to the audit log, and so may wait for the disk.

// mustAudit writes a record, and refuses if the user's own audit file cannot take it.
func (r *Rules) mustAudit(record audit.Record) *wire.Refusal {
	if r.audit == nil {
		return nil
	}
	if record.Event != audit.EventResult && record.Rules.Digest == "" {
		record.Rules = r.inForce(r.Policies())
	}
	if !r.server.Redact { // so what the client was told is not masked, and the log may leave the machine
		record.Tool, record.Method = r.storeMask.Text(record.Tool), r.storeMask.Text(record.Method)
		record.Reasons = slices.Clone(record.Reasons)
		for i, reason := range record.Reasons {
			record.Reasons[i] = r.storeMask.Text(reason)
		}
	}
	err := r.audit.Write(record)
	if err == nil {
		return nil
	}
	if r.firstNotice("audit") {
		r.log.Error(err.Error())
	}
	return wire.Refuse(wire.StorageError, "the audit log cannot be written, and nothing runs without it; mcphost's log says why")
}

// AuditPath returns the audit log's absolute path, "off", or "" for the state folder.
func (r *Rules) AuditPath() string { return r.auditPath }

// Audit writes a record of something that cannot be held back.
func (r *Rules) Audit(record audit.Record) { _ = r.mustAudit(record) }

func (g *Guard) audit(record audit.Record) { g.rules.Audit(g.inSession(record)) }

// audit writes a record as a step of the call that the message belongs to, if any.
func (f *Findings) audit(record audit.Record) {
	if c := f.exchange.call; c != nil {
		record.Call, record.Tool = c.number, c.label
	}
	f.guard.audit(record)
}

func (c *call) auditRecord(event, verdict string) audit.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := audit.Record{
		Event: event, Verdict: verdict, Call: c.number, Tool: c.label, Arguments: c.noted.digest,
		ApprovalID: c.approved.ID, Redactions: c.redactions, ChangedBy: c.changedBy, Duration: time.Since(c.started),
	}
	nameApprover(&record, c.approved.Approver)
	if event != audit.EventResult {
		record.Targets, record.FullArguments = c.noted.targets, c.noted.full
		if c.judgedBy != nil {
			record.Rules = c.guard.rules.inForce(c.judgedBy)
		}
	}
	return c.guard.inSession(record)
}

func (c *call) noteRedactions(counts map[string]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redactions = counts
}

// auditCall records a call before the server can see it.
func (f *Findings) auditCall(ctx context.Context) *wire.Refusal {
	c := f.call()
	if c == nil {
		return nil
	}
	f.noteArguments(ctx, c, nil)
	record := c.auditRecord(audit.EventCall, audit.VerdictForwarded)
	if c.lifted != nil {
		record.Reasons, record.Sources = c.lifted.Reasons, c.lifted.Sources
	}
	return f.rules.mustAudit(record)
}

// auditResult records that the answer to a call is being delivered.
func (f *Findings) auditResult(context.Context) *wire.Refusal {
	c := f.exchange.call
	if c == nil {
		return nil
	}
	verdict := audit.VerdictDelivered
	if f.message.Error.Exists() || f.message.Result.Get("isError").Bool(false) {
		verdict = audit.VerdictError
	}
	f.rules.Audit(c.auditRecord(audit.EventResult, verdict))
	return nil
}

// End records that an exchange has ended in a refusal, whether the guard's or another.
func (g *Guard) End(x *Exchange, outcome wire.Outcome, why *wire.Refusal) {
	g.noteEnd(x)
	var record audit.Record
	switch {
	case x.call != nil && outcome == wire.NotRun:
		record = x.call.auditRecord(audit.EventCall, audit.VerdictRefused)
	case x.call != nil:
		record = x.call.auditRecord(audit.EventResult, audit.VerdictRefused)
	case x.From == wire.FromClient && x.Method == wire.MethodCallTool: // too broken to name its tool
		record = audit.Record{Event: audit.EventCall, Verdict: audit.VerdictRefused}
	default:
		record = audit.Record{Event: audit.EventRefusal, From: string(x.From), Method: g.maskForClient(x.Method)}
		if why.Limit != "" {
			record.Event = audit.EventLimit
		}
	}
	record.Code, record.Limit, record.Outcome = string(why.Code), why.Limit, string(outcome)
	record.Reasons, record.Sources = why.Reasons, why.Sources
	if why.ApprovalID != "" {
		record.ApprovalID = why.ApprovalID
	}
	g.audit(record)
}

// Withdrawn records that the client has cancelled a request before the server saw it.
func (g *Guard) Withdrawn(x *Exchange) { g.auditEnd(x, audit.EventCall, audit.VerdictWithdrawn) }

// Cancelled records that a request was cancelled while its answer was awaited.
func (g *Guard) Cancelled(x *Exchange) { g.auditEnd(x, audit.EventResult, audit.VerdictCancelled) }

func (g *Guard) auditEnd(x *Exchange, event, verdict string) {
	g.noteEnd(x)
	if x.call != nil {
		g.rules.Audit(x.call.auditRecord(event, verdict))
	}
}

// PassedLimit records that output of the server was discarded.
func (g *Guard) PassedLimit(limit limits.Limit, reasons ...string) {
	g.audit(audit.Record{Event: audit.EventLimit, Limit: limit.String(), Reasons: reasons})
}

// Exited records the end of a run of the server.
func (g *Guard) Exited(status int, after time.Duration) {
	if !g.rules.options.Own {
		g.audit(audit.Record{Event: audit.EventExit, Status: &status, Duration: after})
	}
}
