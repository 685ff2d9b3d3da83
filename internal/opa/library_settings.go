package opa

import (
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// checkBuiltinSettings evaluates those deny rules of a built-in policy that read no input. They
// test its settings, and one that holds would refuse everything.
func checkBuiltinSettings(whole part, ps *problems) {
	src := whole.src
	if !strings.HasPrefix(src.name, builtinPrefix) || len(*ps) > 0 {
		return
	}
	entries := slices.DeleteFunc(slices.Clone(whole.entries), func(rule *ast.Rule) bool {
		var reads selection
		reads.addReads(ast.InputRootRef, src.reachableFrom([]*ast.Rule{rule}))
		return ruleName(rule) != "deny" || reads.overlaps(nil)
	})
	if len(entries) == 0 {
		return
	}
	prog := compile(part{src, whole.point, entries, src.reachableFrom(entries), nil}, ps)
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
