package opa

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Most rules are about some methods or tools, and say so in a condition. For any other, the
// input need not even be built.

var subjects = map[Point]ast.Ref{
	Message: ast.InputRootRef.Append(ast.StringTerm("method")),
	Call:    ast.InputRootRef.Append(ast.StringTerm("tool")).Append(ast.StringTerm("name")),
}

// Concerns is Has for one method at [Message], or one tool at [Call].
func (s *Set) Concerns(p Point, name string) bool {
	g := s.gates[p]
	return g != nil && slices.ContainsFunc(g.programs, func(prog *program) bool { return prog.scope == nil || prog.scope[name] })
}

// scopeOf returns the only methods or tools on which a part can have an effect, or nil for any.
func scopeOf(part part) map[string]bool {
	subject, scope := subjects[part.point], map[string]bool{}
	for _, rule := range part.entries {
		if subject == nil || rule.Head.RuleKind() != ast.MultiValue { // an allow refuses what it is not about
			return nil
		}
		var names []string
		for i := 0; i < len(rule.Body) && names == nil; i++ {
			names = requiredNames(rule.Body[i], subject)
		}
		if names == nil {
			return nil
		}
		for _, name := range names {
			scope[name] = true
		}
	}
	return scope
}

// requiredNames matches SUBJECT == "name" and SUBJECT in {"name", ...}.
func requiredNames(expr *ast.Expr, subject ast.Ref) (names []string) {
	call := asCall(expr)
	if !isBare(expr) || len(call) != 3 || !subject.Equal(call[1].Value) {
		return nil
	}
	var terms []*ast.Term
	switch builtinOf(call) {
	case ast.Equal:
		terms = call[2:]
	case ast.Member:
		terms = members(call[2].Value)
	}
	for _, term := range terms {
		name, ok := term.Value.(ast.String)
		if !ok {
			return nil
		}
		names = append(names, string(name))
	}
	return names
}
