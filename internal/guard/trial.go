package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file runs only the screen and the plugins, for "mcphost plugin run".

// A TrialVerdict is what the plugins together make of a message.
type TrialVerdict string

// The verdicts.
const (
	TrialPass    TrialVerdict = "pass"
	TrialReplace TrialVerdict = "replace"
	TrialDeny    TrialVerdict = "deny"
	TrialAsk     TrialVerdict = "ask"
	TrialSkip    TrialVerdict = "skip" // no plugin wants this point
	TrialError   TrialVerdict = "error"
)

// A TrialResult says what became of a message. Its texts are masked.
type TrialResult struct {
	Verdict      TrialVerdict    `json:"verdict"`
	Point        string          `json:"point,omitempty"`
	From         wire.Side       `json:"from,omitempty"`
	Kind         wire.Kind       `json:"kind,omitempty"`
	Method       string          `json:"method,omitempty"`
	Tool         string          `json:"tool,omitempty"`
	By           []string        `json:"by,omitempty"` // of several plugins, those behind the verdict
	Microseconds *int64          `json:"microseconds,omitempty"`
	Message      json.RawMessage `json:"message,omitempty"` // if it was replaced
	Facts        json.RawMessage `json:"facts,omitempty"`   // as input.facts
	Reason       string          `json:"reason,omitempty"`
	Error        string          `json:"error,omitempty"`
}

// NotTried is the result for what no plugin may be given.
func NotTried(cause error) TrialResult {
	return TrialResult{Verdict: TrialError, Error: fmt.Sprintf("not given to the plugin, because %v", cause)}
}

// NewTrialSession returns a session for guards that are used only to try plugins.
func NewTrialSession() Session {
	return Session{History: new(history.History), PluginState: new(filter.State)}
}

// TryRequest puts a request or a notification before the plugins. It returns the exchange
// for the response, even if they refuse, so that a script can try both.
func (g *Guard) TryRequest(ctx context.Context, from wire.Side, m *wire.Message) (*Exchange, TrialResult) {
	x := &Exchange{From: from, Method: m.Method}
	f := g.newFindings(x, m)
	result := f.try(ctx)
	if f.isClientRequest() {
		g.noteForwarding(x, f.message)
	}
	return x, result
}

// TryResponse puts the response of an exchange before the plugins.
func (g *Guard) TryResponse(ctx context.Context, x *Exchange, m *wire.Message) TrialResult {
	f := g.newFindings(x, m)
	result := f.try(ctx)
	if x.call != nil {
		g.noteInterim(x.call, f.message.Result)
	}
	return result
}

func (f *Findings) try(ctx context.Context) TrialResult {
	g := f.guard
	if f.run(ctx, onArrival); f.refusal != nil {
		return TrialResult{Verdict: TrialError, Error: g.maskForClient(strings.Join(f.refusal.Reasons, "\n"))}
	}
	if c := f.call(); c != nil {
		c.tool = catalog.Unlisted(c.Tool)
	}
	behind, _ := f.callForPlugins() // runPlugins has the same refusal
	place := g.placeFor(f.from, f.exchange.Method, behind)
	r := TrialResult{
		Verdict: TrialSkip, Point: place.Point(f.message), From: f.from, Kind: f.message.Kind,
		Method: g.maskForClient(place.Method), Tool: g.maskForClient(place.Tool),
	}
	began := time.Now()
	refusal := f.runPlugins(ctx)
	if refusal == nil && !slices.ContainsFunc(g.filters, func(plugin *filter.Filter) bool { return plugin.Wants(r.Point) }) {
		return r
	}
	r.Microseconds = new(time.Since(began).Microseconds())
	if refusal == nil {
		refusal = f.showOutput(ctx, &r)
	}

	switch c := f.call(); {
	case refusal != nil && refusal.Code == wire.Denied:
		r.Verdict, r.By = TrialDeny, refusal.Sources
		r.Reason = strings.Join(g.ForAsker(f.exchange, f.message.ID, refusal).Reasons, "\n")
	case refusal != nil:
		r.Verdict, r.By, r.Error = TrialError, refusal.Sources, strings.Join(refusal.Reasons, "\n")
	case c != nil && c.asked != nil:
		r.Verdict, r.By, r.Reason = TrialAsk, c.asked.Sources, strings.Join(c.asked.Reasons, "\n")
	case f.rewritten:
		r.Verdict, r.By = TrialReplace, f.changedBy
	default:
		r.Verdict = TrialPass
	}
	if len(g.filters) == 1 {
		r.By = nil
	}
	return r
}

// showOutput adds the facts and the replacement to a result. It masks in both directions, since this is printed.
func (f *Findings) showOutput(ctx context.Context, r *TrialResult) (refusal *wire.Refusal) {
	stated, message := f.facts, f.message
	if f.rules.server.Redact {
		if stated, _, refusal = f.factsToRecord(ctx); refusal == nil && f.rewritten {
			message, _, refusal = f.masked(ctx, redact.Job{Secrets: true})
		}
	}
	if refusal != nil {
		return refusal
	}
	if len(stated) > 0 {
		r.Facts = stated.input()
	}
	if f.rewritten {
		r.Message = message.Raw()
	}
	return nil
}
