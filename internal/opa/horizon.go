package opa

import (
	"math"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A rate limit looks only at the latest entries of input.session.recent:
//
//	some call in input.session.recent
//	call.age_ms < 60000
//
// Where every rule reads the list in that way, the older entries can be left out of the input.

// NoHorizon is the horizon of rules that may look at a call of any age.
const NoHorizon = math.MaxInt64

var recentCalls = ast.InputRootRef.Append(ast.StringTerm("session")).Append(ast.StringTerm("recent"))

// Horizon returns the greatest age_ms at which an entry of input.session.recent can affect a decision at p.
func (s *Set) Horizon(p Point) int64 {
	var horizon int64
	if g := s.gates[p]; g != nil {
		for _, prog := range g.programs {
			horizon = max(horizon, prog.horizon)
		}
	}
	return horizon
}

func horizonOf(rules []*ast.Rule) (horizon int64) {
	var others selection // what the rules read outside such loops
	for _, rule := range rules {
		var reads selection
		reads.addReads(ast.InputRootRef, []*ast.Rule{rule})
		if !reads.overlaps([]string{"session", "recent"}) {
			continue
		}
		rest, uses := rule.Copy(), map[ast.Var]int{}
		walkRule(rule, func(node any) bool {
			if name, ok := node.(ast.Var); ok {
				uses[name]++
			}
			return false
		})
		ast.WalkBodies(rest, func(body ast.Body) bool {
			for _, expr := range body {
				entry, index := loopOverRecent(expr)
				if age, bounded := ageBound(body, entry); bounded && uses[index] == 1 {
					horizon = max(horizon, age)
					expr.Terms = ast.BooleanTerm(true)
				}
			}
			return false
		})
		others.addReads(ast.InputRootRef, []*ast.Rule{rest})
	}
	if others.overlaps([]string{"session", "recent"}) {
		return NoHorizon
	}
	return horizon
}

// loopOverRecent matches ENTRY = input.session.recent[INDEX], which is what "some" and ":=" become.
func loopOverRecent(expr *ast.Expr) (entry, index ast.Var) {
	if !isBare(expr) || !expr.IsEquality() {
		return "", ""
	}
	ref, _ := expr.Operand(1).Value.(ast.Ref)
	if len(ref) != len(recentCalls)+1 || !ref.HasPrefix(recentCalls) {
		return "", ""
	}
	entry, _ = expr.Operand(0).Value.(ast.Var)
	index, _ = ref[len(recentCalls)].Value.(ast.Var)
	return entry, index
}

// ageBound finds the condition ENTRY.age_ms < NUMBER, or <=.
func ageBound(body ast.Body, entry ast.Var) (age int64, found bool) {
	field := ast.Ref{ast.NewTerm(entry), ast.StringTerm("age_ms")}
	for _, expr := range body {
		call := asCall(expr)
		if entry == "" || !isBare(expr) || len(call) != 3 || !slices.Contains([]*ast.Builtin{ast.LessThan, ast.LessThanEq}, builtinOf(call)) {
			continue
		}
		if number, ok := call[2].Value.(ast.Number); ok && field.Equal(call[1].Value) {
			return number.Int64()
		}
	}
	return 0, false
}

func isBare(expr *ast.Expr) bool { return !expr.Negated && len(expr.With) == 0 }
