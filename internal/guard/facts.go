package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file takes what plugins state about a message to the policies and the recording.
// Facts travel beside the message, so no peer can supply or receive them.

// facts holds one JSON object for each plugin that has stated some, by its name.
type facts map[string]json.RawMessage

// input returns input.facts.
func (f facts) input() []byte {
	var members []wire.Member
	for _, name := range slices.Sorted(maps.Keys(f)) {
		members = append(members, wire.Member{Name: name, JSON: f[name]})
	}
	return wire.Object(members...)
}

// factsKey returns a plugin's name, with a number if earlier ones state facts under it at that
// point. No policy that reads such a name loads, but a recording and a trial keep the facts of all.
func (g *Guard) factsKey(plugin *filter.Filter, point string) string {
	number := 1
	for _, earlier := range g.filters[:slices.Index(g.filters, plugin)] {
		if earlier.FactsName == plugin.FactsName && earlier.StatesFacts() && earlier.Wants(point) {
			number++
		}
	}
	if number == 1 {
		return plugin.FactsName
	}
	return fmt.Sprintf("%s#%d", plugin.FactsName, number)
}

// CheckFacts reports the rules of a set that read facts which this server's plugins cannot give.
func (r *Rules) CheckFacts(set *opa.Set) error {
	if r.options.LaunchPoliciesOnly {
		return nil
	}
	var loaded []opa.Plugin
	for _, f := range r.filters {
		loaded = append(loaded, opa.Plugin{Name: f.FactsName, File: f.Path(), Points: f.Points(), StatesFacts: f.StatesFacts()})
	}
	return set.CheckFacts(r.server.Name, loaded)
}

// FactsNames returns the names under which this server's plugins can state facts.
func (r *Rules) FactsNames() []string {
	var names []string
	for _, f := range r.filters {
		if f.StatesFacts() {
			names = append(names, f.FactsName)
		}
	}
	return names
}

// factsToRecord masks the facts as the message is masked, since they may quote it. It
// reports whether that has changed them.
func (f *Findings) factsToRecord(ctx context.Context) (_ facts, changed bool, _ *wire.Refusal) {
	if len(f.facts) == 0 {
		return nil, false, nil
	}
	var rules []redact.Rule
	for _, scope := range f.recordedScopes {
		rules = append(rules, slices.DeleteFunc(slices.Clone(scope.Rules), func(r redact.Rule) bool { return r.Pointer != "" })...)
	}
	recorded := facts{}
	for name, stated := range f.facts {
		result := wire.Object(wire.Member{Name: "structuredContent", JSON: stated})
		m := wire.Parse(wire.NewResult(wire.StringID(""), result), wire.Stats{}).Messages[0]
		job := redact.Job{Secrets: true, Scopes: []redact.Scope{{Holder: m.Whole(wire.MethodCallTool), Rules: rules}}}
		masked, err := f.guard.redactor.Message(ctx, m, wire.MethodCallTool, job)
		if err != nil {
			return nil, false, f.rules.unscanned(err)
		}
		recorded[name], changed = masked.Result.Get("structuredContent").ObjectOrEmpty(), changed || masked != m
	}
	return recorded, changed, nil
}
