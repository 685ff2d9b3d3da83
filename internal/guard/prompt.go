package guard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file words a question as an elicitation for the client, and reads its answer.

const (
	// PromptName is the name of mcphost's prompt among inputRequests and open requests.
	PromptName = wire.Namespace + "approval"

	maxPromptArguments = 4000
	maxSuspended       = 1000

	promptForm = `{"type":"object","properties":{"decision":{"type":"string","title":"Decision",` +
		`"description":"once: only this call. session: this tool, for these reasons, with any arguments, until %s.",` +
		`"enum":["once","session","reject"]}},"required":["decision"]}`
)

var errStalePrompt = errors.New("its requestState has been used or has expired; make the call again without it")

// Prompt returns the params of the elicitation that asks about a call.
func (q *Question) Prompt() []byte {
	var text strings.Builder
	fmt.Fprintf(&text, "mcphost: allow this call?\n\nServer: %s\nTool: %s\n", oplog.Visible(q.guard.rules.server.Name), oplog.Visible(q.call.label))
	for _, reason := range q.asked.Reasons {
		fmt.Fprintf(&text, "Reason: %s\n", oplog.Visible(reason))
	}
	arguments := approval.Review(q.details, maxPromptArguments)
	fmt.Fprintf(&text, "Arguments:\n%s", arguments)
	if approval.IsCut(arguments) && q.id != "" {
		fmt.Fprintf(&text, "\nTo see more, run: mcphost approvals %s%s", q.id, q.guard.rules.at())
	}
	until := "you disconnect"
	if q.wanted.Caller != nil {
		until = "the gateway forgets it, even if you disconnect"
	}
	return wire.Object(wire.Member{Name: "message", JSON: wire.Quote(text.String())}, wire.Member{Name: "requestedSchema", JSON: fmt.Appendf(nil, promptForm, until)})
}

// Answer applies the result of the prompt, unless another answer came first.
func (q *Question) Answer(result wire.Value) Standing { return q.decide(decisionIn(result)) }

// LateAnswer returns a function that records the result of a prompt which was taken back.
// It holds on to nothing of the call's arguments.
func (q *Question) LateAnswer() func(result wire.Value) {
	record := q.auditLate()
	return func(result wire.Value) { record(decisionIn(result)) }
}

func (q *Question) auditLate() func(approval.Decision) {
	g, tool, id := q.guard, q.call.label, q.id
	return func(d approval.Decision) {
		if d != approval.Undecided {
			g.audit(audit.Record{Event: audit.EventAnswer, Verdict: audit.VerdictLate, Tool: tool, By: string(approval.ByClient), ApprovalID: id, Reasons: []string{approval.LateReason(d)}})
		}
	}
}

// decisionIn reads an elicitation's result. An accepted but empty form decides nothing.
func decisionIn(result wire.Value) approval.Decision {
	decision := approval.Decision(result.Get("content").Get("decision").Text())
	known := decision == approval.Once || decision == approval.Session || decision == approval.Reject
	if result.Get("action").Text() != "accept" || !known {
		return approval.Undecided
	}
	return decision
}

func (q *Question) decide(decision approval.Decision) Standing {
	const by = approval.ByClient
	switch standing := q.readAnswer(); {
	case standing != Waiting:
		q.auditLate()(decision)
		return standing
	case decision == approval.Undecided:
		q.audit(audit.VerdictDeclined, by)
		return Declined
	case q.id == "" && (decision == approval.Reject || q.objections(nil) == nil):
		return q.settle(approval.Record{Decision: decision, By: by, Reasons: q.asked.Reasons, Run: q.wanted.Run})
	}
	who := approval.Answerer{Way: by, Caller: q.wanted.Caller, Objections: q.objections(q.wanted.Caller)}
	approvals := q.guard.rules.approvals
	if err := approvals.Decide(q.id, decision, who); err != nil {
		q.logFailure(err)
		if _, err := approvals.Find(q.id); err != nil && !errors.Is(err, approval.ErrGone) && q.wanted.Caller != nil {
			return Unstored
		}
	}
	return q.readAnswer()
}

// A suspension is what mcphost keeps while a client of 2026-07-28 has its prompt. The
// client gets only a random name for it, which works once.
type suspension struct {
	expires time.Time
	// The server's own, if the call was itself a retry. They go back exactly.
	requestState, inputResponses wire.Value
}

// A promptReply is the answer that a retried call brings.
type promptReply struct {
	to       *Question
	decision approval.Decision
}

// Suspend returns the input_required result that ends a request with the prompt. The
// client's retry takes the call up again. It returns nil if too many are suspended.
func (q *Question) Suspend(request *wire.Message) []byte {
	g, now := q.guard, time.Now()
	q.retry = &suspension{now.Add(approval.Lifetime), request.Params.Get("requestState").Clone(), request.Params.Get("inputResponses").Clone()}
	name := wire.Namespace + rand.Text()
	if q.wanted.Caller != nil {
		name += q.retry.carried()
		if err := g.rules.approvals.Suspend(q.id, name); err != nil {
			q.logFailure(err)
			return nil
		}
	}
	result := fmt.Appendf(nil, `{"resultType":%q,"inputRequests":{%q:{"method":%q,"params":%s}},"requestState":%q}`,
		wire.ResultInputRequired, PromptName, wire.MethodElicit, q.Prompt(), name)
	record := q.call.auditRecord(audit.EventCall, audit.VerdictAsked)
	q.details, q.call.filtered, q.call.awaited = nil, nil, nil

	g.mu.Lock()
	maps.DeleteFunc(g.suspended, func(_ string, q *Question) bool { return now.After(q.retry.expires) })
	full, ended := len(g.suspended) >= maxSuspended, g.suspended == nil
	if !full && !ended {
		g.suspended[name] = q
	}
	g.mu.Unlock()
	if q.wanted.Caller != nil { // its record is enough to take it up again
		full, ended = false, false
	}
	if full {
		return nil
	}
	g.rules.Audit(record)
	if ended {
		q.Withdraw()
	}
	return result
}

// resumeCall turns a call that answers our prompt back into the request that the prompt was about.
func (f *Findings) resumeCall(tool string) *wire.Refusal {
	g, params := f.guard, f.message.Params
	name := params.Get("requestState").Text()
	g.mu.Lock()
	q := g.suspended[name]
	delete(g.suspended, name)
	g.mu.Unlock()
	if g.rules.options.Gateway != nil {
		var refusal *wire.Refusal
		q, refusal = g.resumeStored(tool, name, q)
		if refusal != nil {
			return refusal
		}
	}
	if q == nil || q.call.Tool != tool || time.Now().After(q.retry.expires) {
		return wire.RefuseInvalid(errStalePrompt)
	}
	reply := &promptReply{q, decisionIn(params.Get("inputResponses").Get(PromptName))}
	f.exchange.call = &call{guard: f.guard, attempts: q.call.attempts, reply: reply, started: time.Now()}
	return f.edit(params.Replace(params.With(
		wire.Member{Name: "requestState", JSON: q.retry.requestState.Raw()},
		wire.Member{Name: "inputResponses", JSON: q.retry.inputResponses.Raw()})))
}

// TakeReply applies the answer that a resumed call has brought. It reports false if
// there is none, or if the person was shown something other than this question.
func (q *Question) TakeReply() (Standing, bool) {
	reply := q.call.reply
	if reply == nil {
		return Waiting, false
	}
	q.call.reply = nil
	if reply.to.wanted.Binding != q.wanted.Binding || !approval.Covers(reply.to.asked.Reasons, q.asked.Reasons) {
		reply.to.Withdraw()
		return Waiting, false
	}
	q.id, q.wanted.HeldUntil = reply.to.id, reply.to.wanted.HeldUntil
	return q.decide(reply.decision), true
}

// WithdrawSuspended removes the questions that a client which has left will never answer.
func (g *Guard) WithdrawSuspended() {
	g.mu.Lock()
	suspended := g.suspended
	g.suspended = nil
	g.mu.Unlock()
	for _, q := range suspended {
		if q.wanted.Caller == nil { // a caller may answer in another session
			q.Withdraw()
		}
	}
}
