package guard

import (
	"context"
	"slices"

	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/wire"
)

// refilter keeps a plugin from undoing a policy's redact rule. One that reshapes a result can
// part a value from the key or the words by which the rule finds it. So if such a rule masks
// anything in what the server sent, the plugins make their replacement again, from the masked message.
func (f *Findings) refilter(ctx context.Context) *wire.Refusal {
	if !f.rewritten {
		return nil
	}
	// A plugin may also have moved one output's text to another, so each gets the rules of all.
	rules := slices.DeleteFunc(slices.Concat(f.outputs...), func(r redact.Rule) bool { return r.Pointer != "" })
	if len(rules) == 0 {
		return nil
	}
	method, replaced := f.exchange.Method, f.message
	f.message = withoutRefusal(f.arrived)
	var scopes []redact.Scope
	for _, output := range f.message.Outputs(method) {
		scopes = append(scopes, redact.Scope{Holder: output, Rules: rules})
	}
	masked, masks, refusal := f.maskedOutput(ctx, scopes)
	if refusal != nil || masks["policy"] == 0 {
		f.message = replaced
		return refusal
	}

	f.message, f.masks, f.changedBy = masked, masks, nil
	if refusal := f.runPlugins(ctx); refusal != nil {
		return refusal
	}
	outputs := f.message.Outputs(method)
	fits := len(outputs) == len(f.outputs)
	for i := 0; fits && i < len(outputs); i++ {
		fits = redact.CheckRules(outputs[i], f.outputs[i]) == nil
	}
	if !fits {
		return wire.Refuse(wire.PolicyError, "a redact rule's pointer no longer fits the result once a plugin has changed it; use key or regex in that rule")
	}
	return nil
}
