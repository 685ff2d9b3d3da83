// Package guard decides what may pass between a client and a server. It holds no
// connection, queue or table of requests: where a verdict needs a tool list or a
// person's answer, it says so, and its caller comes back with the same exchange.
package guard

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

// toServer lists the checks on a message of the client, in order.
var toServer = []step{
	{name: "screen", phase: onArrival, run: (*Findings).screenClient},

	{name: "task owner", phase: inExamine, run: (*Findings).checkTaskOwner},
	{name: "tool look-up", phase: inExamine, run: (*Findings).lookUpTool},
	{name: "plugins", phase: inExamine, run: (*Findings).runPlugins},
	{name: "argument names", phase: inExamine, run: (*Findings).checkArgumentNames},
	{name: "own files", phase: inExamine, run: (*Findings).checkOwnFiles},

	{name: "policies", phase: inCommit, run: (*Findings).applyClientPolicies},
	{name: "write-back", phase: inCommit, run: (*Findings).checkWriteBack, always: true},
	{name: "pins", phase: inCommit, run: (*Findings).checkPin, always: true},
	{name: "policy masking", phase: inCommit, run: (*Findings).maskArguments},
	{name: "approval", phase: inCommit, run: (*Findings).requireApproval},
	{name: "handles", phase: inCommit, run: (*Findings).restoreHandles},
	{name: "history", phase: inCommit, run: (*Findings).commitHistory, always: true},
	{name: "audit", phase: inCommit, run: (*Findings).auditCall},
}

// toClient lists the checks on a message of the server, in order.
var toClient = []step{
	{name: "screen", phase: onArrival, run: (*Findings).screenServer},
	{name: "sandbox", phase: onArrival, run: (*Findings).followSandbox},

	{name: "others' tasks", phase: inExamine, run: (*Findings).hideForeignTasks},
	{name: "plugins", phase: inExamine, run: (*Findings).runPlugins},
	{name: "pins", phase: inExamine, run: (*Findings).learnTools},

	{name: "policies", phase: inCommit, run: (*Findings).applyServerPolicies},
	{name: "hidden tools", phase: inCommit, run: (*Findings).hideTools},
	{name: "instructions", phase: inCommit, run: (*Findings).pinInstructions},
	{name: "result policies", phase: inCommit, run: (*Findings).applyResultPolicies, always: true},
	{name: "plugins again", phase: inCommit, run: (*Findings).refilter, always: true},
	{name: "prompt labels", phase: inCommit, run: (*Findings).labelElicitations},
	{name: "history", phase: inCommit, run: (*Findings).commitHistory, always: true},
	{name: "masking", phase: inCommit, run: (*Findings).maskOutput},
	{name: "marker notice", phase: inCommit, run: (*Findings).explainMarkers},
	{name: "audit", phase: inCommit, run: (*Findings).auditResult},
}

// A step is one check. It returns a refusal or nil, and may replace the message.
// A step that does not apply to a message returns nil.
type step struct {
	name  string
	phase phase
	run   func(*Findings, context.Context) *wire.Refusal
	// always has the step run even if an earlier one of its phase has refused. The
	// refusals add up, and a denial wins. No step runs after a phase that has refused.
	always bool
}

// A phase says which method of a Guard runs a step.
type phase int

const (
	onArrival phase = iota // Begin, or Examine for a response
	inExamine
	inCommit
)

// A Guard judges what passes between one client and one server. The two directions
// may use it at the same time.
type Guard struct {
	rules    *Rules
	session  Session
	id       string // tells this session from others, in approvals
	redactor redact.Redactor
	filters  []*filter.Filter // this session's instances of the plugins
	sandbox  *sandboxState    // nil unless the server is sandboxed
	// record keeps a judged message. It is nil unless there is a recording or a replay.
	record        func(ctx context.Context, f *Findings, forwarded bool) *wire.Refusal
	clientInput   atomic.Pointer[[]byte] // input.client
	lastClient    atomic.Pointer[labelledClient]
	clientHasApps atomic.Bool // it declares MCP Apps

	environment atomic.Pointer[[]string] // of the server, if it is the caller's own
	twins       [2]*twin                 // for the user's shadow policies and the administrator's

	lastCaller     atomic.Pointer[spelledCaller]
	recordedCaller atomic.Pointer[wire.Caller]

	// mu guards the rest. It is never held while a policy or plugin runs.
	mu            sync.Mutex
	tools         toolState
	toolLabels    wire.Recent[string, string] // by tool
	recordedTools wire.Recent[string, *catalog.Tool]
	tasks         wire.Recent[string, *call]
	retries       wire.Recent[retryKey, []attempts]
	suspended     map[string]*Question // those sent as input_required, by requestState; nil once the client has left
	grants        map[grant]string     // the ids of the approvals that last for the session
}

// An Action is what is to be done with a message.
type Action int

// The actions.
const (
	Refuse    Action = iota
	Pass             // forward Verdict.Message
	Ask              // wait for the answer to Verdict.Question, and examine the message again
	NeedTools        // fetch a Listing, and examine the message again
)

// A Verdict is the decision on a message or a launch. The zero Verdict refuses.
type Verdict struct {
	Action   Action
	Message  *wire.Message
	Refusal  *wire.Refusal
	Question *Question
}

// Why returns the reason for not forwarding a message, or nil if the action is Pass.
func (v Verdict) Why() *wire.Refusal {
	switch {
	case v.Action == Pass:
		return nil
	case v.Refusal == nil:
		return wire.Refuse(wire.PolicyError, "no check has let the message pass; please report this as a bug in mcphost")
	}
	return v.Refusal
}

// RunReader calls read with a context under which policies are evaluated sooner. Only
// read's own goroutine may give that context to a Guard.
func RunReader(ctx context.Context, read func(context.Context)) { opa.AsCoroutine(ctx, read) }

// Begin screens a request or notification as it arrives, and starts its exchange. If
// the verdict is Pass, its message is the one to examine.
func (g *Guard) Begin(ctx context.Context, from wire.Side, m *wire.Message) (*Exchange, Verdict) {
	x := &Exchange{From: from, Method: m.Method, caller: g.caller()}
	f := g.newFindings(x, m)
	f.run(ctx, onArrival)
	return x, f.verdict()
}

// Examine runs the checks that do not read the session's history. m is the message
// that Begin passed, or the response to it. Calls for different exchanges may run
// at the same time.
func (g *Guard) Examine(ctx context.Context, x *Exchange, m *wire.Message) *Findings {
	f := g.newFindings(x, m)
	if m.Kind == wire.Response {
		f.run(ctx, onArrival)
	}
	f.run(ctx, inExamine)
	return f
}

// Commit runs the policies, and then counts, labels and audits a message that passes.
// Where [Findings.ReadsHistory], each direction calls it in the order in which its calls or results arrived.
func (g *Guard) Commit(ctx context.Context, f *Findings) Verdict {
	defer f.unlockHistory() // if a step after "history" has taken the lock again
	if !f.exchange.Own {
		f.commit(ctx)
	}
	f.noteRefusedCall(ctx)
	verdict := f.verdict()
	if verdict.Action == Pass && f.isClientRequest() {
		g.noteForwarding(f.exchange, f.message)
	}
	if verdict.Action == Pass {
		f.notePassing()
	}
	return verdict
}

// run runs the steps of one phase.
func (f *Findings) run(ctx context.Context, p phase) {
	if f.refusal != nil {
		return
	}
	steps := toServer
	if f.from == wire.FromServer {
		steps = toClient
	}
	f.judged = f.message
	for i := range steps {
		s := &steps[i]
		if s.phase != p || f.needsTools || f.refusal != nil && !s.always {
			continue
		}
		refusal := s.run(f, ctx)
		if f.conflicted {
			return
		}
		f.refusal = f.refusal.And(refusal)
		f.tellObservers(ctx, s.name, refusal)
	}
}

func (f *Findings) verdict() Verdict {
	switch {
	case f.needsTools:
		return Verdict{Action: NeedTools}
	case f.refusal == nil:
		return Verdict{Action: Pass, Message: cmp.Or(f.restored, f.message)}
	case f.refusal.Code == wire.ApprovalRequired && f.call() != nil:
		return Verdict{Action: Ask, Question: f.guard.askAboutCall(f.caller(), f.call(), f.message, f.refusal)}
	}
	return Verdict{Refusal: f.refusal}
}
