package opa

import (
	"strings"
	"testing"
)

func TestConcerns(t *testing.T) {
	const isA = `deny contains "no" if input.tool.name == "a"` + "\n"
	for rules, want := range map[string]string{
		isA: "a",
		isA + `ask contains "?" if { input.arguments.x; input.tool.name in {"b"} }`: "ab",
		`label contains "l" if input.tool.name in ["b", "c"]`:                       "bc",
		isA + `warn contains "w" if input.arguments.x`:                              "abc",
		`allow if input.tool.name == "a"`:                                           "abc",
		`deny contains "no" if not input.tool.name == "a"`:                          "abc",
		`deny contains "no" if input.tool.name != "a"`:                              "abc",
		`deny contains "no" if input.tool.name in {"a", input.arguments.x}`:         "abc",
		`deny contains "no" if input.tool.name == input.arguments.x`:                "abc",
		`deny contains "no" if count([1 | input.tool.name == "a"]) == 0`:            "abc",
		`deny contains "no" if input.tool.name == "a" with input.tool.name as "a"`:  "abc",
		`deny := {"no"} if { input.tool.name == "a" } else := {"nor"}`:              "abc",
	} {
		set := loadRules(t, rules)
		for _, tool := range []string{"a", "b", "c"} {
			if got := set.Concerns(Call, tool); got != strings.Contains(want, tool) {
				t.Errorf("%s\nconcerns %s: %v", rules, tool, got)
			}
		}
	}
}

func TestPathPoliciesLeaveOtherMethodsAlone(t *testing.T) {
	set := mustLoad(t, Options{Sources: []string{"builtin:protect-secret-files"}})
	if set.Concerns(Message, "tools/call") || !set.Concerns(Message, "resources/read") {
		t.Error("its message rules should be about resources alone")
	}
}
