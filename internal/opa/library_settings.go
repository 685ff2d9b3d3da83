package opa

import (
	"context"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// splitSettingChecks parts a built-in policy's deny rules that read no input from the rest. They
// test its settings, and one that holds would refuse everything, so they run once, as it loads.
func splitSettingChecks(whole part) (checks, rest part) {
	src := whole.src
	if !strings.HasPrefix(src.name, builtinPrefix) {
		return part{}, whole
	}
	var checking, others []*ast.Rule
	for _, rule := range whole.entries {
		var reads selection
		reads.addReads(ast.InputRootRef, src.reachableFrom([]*ast.Rule{rule}))
		if ruleName(rule) == "deny" && !reads.overlaps(nil) {
			checking = append(checking, rule)
		} else {
			others = append(others, rule)
		}
	}
	checks = part{src, whole.point, checking, src.reachableFrom(checking), nil}
	if len(others) == 0 {
		return checks, whole
	}
	return checks, part{src, whole.point, others, src.reachableFrom(others), whole.plugins}
}

func runSettingChecks(checks part, ps *problems) {
	if len(checks.entries) == 0 || len(*ps) > 0 {
		return
	}
	src := checks.src
	prog := compile(checks, ps)
	if prog == nil {
		return
	}
	prog.printer = newPrinter(nil)
	var d Decision
	if err := prog.evaluate(context.Background(), ast.ObjectTerm(), topdown.NewCancel(), nil, &d); err != nil {
		ps.add(inFile(src.name), "a setting cannot be used: %v; see `mcphost policy list %s`", err, strings.TrimPrefix(src.name, builtinPrefix))
	}
	for _, reason := range sortedSet(d.Reasons) {
		ps.add(inFile(src.name), "%s", reason)
	}
}
