package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file takes a call or launch from "ask" to a person's answer. An approved call is
// then judged again, so that an approval never overrides a denial or a quota.

const (
	// HoldTime is how long a call or launch waits for a person. It is under the 60 s
	// after which most clients give up.
	HoldTime = 50 * time.Second
	// PollInterval is how often a waiting question is to be polled.
	PollInterval = approval.PollInterval
)

// What a person is shown of a call is cut at these sizes.
const (
	maxLabel   = 256
	maxReason  = 1024
	maxReasons = 20
)

// Shorten cuts text at n bytes, in such a way that different texts stay different.
func Shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "… (cut; " + state.Digest(text)[:16] + ")"
}

func (g *Guard) approvalRequired(reasons ...string) *wire.Refusal {
	var short []string
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		short = append(short, Shorten(g.maskForClient(reason), maxReason))
	}
	if rest := reasons[len(short):]; len(rest) > 0 {
		short = append(short, fmt.Sprintf("… (%d more; %.16s)", len(rest), state.Digest(rest...)))
	}
	return &wire.Refusal{Code: wire.ApprovalRequired, Reasons: short}
}

// binding ties an approval to a call as it would be sent.
func binding(c *call, m *wire.Message) string {
	return state.Digest(c.Tool, string(canonicalArguments(m)))
}

// requireApproval holds back a call that a plugin or policy has asked about, unless a
// person has approved it for those reasons.
func (f *Findings) requireApproval(context.Context) *wire.Refusal {
	c := f.call()
	if c == nil {
		return nil
	}
	asked := c.asked.And(f.asked)
	if c.reply != nil { // the answer counts even if nothing would ask now
		return cmp.Or(asked, c.reply.to.asked)
	}
	if asked != nil {
		approved := approval.Covers(c.approved.Reasons, asked.Reasons) && c.approved.Binding == binding(c, f.message)
		if !approved && !f.guard.askAboutCall(f.caller(), c, f.message, asked).useGrant() {
			return asked
		}
	}
	c.lifted = asked
	return nil
}

func (c *call) approve(record approval.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.approved = record
}

// A Question asks a person about one call or launch. Its record in the store is
// where all answers meet, so the first one wins. One goroutine at a time uses it.
type Question struct {
	guard   *Guard
	caller  *wire.Caller
	asked   *wire.Refusal // the reasons, and whose they are
	wanted  approval.Record
	details []byte
	id      string          // of the pending record; empty if none could be stored
	call    *call           // nil for a launch or a connection
	answer  approval.Record // once one of those is approved
	retry   *suspension     // if it was sent as input_required
}

// A Standing is where a question stands.
type Standing int

// The standings.
const (
	Waiting Standing = iota
	Granted
	Rejected
	Declined   // the client's prompt came back without a decision
	CrowdedOut // too many others are waiting
	Unstored   // a gateway cannot store it, or look for its answer
)

// askAboutCall returns the question about m, the call as it would be sent.
func (g *Guard) askAboutCall(caller *wire.Caller, c *call, m *wire.Message, asked *wire.Refusal) *Question {
	folder, _ := os.Getwd() // a removed folder has no name, which binds just as well
	return &Question{
		guard: g, caller: caller, asked: asked, call: c, details: m.Params.Get("arguments").ObjectOrEmpty(),
		wanted: g.stampFor(caller, approval.Record{
			Kind: approval.Call, Server: g.rules.identity, Folder: folder, Tool: c.label, Reasons: asked.Reasons, Binding: binding(c, m), Run: g.id,
		}),
	}
}

// stamp adds to a record who asks, who may approve, and where answers are recorded.
func (g *Guard) stamp(wanted approval.Record) approval.Record { return g.stampFor(g.caller(), wanted) }

func (g *Guard) stampFor(caller *wire.Caller, wanted approval.Record) approval.Record {
	origin := approval.OwnOrigin
	if g.session.OnStdin {
		origin = approval.StdinOrigin
	}
	wanted.Origins, wanted.ApproveWith, wanted.Audit = []approval.Origin{origin()}, g.rules.server.ApproveWith, g.rules.auditPath
	gateway := g.rules.options.Gateway
	if gateway == nil {
		return wanted
	}
	wanted.Caller, wanted.Run, wanted.Memory = g.rules.Masked(*caller), caller.Key(), gateway.Memory
	if wanted.Kind != approval.Launch { // replicas may have been started in different folders
		wanted.Folder = ""
	}
	if gateway.Store != nil { // these mean nothing on another machine
		wanted.Origins, wanted.Audit = nil, ""
	}
	return wanted
}

// MayPrompt reports whether the client's prompt is a way to approve.
func (q *Question) MayPrompt() bool {
	return q.wanted.Accepts(approval.ByClient) && q.objections(q.wanted.Caller) == nil
}

// ID returns the id under which a person can answer, or "" if the question could not be stored.
func (q *Question) ID() string { return q.id }

// Watched reports whether someone has the approval page or a terminal open.
func (q *Question) Watched() bool { return q.guard.rules.approvals.Watched() }

// Submit uses up an approval if there is one, and otherwise stores the question. held
// says that the call will wait for the answer, for up to HoldTime.
func (q *Question) Submit(held bool) Standing {
	if held {
		q.wanted.HeldUntil = time.Now().Add(HoldTime)
	}
	return q.submit()
}

func (q *Question) submit() Standing {
	r := q.guard.rules
	q.wanted.ID, q.wanted.Barred = q.id, q.objections(nil)
	record, err := r.approvals.Submit(q.wanted, q.details)
	// The approver may have seen other arguments, or the policy may have changed since.
	for err == nil && record.Approved() && q.objections(record.Approver) != nil {
		q.auditAnswer(audit.VerdictRefused, record)
		err = r.approvals.Discard(record.ID)
		if err == nil {
			record, err = r.approvals.Submit(q.wanted, q.details)
		}
	}
	q.id = record.ID
	switch {
	case errors.Is(err, approval.ErrFull):
		return CrowdedOut
	case err != nil:
		r.warnOnce("nothing can be approved by hand", err)
		if q.wanted.Caller != nil {
			return Unstored
		}
	case record.Approved():
		return q.settle(record)
	}
	q.audit(audit.VerdictPending, "")
	return Waiting
}

// Poll looks for an answer that was given elsewhere, or to another call for the session.
func (q *Question) Poll() Standing {
	standing := q.readAnswer()
	if standing != Waiting {
		return standing
	}
	if covered := q.useGrant(); !covered {
		return Waiting
	}
	q.audit(audit.VerdictCovered, "") // the call's own record names the grant
	q.logFailure(q.guard.rules.approvals.Withdraw(q.id))
	return Granted
}

// Due returns a channel that is closed when a call's question is worth polling or, if it
// needs a watcher, when there is none. The caller must call stop.
func (q *Question) Due(needsWatcher bool) (due <-chan struct{}, stop func()) {
	g, tool, reasons := q.guard, q.call.Tool, q.asked.Reasons
	granted := func() bool { return g.grantsFor(tool, reasons) != nil }
	wait := approval.Wait{ID: q.id, NeedsWatcher: needsWatcher, Or: granted}
	if q.wanted.Caller != nil {
		wait.Wanted = new(q.wanted)
	}
	return g.rules.approvals.Await(wait)
}

func (q *Question) readAnswer() Standing {
	if q.id == "" {
		return Waiting
	}
	switch record, err := q.guard.rules.approvals.Find(q.id); {
	case record.Decision == approval.Reject:
		return q.settle(record)
	case record.Approved(), errors.Is(err, approval.ErrGone): // an identical call may have taken it
		return q.submit()
	}
	return Waiting
}

// Expire notes that HoldTime has passed, and looks for an answer one last time.
func (q *Question) Expire() Standing {
	q.audit(audit.VerdictExpired, "")
	return q.readAnswer()
}

// settle acts on an answered record.
func (q *Question) settle(record approval.Record) Standing {
	if !record.Approved() {
		q.auditAnswer(audit.VerdictRejected, record)
		return Rejected
	}
	q.auditAnswer(string(record.Decision), record)
	if q.call == nil {
		q.answer = record
		return Granted
	}
	q.call.approve(approval.Record{ID: q.id, Binding: q.wanted.Binding, Reasons: record.Reasons, Approver: record.Approver})
	// Another session that makes the identical call uses it up, and gets nothing more.
	// A caller's grants are only in the store.
	if record.Decision == approval.Session && record.Run == q.wanted.Run && q.wanted.Caller == nil {
		q.guard.mu.Lock()
		defer q.guard.mu.Unlock()
		for _, reason := range record.Reasons {
			q.guard.grants[grant{q.call.Tool, reason}] = q.id
		}
	}
	return Granted
}

// Waited notes that the call has been held. The server may have restarted, or changed
// the tool, meanwhile.
func (q *Question) Waited() { q.call.awaited = nil }

// Withdraw removes a question whose answer is no longer needed.
func (q *Question) Withdraw() {
	if q.id == "" {
		return
	}
	q.audit(audit.VerdictWithdrawn, "")
	q.logFailure(q.guard.rules.approvals.Withdraw(q.id))
}

func (q *Question) logFailure(err error) {
	if err != nil {
		q.guard.rules.log.Warn(err.Error())
	}
}

func (q *Question) audit(verdict string, by approval.Way) {
	q.auditAnswer(verdict, approval.Record{ID: q.id, By: by})
}

func (q *Question) auditAnswer(verdict string, answered approval.Record) {
	record := q.guard.inSession(audit.Record{Event: audit.EventApproval, Verdict: verdict, Tool: q.wanted.Tool})
	if q.call != nil {
		record = q.call.auditRecord(audit.EventApproval, verdict)
	}
	record.ApprovalID, record.Reasons, record.Sources = answered.ID, q.asked.Reasons, q.asked.Sources
	record.By = string(answered.By)
	nameApprover(&record, answered.Approver)
	q.guard.rules.Audit(record)
}

// Conclude returns what the client is told of a standing, or nil if it is Granted. A
// question that is still open stays in the store, to be answered by hand.
func (q *Question) Conclude(standing Standing) *wire.Refusal {
	open := standing == Waiting || standing == Declined
	if open && q.id != "" && !q.wanted.HeldUntil.IsZero() {
		q.logFailure(q.guard.rules.approvals.Release(q.id))
	}

	refusal := *q.asked
	refusal.ApprovalID = q.id
	switch standing {
	case Granted:
		return nil
	case Unstored:
		return unstored()
	case Waiting:
		refusal.Advice = "A person must approve this. " + q.howToApprove()
	case Declined:
		refusal.Code = wire.ApprovalDeclined
		refusal.Advice = "The prompt was declined, perhaps without being shown. " + q.howToApprove()
	case Rejected:
		refusal.Code = wire.ApprovalDeclined
		refusal.Advice = "The user has rejected this. Do not try again unless they say so."
		if q.wanted.Caller != nil {
			refusal.Advice = "An approver has rejected this. Do not try again unless the user says so."
		}
	case CrowdedOut:
		refusal.Code, refusal.Limit = wire.OverLimit, limits.Pending.String()
		refusal.Advice = "Too many requests are already waiting for approval; the user can see them with `mcphost approvals" + q.guard.rules.at() + "`."
	}
	return &refusal
}

func (q *Question) howToApprove() string {
	if q.id == "" {
		return "It cannot be approved by hand, since the request could not be stored; mcphost's log says why."
	}
	next := "then repeat the call with the same arguments"
	if q.wanted.Kind == approval.Launch {
		next = "then start the server again"
	}
	who, at := "Ask the user, who can", q.guard.rules.at()
	switch objections := q.objections(q.wanted.Caller); {
	case objections != nil && q.wanted.Caller == nil:
		return "The policy in mcphost.approval does not let the user do so (" + strings.Join(objections, "; ") + "). Tell the user."
	case objections != nil:
		who = "The user may not do so. Ask them to find an approver, who can"
	case q.wanted.Caller != nil:
		who = "Ask the user. They, or another approver with the scope " + q.wanted.Scope() + ", can"
	}
	if gateway := q.guard.rules.options.Gateway; gateway != nil && gateway.Store == nil && q.wanted.Barred == nil {
		next += ". The user who runs the gateway can leave out --at on its machine, and then needs no scope"
	}
	switch accepts := q.wanted.Accepts; {
	case accepts(approval.ByTerminal), accepts(approval.ByScript):
		return who + " run `mcphost approve " + q.id + at + "` in a terminal of their own within 10 minutes; " + next + "."
	case accepts(approval.ByPage):
		return who + " start `mcphost ui" + at + "` and answer request " + q.id + " there within 10 minutes; " + next + "."
	case accepts(approval.ByClient) && q.call != nil:
		return `"approve_with" in mcphost's config takes only an answer to the client's prompt, and none came. Tell the user.`
	}
	return `"approve_with" in mcphost's config leaves no way to approve it. Tell the user.`
}
