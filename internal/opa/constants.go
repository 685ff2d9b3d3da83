package opa

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// A constant is a rule whose value depends only on the policy, its data and its settings.
// OPA would work it out again in each evaluation.
type constant struct {
	path  ast.Ref
	value atomic.Pointer[ast.Term] // nil until an evaluation has needed it
}

// constants are found by the last name of their path.
type constants map[ast.String][]*constant

func findConstants(part part) constants {
	search := variation{part.src, map[*ast.Rule]bool{}}
	found, seen := constants{}, map[string]bool{}
	for _, rule := range part.rules {
		path := rule.Ref()
		if len(rule.Head.Args) > 0 || len(rule.Head.Ref()) > 1 || seen[path.String()] {
			continue
		}
		seen[path.String()] = true
		if !search.at(path) {
			name := ast.String(ruleName(rule))
			found[name] = append(found[name], &constant{path: path})
		}
	}
	return found
}

// A variation finds the rules that read the input, the clock, chance or the disk, or that print.
type variation struct {
	src   *source
	known map[*ast.Rule]bool
}

func (v variation) at(path ast.Ref) bool { return slices.ContainsFunc(v.src.rulesAt(path), v.in) }

func (v variation) in(rule *ast.Rule) bool {
	varies, known := v.known[rule]
	if known {
		return varies
	}
	v.known[rule] = true // in case of recursion
	walkRule(rule, func(node any) bool {
		switch node := node.(type) {
		case ast.Var:
			varies = varies || node.Equal(ast.InputRootDocument.Value)
		case ast.Ref:
			varies = varies || isImpure(node.String()) || node.HasPrefix(ast.DefaultRootRef) && v.at(node)
		}
		return varies
	})
	v.known[rule] = varies
	return varies
}

func isImpure(name string) bool {
	if builtin := ast.BuiltinMap[name]; builtin != nil {
		// Whether a certificate holds depends on the time, which OPA does not declare.
		return builtin.Nondeterministic || builtin == ast.Print || strings.HasPrefix(name, "crypto.x509.")
	}
	return builtins[name] != nil && name != pathNames.Name
}

func (all constants) at(path ast.Ref) *constant {
	name, _ := path[len(path)-1].Value.(ast.String)
	for _, c := range all[name] {
		if c.path.Equal(path) {
			return c
		}
	}
	return nil
}

// A ruleCache holds the values of rules for one evaluation, and starts with the known constants.
type ruleCache struct {
	topdown.VirtualCache
	constants constants
	depth     int // of "with", under which nothing is constant
	learnt    map[*constant]*ast.Term
}

func (c *ruleCache) Push() {
	c.depth++
	c.VirtualCache.Push()
}

func (c *ruleCache) Pop() {
	c.depth--
	c.VirtualCache.Pop()
}

func (c *ruleCache) constant(path ast.Ref) *constant {
	if c.depth > 0 || len(path) == 0 {
		return nil
	}
	return c.constants.at(path)
}

func (c *ruleCache) Get(path ast.Ref) (value *ast.Term, undefined bool) {
	if known := c.constant(path); known != nil {
		if value := known.value.Load(); value != nil {
			return value, false
		}
	}
	return c.VirtualCache.Get(path)
}

func (c *ruleCache) Put(path ast.Ref, value *ast.Term) {
	if known := c.constant(path); known != nil && value != nil {
		if c.learnt == nil {
			c.learnt = map[*constant]*ast.Term{}
		}
		c.learnt[known] = value
	}
	c.VirtualCache.Put(path, value)
}

// keep passes the constants on to later evaluations. It is only for one that has succeeded,
// since OPA carries on after an error in a built-in, with values that lack what that would have given.
func (c *ruleCache) keep() {
	for known, value := range c.learnt {
		known.value.Store(value.Copy())
	}
}
