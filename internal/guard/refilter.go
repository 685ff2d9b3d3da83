package guard

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file keeps a plugin from undoing a policy's redact rule. One that reshapes a result can
// part a value from the key or the words by which the rule finds it. So if such a rule masks
// anything in what the plugins were given, they make their replacement again, from the masked message.

// A firstPass is a run of the plugins that may have to be done again.
type firstPass struct {
	input *wire.Message
	state *filter.State // a draft, so that only one pass counts

	// These are set once it has been done again. They outlast a repeat of Commit's steps.
	second *Findings
	masked *wire.Message // the input of second
	rules  []redact.Rule // that masked it
}

// beginFirstPass returns the state for the plugins to use.
func (f *Findings) beginFirstPass() *filter.State {
	state := f.guard.session.PluginState
	if f.from == wire.FromClient || !f.policies.Redacts(opa.Result) || len(f.message.Outputs(f.exchange.Method)) == 0 {
		return state
	}
	f.firstPass = &firstPass{input: f.message, state: state.Draft()}
	return f.firstPass.state
}

// stands makes it the only pass, unless another message has changed the plugins' state since.
func (p *firstPass) stands(ctx context.Context) bool { return p.second == nil && p.state.Commit(ctx) }

// passAgain runs the plugins on the session's own state, if they have not yet run on it.
func (f *Findings) passAgain(ctx context.Context, input *wire.Message, masks map[string]int, rules []redact.Rule) *Findings {
	p := f.firstPass
	if p.second == nil {
		p.masked, p.rules = input, rules
		p.second = &Findings{
			guard: f.guard, rules: f.rules, exchange: f.exchange, from: f.from, policies: f.policies,
			arrived: f.arrived, message: input, masks: masks, repeated: true, notices: slices.Clone(f.notices),
		}
		p.second.refusal = p.second.filterMessage(ctx, f.guard.session.PluginState)
	}
	return p.second
}

// keepState is for a refused message. What the plugins have stored for it stays all the same.
func (f *Findings) keepState(ctx context.Context) {
	if f.firstPass == nil {
		return
	}
	if stands := f.firstPass.stands(ctx); !stands {
		f.passAgain(ctx, f.firstPass.input, nil, nil)
	}
}

// refilter is the step that settles a first pass, or does it again.
func (f *Findings) refilter(ctx context.Context) *wire.Refusal {
	p := f.firstPass
	if p == nil || f.refusal != nil {
		f.keepState(ctx)
		return nil
	}
	if !f.rewritten {
		if stands := p.stands(ctx); stands {
			return nil
		}
	}
	rules := f.searchingRules()
	input, masks, refusal := f.maskedByRules(ctx, p.input, rules)
	if refusal != nil {
		return refusal
	}
	if input == p.input {
		if stands := p.stands(ctx); stands {
			return nil
		}
	}
	second := f.passAgain(ctx, input, masks, rules)
	if second.refusal != nil {
		return second.refusal
	}
	// Most plugins keep a result's shape, and then the policies have judged all that is in this one.
	expected, _, refusal := f.maskedByRules(ctx, f.judged, rules)
	if refusal != nil {
		return refusal
	}
	if bytes.Equal(expected.Raw(), second.message.Raw()) && bytes.Equal(f.facts.input(), second.facts.input()) {
		for i, own := range f.outputs { // so that masking makes it the same
			f.outputs[i] = slices.Concat(own, rulesBeyond(own, rules))
		}
		return nil
	}
	if refusal := f.judgeAgain(ctx, second); refusal != nil {
		return refusal
	}

	input, _, refusal = f.maskedByRules(ctx, p.masked, rulesBeyond(p.rules, f.searchingRules()))
	if refusal == nil && input != p.masked && second.rewritten {
		return wire.Refuse(wire.PolicyError, "a redact rule applies only once a plugin has seen the result masked, and that plugin could undo it; make the rule's condition hold before masking")
	}
	return refusal
}

// judgeAgain puts the second pass in the place of the first. All that the policies have said
// of the first still holds, since they may have gone by a value that is now masked.
func (f *Findings) judgeAgain(ctx context.Context, second *Findings) *wire.Refusal {
	method, rules := f.exchange.Method, f.outputs
	judged, left := f.judged.Outputs(method), f.message.Outputs(method)
	sameTask := func(a, b wire.Part) bool { return a.Get("taskId").Text() == b.Get("taskId").Text() }
	if !slices.EqualFunc(left, second.message.Outputs(method), sameTask) {
		return wire.Refuse(wire.PluginError, "a plugin gave other tasks' outputs once they were masked; ask for each task's result by itself")
	}

	f.judged, f.message, f.secretless = second.message, second.message, second.secretless
	f.facts, f.masks, f.changedBy = second.facts, maps.Clone(second.masks), second.changedBy
	f.rewritten, f.repeated, f.recordedScopes = true, true, nil
	if c := f.exchange.call; c != nil {
		c.noteChanges(f.changedBy)
	}
	refusal := f.applyServerPolicies(ctx).And(f.judgeOutputs(ctx))
	if f.recorded != nil {
		for i, output := range f.judged.Outputs(method) {
			f.recordedScopes = append(f.recordedScopes, redact.Scope{Holder: output, Rules: rules[i]})
		}
	}
	if refusal != nil {
		return refusal
	}

	var withheld []wire.Edit
	for i, output := range f.message.Outputs(method) {
		switch {
		case !bytes.Equal(judged[i].Raw(), left[i].Raw()):
			withheld, f.outputs[i] = append(withheld, output.Replace(left[i].Raw())), nil
		case redact.CheckRules(output, rules[i]) != nil:
			return wire.Refuse(wire.PolicyError, "a redact rule's pointer no longer fits the result once a plugin has changed it; use key or regex in that rule")
		default:
			f.outputs[i] = slices.Concat(rules[i], rulesBeyond(rules[i], f.outputs[i]))
		}
	}
	return f.edit(withheld...)
}

// searchingRules returns the key and regex rules of all outputs, since a plugin may move text from one to another.
func (f *Findings) searchingRules() []redact.Rule {
	return slices.DeleteFunc(slices.Concat(f.outputs...), func(r redact.Rule) bool { return r.Pointer != "" })
}

// rulesBeyond returns the rules that look for something which no earlier one does.
func rulesBeyond(earlier, rules []redact.Rule) []redact.Rule {
	target := func(r redact.Rule) [3]string {
		if r.Regex != nil {
			return [3]string{2: r.Regex.String()}
		}
		return [3]string{r.Pointer, r.Key}
	}
	known := map[[3]string]bool{}
	for _, r := range earlier {
		known[target(r)] = true
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r redact.Rule) bool { return known[target(r)] })
}

// maskedByRules returns m itself if the rules find nothing in its outputs, and otherwise m as the client may see it.
func (f *Findings) maskedByRules(ctx context.Context, m *wire.Message, rules []redact.Rule) (*wire.Message, map[string]int, *wire.Refusal) {
	if len(rules) == 0 {
		return m, nil, nil
	}
	var scopes []redact.Scope
	for _, output := range m.Outputs(f.exchange.Method) {
		scopes = append(scopes, redact.Scope{Holder: output, Rules: rules})
	}
	scratch := *f
	scratch.message = m
	masked, masks, refusal := scratch.maskedOutput(ctx, scopes)
	if masks["policy"] == 0 {
		return m, nil, refusal
	}
	return masked, masks, refusal
}
