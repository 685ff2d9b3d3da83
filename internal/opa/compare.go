package opa

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/mcphost/mcphost/internal/opa/internal/survey"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Server is a real server's tools, with the policies that apply to it.
type Server struct {
	Input    json.RawMessage   // input.server
	Tools    []json.RawMessage // each as input.tool
	Policies *Set
}

func (s Server) convert(ctx context.Context) (identity *ast.Term, tools []*ast.Term, err error) {
	if identity, err = convertJSON(ctx, s.Input, everything); err != nil {
		return nil, nil, err
	}
	for i, text := range s.Tools {
		tool, err := convertJSON(ctx, text, everything)
		if err != nil {
			return nil, nil, fmt.Errorf("tool %d of %s: %w", i+1, keyword(identity, "name"), err)
		}
		tools = append(tools, tool)
	}
	return identity, tools, nil
}

// A Comparison is how policies and servers fit together.
type Comparison struct {
	Mistakes []Problem   `json:"mistakes"` // what keeps a rule from applying to these servers as it is written
	Notes    []Problem   `json:"notes"`
	Tools    []ToolRules `json:"tools"`
}

// ToolRules are the rules of mcphost.tool, mcphost.call and mcphost.result that can apply to one
// tool, in calls that have no arguments but those it declares.
type ToolRules struct {
	Server string  `json:"server"`
	Tool   string  `json:"tool"`
	Rules  []Touch `json:"rules"`
}

// A Touch is a rule that can apply to a tool. Allow rules that can never hold for it show as one
// "deny", at the first of them.
type Touch struct {
	Point  Point  `json:"point"`
	Effect string `json:"effect"`
	Always bool   `json:"always"` // whatever the arguments and the session
	Title  string `json:"title,omitempty"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

// Compare looks up what the rules mention among the servers' tools, without calling any.
// configured names all the servers of a config file, if these are that file's.
func Compare(ctx context.Context, servers []Server, configured ...string) (Comparison, error) {
	c := &comparison{lookups: map[lookupKey]*lookup{}, wanted: map[place]bool{}, applied: map[place]bool{}, uses: map[useKey]*use{}, dodges: map[dodge][]string{}, servers: slices.Clone(configured)}
	for _, server := range servers {
		c.servers = append(c.servers, wire.ParseValue(server.Input).Get("name").Text())
	}
	result := Comparison{Tools: []ToolRules{}}
	for _, server := range servers {
		rows, err := c.addServer(ctx, server)
		if err != nil {
			return result, err
		}
		result.Tools = append(result.Tools, rows...)
	}
	var mistakes problems
	for key, l := range c.lookups {
		switch {
		case !l.missing || l.found:
		// A policy may serve other configs too, so only a near miss is a mistake.
		case l.Kind == survey.ServerName && suggest(fieldName(l.Term), configured, "") == "":
			c.notes.add(key.place, "%s", l.describe())
		default:
			mistakes.add(key.place, "%s", l.describe())
		}
	}
	c.reportUses(&mistakes)
	c.reportDodges(&mistakes)
	for where := range c.wanted {
		if !c.applied[where] {
			c.notes.add(where, "this rule applies to none of these tools")
		}
	}
	result.Mistakes, result.Notes = mistakes.list(), c.notes.list()
	return result, context.Cause(ctx)
}

type comparison struct {
	lookups map[lookupKey]*lookup
	wanted  map[place]bool // the rules that could apply to some tool
	applied map[place]bool // and those that do
	uses    map[useKey]*use
	dodges  map[dodge][]string // the tools on which each works
	notes   problems
	servers []string // the names that are known
}

func (c *comparison) addServer(ctx context.Context, server Server) (rows []ToolRules, err error) {
	identity, tools, err := server.convert(ctx)
	if err != nil {
		return nil, err
	}
	onServer := ast.Item(ast.InternedTerm("server"), identity)
	var inputs []ast.Object
	var names []string
	for i, tool := range tools {
		// Unlike the rest, this differs from one run to the next.
		tool = ast.NewTerm(tool.Value.(ast.Object).Diff(ast.NewObject(ast.Item(ast.InternedTerm("changed"), tool))))
		inputs, names = append(inputs, ast.NewObject(onServer, ast.Item(ast.InternedTerm("tool"), tool))), append(names, fieldName(keyword(tool, "name")))
		rows = append(rows, ToolRules{Server: fieldName(keyword(identity, "name")), Tool: names[i], Rules: []Touch{}})
	}
	for _, prog := range server.Policies.programsAt(Connect) {
		c.lookUpTools(prog, prog.toolsOfCalls(), names)
	}
	gates := make([][]gateRule, len(inputs))
	for _, prog := range server.Policies.programsAt(Tool, Call, Result) {
		surveyor := &survey.Surveyor{Compiler: prog.compiler, Data: prog.data.root, Function: pureFunction}
		rules := prog.entryRules()
		for _, rule := range rules {
			// With the tool left open, a comparison with a misspelt name does not end the rule.
			anyTool := c.run(ctx, surveyor, rule, survey.Known{Fields: ast.NewObject(onServer)}).Mentions
			c.lookUpTools(prog, anyTool, names)
			c.tryNameTests(prog, anyTool, names)
			anywhere := c.run(ctx, surveyor, rule, survey.Known{Fields: ast.NewObject()})
			c.lookUpServers(prog, anywhere.Mentions)
			// A rule that the settings switch off is as it should be.
			if !prog.isBuiltin() && anywhere.Applies != survey.Never {
				c.wanted[at(rule.Location)] = true
			}
		}
		for i := 0; i < len(inputs) && ctx.Err() == nil; i++ {
			touches, surveyed := c.addTool(ctx, prog, surveyor, rules, inputs[i])
			rows[i].Rules, gates[i] = append(rows[i].Rules, touches...), append(gates[i], surveyed...)
		}
	}
	for i, input := range inputs {
		c.findDodges(ctx, gates[i], input)
	}
	return rows, nil
}

func (c *comparison) addTool(ctx context.Context, prog *program, surveyor *survey.Surveyor, rules []*ast.Rule, input ast.Object) (touches []Touch, gates []gateRule) {
	touch := func(rule *ast.Rule, effect string, always bool) {
		touches = append(touches, Touch{prog.point, effect, always, prog.titleOf(rule), rule.Location.File, rule.Location.Row})
	}
	var firstAllow *ast.Rule
	tool := input.Get(ast.InternedTerm("tool"))
	// A rule about an argument is not listed for each tool that a stray one could be sent to.
	declared := survey.Known{Fields: input, Arguments: argumentsOf(tool).onlyNames()}
	for _, rule := range rules {
		outcome := c.run(ctx, surveyor, rule, survey.Known{Fields: input})
		c.lookUpArguments(prog, outcome.Mentions, tool)
		c.addUses(prog, outcome.Mentions, tool)
		if name := ruleName(rule); prog.point != Result && (name == "deny" || name == "ask" || name == "allow") {
			gates = append(gates, gateRule{prog, surveyor, rule, outcome})
		}
		if applies := c.run(ctx, surveyor, rule, declared).Applies; applies != survey.Never {
			touch(rule, ruleName(rule), applies == survey.Always && !rule.Default)
		}
		if effectOf(rule).boolean {
			firstAllow = cmp.Or(firstAllow, rule)
		}
		if outcome.Applies != survey.Never {
			c.applied[at(rule.Location)] = true
		}
	}
	if firstAllow != nil && !slices.ContainsFunc(touches, func(t Touch) bool { return t.Effect == "allow" }) {
		touch(firstAllow, "deny", true)
	}
	return touches, gates
}

func (c *comparison) run(ctx context.Context, surveyor *survey.Surveyor, rule *ast.Rule, known survey.Known) survey.Outcome {
	outcome := surveyor.Survey(ctx, rule, known)
	if outcome.GaveUp {
		c.notes.add(at(rule.Location), "this rule branches too much for all its names to be checked")
	}
	return outcome
}

func (s *Set) programsAt(points ...Point) (programs []*program) {
	for _, p := range points {
		if s.Has(p) {
			programs = append(programs, s.gates[p].programs...)
		}
	}
	return programs
}

func pureFunction(name string) topdown.BuiltinFunc {
	if name == pathWithin.Name || name == pathResolve.Name {
		return nil
	} else if ours := builtins[name]; ours != nil {
		return ours.Func
	} else if builtin := ast.BuiltinMap[name]; builtin == nil || builtin.Nondeterministic {
		return nil
	}
	return topdown.GetBuiltin(name)
}

// A lookup is the search for one mention, over all the servers and tools that its rule can apply to.
// Finding it once is enough, since one rule or one list may serve them all.
type lookup struct {
	survey.Mention
	found, missing bool
	tools          []string        // that lack it
	candidates     map[string]bool // what there is instead
}

type lookupKey struct {
	place
	kind       survey.Kind
	path, term string
}

// lookupOf returns nil for the lists in built-in policies, which are meant for any server, and for
// a mention of no name.
func (c *comparison) lookupOf(prog *program, m survey.Mention) *lookup {
	if m.Term == nil || prog.isBuiltin() && len(m.From) <= len(settingsRoot) {
		return nil
	}
	key := lookupKey{at(m.Location), m.Kind, argumentName(m.Path), m.Term.String()}
	if c.lookups[key] == nil {
		c.lookups[key] = &lookup{Mention: m, candidates: map[string]bool{}}
	}
	return c.lookups[key]
}

func (l *lookup) miss(candidates []string) {
	l.missing = true
	for _, candidate := range candidates {
		l.candidates[candidate] = true
	}
}

func (c *comparison) lookUpTools(prog *program, mentions []survey.Mention, names []string) {
	sorted := slices.Sorted(slices.Values(names))
	// A list may hold names beside patterns, which another rule matches.
	skipPatterns := prog.matchesVariablePatterns()
	for _, m := range mentions {
		l := c.lookupOf(prog, m)
		if l != nil && m.Kind == survey.LoweredToolName && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, fieldName(m.Term)) }) {
			l.found = true
		} else if l != nil && (m.Kind == survey.ToolName || m.Kind == survey.LoweredToolName) && (!skipPatterns || !strings.Contains(fieldName(m.Term), "*")) {
			if _, found := slices.BinarySearch(sorted, fieldName(m.Term)); found {
				l.found = true
			} else {
				l.miss(names)
			}
		}
	}
}

func (c *comparison) lookUpServers(prog *program, mentions []survey.Mention) {
	for _, m := range mentions {
		if l := c.lookupOf(prog, m); l != nil && m.Kind == survey.ServerName && !slices.Contains(c.servers, fieldName(m.Term)) {
			l.miss(c.servers)
		}
	}
}

func (c *comparison) lookUpArguments(prog *program, mentions []survey.Mention, tool *ast.Term) {
	arguments := argumentsOf(tool)
	for _, m := range mentions {
		l := c.lookupOf(prog, m)
		if l == nil || l.found || m.Kind != survey.ArgumentName && m.Kind != survey.ArgumentValue {
			continue
		}
		var candidates []string
		var described shape
		if m.Kind == survey.ArgumentName {
			described = arguments.at(m.Path[:len(m.Path)-1])
			names, open := described.names()
			// Where other names are taken too, only a near miss is a mistake.
			candidates, l.found = names, slices.Contains(names, fieldName(m.Term)) || open && suggest(fieldName(m.Term), names, "") == ""
		} else {
			described = arguments.at(m.Path)
			if text := fieldName(m.Term); looksLikeGlob(text) && !prog.matchesVariablePatterns() {
				c.notes.add(at(m.Location), "* is no wildcard in a comparison; for a pattern, write glob.match(%s, null, %s)", m.Term, argumentName(m.Path))
			}
			for _, value := range described.values() {
				candidates = append(candidates, value.String())
			}
			l.found = len(described.parts) > 0 && candidates == nil || slices.ContainsFunc(described.values(), m.Term.Equal)
		}
		// With no parts, what it lies in is missing, and that has a mention of its own.
		if !l.found && len(described.parts) > 0 {
			l.miss(candidates)
			l.tools = append(l.tools, fieldName(keyword(tool, "name")))
		}
	}
}

func (l *lookup) describe() string {
	candidates, name, origin := slices.Sorted(maps.Keys(l.candidates)), fieldName(l.Term), ""
	if l.From.HasPrefix(settingsRoot) {
		origin = " (from the setting " + settingName(l.From) + ")"
	} else if len(l.From) > 1 {
		origin = " (from " + l.From.String() + ")"
	}
	remedy := "use one of " + someOf(candidates, 12)
	switch tools := someOf(sortedSet(l.tools), 3); l.Kind {
	case survey.ToolName, survey.LoweredToolName:
		remedy = suggest(name, candidates, "mcphost tools lists those there are")
		if _, own, _ := strings.Cut(name, "__"); l.candidates[own] {
			remedy = "policies see a server's own names, so write " + own
		} else if strings.Contains(name, "*") {
			remedy = "* is no wildcard here, so write " + globTest(l.Term)
		}
		return fmt.Sprintf("there is no tool %s%s; %s", l.Term, origin, remedy)
	case survey.ServerName:
		return fmt.Sprintf("no server here is named %s%s; %s", l.Term, origin, suggest(name, candidates, "there is only "+someOf(candidates, 12)))
	case survey.ArgumentName:
		if len(candidates) == 0 {
			remedy = "no names are declared there"
		}
		return fmt.Sprintf("%s%s is not an argument of %s; %s", argumentName(l.Path), origin, tools, suggest(name, candidates, remedy))
	default:
		return fmt.Sprintf("%s of %s is never %s%s; %s", argumentName(l.Path), tools, l.Term, origin, suggest(l.Term.String(), candidates, remedy))
	}
}

func argumentName(path ast.Ref) string {
	return ast.InputRootRef.Append(ast.InternedTerm("arguments")).Concat(path).String()
}

func someOf(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s or %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
