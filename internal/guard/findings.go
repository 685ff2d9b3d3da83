package guard

import (
	"context"
	"time"

	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

// Findings are what the steps have found out about one message.
type Findings struct {
	guard    *Guard
	rules    *Rules
	exchange *Exchange
	from     wire.Side // the sender of this message
	policies *opa.Set  // as they were when its examination began

	arrived *wire.Message // as the guard was given it
	judged  *wire.Message // as the policies see it
	message *wire.Message // as the steps so far have left it
	// restored is message with the values of its handles. It is for the server alone.
	restored *wire.Message
	// secretless is a form of the message in which a scan has found nothing to mask.
	secretless *wire.Message
	rewritten  bool           // a plugin has replaced the message
	changedBy  []string       // the plugins whose replacements differ
	facts      facts          // what plugins have stated about it
	firstPass  *firstPass     // nil unless the plugins may have to see it again
	masks      map[string]int // how many values each rule has masked in the message

	refusal     *wire.Refusal
	needsTools  bool
	asked       *wire.Refusal   // why policies want a person to approve
	labels      []string        // to add to the history if the message passes
	userRedacts bool            // some of the redactions are not the administrator's
	redactions  []redact.Rule   // of the latest decision
	outputs     [][]redact.Rule // what to mask in each of the message's outputs, or nil

	// historyLocked is set from the first policy that reads the history until
	// commitHistory, so that deciding, counting and labelling are one act.
	historyLocked bool
	listedTool    *string // the tool that a list has come to, while its tools are judged

	// These are for a caller's history, which another replica may change meanwhile.
	mayRepeatUntil time.Time
	conflicted     bool     // it has, so the steps of Commit are to run again
	repeated       bool     // they are running again
	notices        []string // that they have given

	// These are kept only for a recording, a replay or a shadow policy.
	recorded        *recording.Verdict
	recordedSources []string
	recordedScopes  []redact.Scope

	explanations []Explanation // of the current step, if they are wanted
}

func (g *Guard) newFindings(x *Exchange, m *wire.Message) *Findings {
	f := &Findings{guard: g, rules: g.rules, exchange: x, from: x.From, policies: g.rules.Policies(), arrived: m, judged: m, message: m}
	if m != nil && m.Kind == wire.Response {
		f.from = x.From.Other()
	}
	if g.record != nil || g.rules.candidates != nil {
		f.recorded = &recording.Verdict{Action: recording.Allow}
	}
	return f
}

func (f *Findings) isClientRequest() bool {
	return f.from == wire.FromClient && f.arrived.Kind == wire.Request
}

// call returns the call that the message makes, or nil. A response makes none.
func (f *Findings) call() *call {
	if f.from == wire.FromClient {
		return f.exchange.call
	}
	return nil
}

// listsTools reports whether the message is the server's response to tools/list.
func (f *Findings) listsTools() bool {
	return f.from == wire.FromServer && f.arrived.Kind == wire.Response && f.exchange.Method == wire.MethodListTools
}

// An Observer is told of each finished step. It must not block, and cannot refuse.
type Observer func(context.Context, Event)

// An Event is a finished step. Its texts are masked.
type Event struct {
	Server       string
	Caller       wire.Caller
	Step         string
	Refused      wire.RefusalCode // empty if the step had no objection
	Explanations []Explanation    // if Options.Explain is set
}

// An Explanation names a rule that had a part in a decision.
type Explanation struct {
	Server  string `json:"server"`
	Package string `json:"package"`
	Subject string `json:"subject"`
	opa.Finding
}

func (f *Findings) tellObservers(ctx context.Context, step string, refusal *wire.Refusal) {
	if len(f.rules.options.Observers) == 0 {
		return
	}
	event := Event{Server: f.rules.server.Name, Caller: f.guard.session.Caller, Step: step, Explanations: f.explanations}
	if refusal != nil {
		event.Refused = refusal.Code
	}
	f.explanations = nil
	for _, observe := range f.rules.options.Observers {
		observe(ctx, event)
	}
}

// ReadsHistory reports whether a policy will read the session for this message, which must then
// be committed after those that came before it.
func (f *Findings) ReadsHistory() bool {
	point := opa.Call
	if f.from == wire.FromServer {
		point = opa.Result
	}
	return f.policies.Reads(point, "session") || f.policies.Reads(opa.Message, "session")
}
