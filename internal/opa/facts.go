package opa

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// This file is about input.facts, which plugins fill. Only the caller knows which are loaded.

const factsField = "facts"

// A Plugin is one that is loaded for a server.
type Plugin struct {
	Name, File  string
	Points      []string // "call", "result" or "message"
	StatesFacts bool
}

// noteFacts remembers where a rule first names a plugin, if path does so.
func (c *checker) noteFacts(path ast.Ref) {
	if len(path) != 3 || !path.HasPrefix(ast.InputRootRef) || fieldName(path[1]) != factsField {
		return
	}
	if name, ok := path[2].Value.(ast.String); ok && c.plugins[string(name)] == (place{}) {
		c.plugins[string(name)] = c.here
	}
}

// FactsNamed returns the plugins whose facts some rule reads by name, sorted.
func (s *Set) FactsNamed() []string {
	var names []string
	for _, prog := range s.programsAt(points...) {
		names = slices.AppendSeq(names, maps.Keys(prog.plugins))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Redacts reports whether there is a redact rule at p, which a plugin might undo.
func (s *Set) Redacts(p Point) bool {
	return s.Has(p) && slices.ContainsFunc(s.gates[p].programs, func(prog *program) bool {
		return slices.ContainsFunc(prog.outputs, func(o output) bool { return o.effect.name == "redact" })
	})
}

// CheckFacts reports the rules that read facts which a server's plugins can never give,
// or which two of them would give under one name.
func (s *Set) CheckFacts(server string, loaded []Plugin) error {
	var ps problems
	for _, prog := range s.programsAt(Call, Result, Message) {
		for name, where := range prog.plugins {
			if flaw := flawInFacts(name, prog.point, loaded); flaw != "" {
				ps.add(where, "the facts of %q cannot come for the server %s, since %s", name, server, flaw)
			}
		}
		for _, p := range loaded {
			rivals := slices.DeleteFunc(slices.Clone(loaded), func(other Plugin) bool { return other.Name != p.Name || !other.states(prog.point) })
			where, named := prog.plugins[p.Name]
			if !named {
				where = inFile(prog.source)
			}
			if len(rivals) > 1 && (named || prog.readsAllFacts) {
				ps.add(where, `%s and %s both state facts as %q for the server %s; give one of them another "name" in its entry in a config file`,
					rivals[0].File, rivals[1].File, p.Name, server)
			}
		}
	}
	return ps.err()
}

// states reports whether the plugin can have facts about a message that reaches a point.
func (p Plugin) states(at Point) bool {
	return p.StatesFacts && (at == Message || slices.Contains(p.Points, string(at)))
}

func flawInFacts(name string, at Point, loaded []Plugin) string {
	var names []string
	var flaw string
	for _, p := range loaded {
		names = append(names, p.Name)
		switch {
		case p.Name != name:
		case p.states(at):
			return ""
		case !p.StatesFacts:
			flaw = p.File + " never states any; use a plugin that does"
		default:
			flaw = p.File + " runs only at " + strings.Join(p.Points, " and ") + "; move the rule to mcphost." + p.Points[0]
		}
	}
	const load = `load it with --plugin, or under "plugins" in the config`
	switch {
	case flaw != "":
		return flaw
	case len(names) == 0:
		return "it has no plugins; " + load
	}
	return "its plugins are named " + strings.Join(names, ", ") + "; " + suggest(name, names, load)
}

// readsAllFacts reports whether rules can see a plugin's facts without naming it.
func readsAllFacts(rules []*ast.Rule) bool {
	var reads selection
	reads.addReads(ast.InputRootRef, rules)
	facts := reads.field(factsField)
	return facts != nil && facts.whole
}
