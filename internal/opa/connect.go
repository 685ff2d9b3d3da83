package opa

import (
	"net/url"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/mcphost/mcphost/internal/opa/internal/survey"
)

// NeedsSandbox returns the sources with rules in mcphost.connect, which only a sandbox can
// apply. It leaves out the built-in ones, which are of use without one.
func (s *Set) NeedsSandbox() (sources []string) {
	for _, prog := range s.programsAt(Connect) {
		if !prog.isBuiltin() {
			sources = append(sources, prog.source)
		}
	}
	return sortedSet(sources)
}

// checkHost reports a constant that input.host never is, since a deny rule with it would let all pass.
func (c *checker) checkHost(field, compared fact) {
	if c.point != Connect || field.schema == nil || field.schema != inputSchemas[Connect]().root.Properties["host"] {
		return
	}
	values := compared.strings()
	for _, value := range values {
		// A list that has the right spelling too may serve other rules as well.
		switch host := hostAsJudged(value); {
		case strings.Contains(value, "*") && len(values) > 1: // another rule may match it as a pattern
		case strings.Contains(value, "*"):
			c.report("* is no wildcard in a comparison; write glob.match(%q, null, input.host)", value)
		case !slices.Contains(values, host):
			c.report("input.host is never %q; write %q, and test input.port by itself", value, host)
		}
	}
}

func hostAsJudged(text string) string {
	host := strings.ToLower(text)
	if !strings.Contains(host, "://") && (strings.Count(host, ":") < 2 || host[0] == '[') {
		host = "//" + host
	}
	if u, err := url.Parse(host); err == nil && u.Host != "" {
		host = u.Hostname()
	}
	if host == "127.0.0.1" || host == "::1" {
		return "localhost"
	}
	return strings.TrimSuffix(strings.TrimPrefix(host, "//"), ".")
}

// toolsOfCalls returns the constants that a program of mcphost.connect compares with the name of
// a call's tool. A survey cannot find them, since it knows no list of calls.
func (p *program) toolsOfCalls() (mentions []survey.Mention) {
	tests := []string{ast.Equality.Name, ast.Equal.Name, ast.NotEqual.Name, ast.Member.Name}
	for _, module := range p.compiler.Modules {
		for _, rule := range module.Rules {
			var holders []*ast.Term // the variables that the compiler has put a name in
			isName := func(term *ast.Term) bool { return isToolName(term) || slices.ContainsFunc(holders, term.Equal) }
			ast.WalkExprs(rule, func(e *ast.Expr) bool {
				operands := e.Operands()
				if len(operands) < 2 || !slices.Contains(tests, e.Operator().String()) {
					return false
				}
				name, other := operands[0], operands[1]
				if !isName(name) {
					name, other = other, name
				}
				if _, isVariable := other.Value.(ast.Var); isVariable && isName(name) && e.IsEquality() {
					holders = append(holders, other)
				}
				for _, term := range append(members(other.Value), other) {
					if _, isText := term.Value.(ast.String); isText && isName(name) {
						mentions = append(mentions, survey.Mention{Kind: survey.ToolName, Term: term, Location: e.Location})
					}
				}
				return false
			})
		}
	}
	return mentions
}

func isToolName(term *ast.Term) bool {
	ref, _ := term.Value.(ast.Ref)
	return len(ref) > 2 && !ref.HasPrefix(ast.DefaultRootRef) && ref[len(ref)-2].Equal(ast.InternedTerm("tool")) && ref[len(ref)-1].Equal(ast.InternedTerm("name"))
}
