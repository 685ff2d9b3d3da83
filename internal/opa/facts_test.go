package opa

import (
	"slices"
	"testing"
)

func TestARuleNamesItsPluginHoweverItReadsIt(t *testing.T) {
	for _, rules := range []string{
		`deny contains "no" if input.facts.pii.count > 0`,
		`deny contains "no" if not input.facts["pii"].clean`,
		"import input.facts\ndeny contains \"no\" if facts.pii.found",
		`deny contains "no" if { all := input.facts; all.pii.found }`,
		`deny contains "no" if object.get(input, ["facts", "pii", "found"], false)`,
		`deny contains "no" if object.get(input.facts, "pii", {}).found`,
		"found(facts) if facts.pii.found\ndeny contains \"no\" if found(input.facts)",
		"name := \"pii\"\ndeny contains \"no\" if input.facts[name].found",
		`deny contains $"{input.facts.pii.count} were found"`,
	} {
		set := loadRules(t, rules)
		if got := set.FactsNamed(); !slices.Equal(got, []string{"pii"}) {
			t.Errorf("%s names %q", rules, got)
		}
		wantError(t, set.CheckFacts("s", nil), "p.rego:", `the facts of "pii" cannot come for the server s`, "--plugin")
	}
}

func TestFactsMustComeFromOnePluginAtTheRulesPoint(t *testing.T) {
	named, unnamed := loadRules(t, `deny contains "no" if input.facts.pii.found`), loadRules(t, `deny contains "no" if input.facts[_].found`)
	unread := loadRules(t, `deny contains "no" if input.arguments.facts.pii`)
	pii := Plugin{Name: "pii", File: "a.wasm", Points: []string{"call"}, StatesFacts: true}
	late := Plugin{Name: "pii", File: "b.wasm", Points: []string{"result"}, StatesFacts: true}
	mute := Plugin{Name: "pii", File: "c.wasm", Points: []string{"call"}}
	for _, c := range []struct {
		set    *Set
		loaded []Plugin
		want   string
	}{
		{named, []Plugin{late, mute, pii}, ""},
		{unnamed, nil, ""},
		{unread, []Plugin{pii, pii}, ""},
		{named, []Plugin{{Name: "pie"}}, "did you mean pie?"},
		{named, []Plugin{late}, "b.wasm runs only at result; move the rule to mcphost.result"},
		{named, []Plugin{mute}, "c.wasm never states any"},
		{named, []Plugin{pii, pii}, `both state facts as "pii"`},
		{unnamed, []Plugin{pii, pii}, `both state facts as "pii"`},
	} {
		if err := c.set.CheckFacts("s", c.loaded); c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil {
			t.Errorf("%v: %v", c.loaded, err)
		}
	}
}
