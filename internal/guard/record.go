package guard

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file writes what --record asks for: each message as the policies saw it,
// masked, with what they said.

// recordDecision adds a decision to the recorded verdict, if there is one. It takes the
// decision's refusal and its request for approval even in a dry run.
func (f *Findings) recordDecision(refusal, ask *wire.Refusal, labels, warnings []string) {
	v, g := f.recorded, f.guard
	if v == nil {
		return
	}
	f.noteSources(refusal, ask)
	v.Warnings = append(v.Warnings, g.maskAll(warnings)...)
	switch {
	case refusal != nil && f.listedTool != nil:
		v.Hidden = append(v.Hidden, g.Mask(*f.listedTool))
	case refusal != nil && refusal.Code == wire.Denied:
		v.Add(recording.Deny, g.maskAll(refusal.Reasons))
	case refusal != nil:
		v.Add(recording.Error, refusal.Reasons)
	default:
		v.Labels = append(v.Labels, g.maskAll(labels)...)
		if ask != nil {
			v.Add(recording.Ask, g.maskAll(ask.Reasons))
		}
	}
}

// recordRedactions keeps what the latest decision wants masked out of the recording.
func (f *Findings) recordRedactions(holder wire.Part, isCall bool) {
	if f.recorded == nil || len(f.redactions) == 0 {
		return
	}
	f.recordedScopes = append(f.recordedScopes, redact.Scope{Holder: holder, Rules: f.redactions, IsCall: isCall})
	for _, rule := range f.redactions {
		what := cmp.Or(rule.Pointer, "key "+rule.Key)
		if rule.Regex != nil { // it may spell out what it masks
			what = "regex " + state.Digest(rule.Regex.String())[:8]
		}
		f.recorded.Redactions = append(f.recorded.Redactions, f.guard.Mask(what))
	}
}

// writeRecording stores a judged message, and refuses it if that fails.
func (g *Guard) writeRecording(ctx context.Context, f *Findings, forwarded bool) *wire.Refusal {
	method := f.exchange.Method
	entry := recording.Entry{
		Event: recording.Message, Server: g.rules.server.Name, From: string(f.from), Method: g.Mask(method), Verdict: *f.recorded, Forwarded: forwarded,
	}
	entry.Caller = f.callerToRecord()
	if c := f.exchange.call; c != nil {
		entry.Call, entry.Tool = c.number, g.Mask(c.Tool)
	}
	if c := f.call(); c != nil {
		if refusal := g.recordTool(ctx, c.tool); refusal != nil {
			return refusal
		}
	}
	if f.listsTools() {
		for definition := range f.judged.Result.Get("tools").Elements() {
			if tool := g.clientsTool(definition.Get("name").Text()); tool.Changed {
				entry.Changed = append(entry.Changed, g.Mask(tool.Name))
			}
		}
	}
	var refusal *wire.Refusal
	if entry.Facts, entry.Masked, refusal = f.factsToRecord(ctx); refusal != nil {
		return refusal
	}
	return g.store(ctx, entry, f.judged, method, f.recordedScopes)
}

// recordTool stores a definition before the first call that is judged with it.
func (g *Guard) recordTool(ctx context.Context, tool *catalog.Tool) *wire.Refusal {
	g.mu.Lock()
	last, _ := g.recordedTools.Get(tool.Name)
	g.mu.Unlock()
	if last == tool || last == nil && !tool.Definition.Exists() {
		return nil
	}
	entry := recording.Entry{Event: recording.Tool, Server: g.rules.server.Name, Tool: g.Mask(tool.Name)}
	if tool.Changed {
		entry.Changed = []string{entry.Tool}
	}
	page := wire.Object(wire.Member{Name: "tools", JSON: slices.Concat([]byte("["), tool.Definition.Raw(), []byte("]"))})
	response := wire.Parse(wire.NewResult(wire.StringID(""), page), wire.Stats{}).Messages[0]
	if refusal := g.store(ctx, entry, response, wire.MethodListTools, nil); refusal != nil {
		return refusal
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recordedTools.Put(tool.Name, tool)
	return nil
}

func (g *Guard) store(ctx context.Context, entry recording.Entry, m *wire.Message, method string, scopes []redact.Scope) *wire.Refusal {
	masked, err := g.redactor.Message(ctx, m, method, redact.Job{Secrets: true, Scopes: scopes})
	if err != nil {
		return g.rules.unscanned(err)
	}
	err = masked.Fault
	if err == nil {
		entry.Body, entry.Masked = masked.Raw(), entry.Masked || masked != m
		err = g.session.Recorder.Write(entry)
	}
	if err != nil {
		g.rules.warnOnce("cannot record", err)
		return wire.Refuse(wire.StorageError, "the recording cannot be written, and nothing passes without it; mcphost's log says why")
	}
	return nil
}
