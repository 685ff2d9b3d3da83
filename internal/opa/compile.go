package opa

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// A source is one --policy, parsed.
type source struct {
	name   string
	parsed modules
	data   *documents

	// resolved has the same rules in the same order, in the form that is easiest to analyse:
	// imports and rule names are full references, and each local variable has a name of its own.
	resolved *ast.Compiler
}

// A part is what one source says at one point.
type part struct {
	src     *source
	point   Point
	entries []*ast.Rule      // the rules that mcphost evaluates
	rules   []*ast.Rule      // those, and all that they use
	plugins map[string]place // whose facts they read, once they have been checked
}

func newCompiler() *ast.Compiler {
	return ast.NewCompiler().
		WithDefaultRegoVersion(ast.RegoV1).
		WithCapabilities(capabilities()).
		WithEnablePrintStatements(true).
		SetErrorLimit(0)
}

func resolveSource(name string, parsed modules, data *documents, ps *problems) *source {
	s := &source{name: name, parsed: parsed, data: data, resolved: newCompiler().WithOnlyStagesUpTo(ast.StageRewriteLocalVars)}
	if s.resolved.Compile(parsed); s.resolved.Failed() {
		s.explain(s.resolved.Errors, ps)
		return nil
	}
	s.checkOverlaps(ps)
	return s
}

func (s *source) rules() []*ast.Rule {
	var rules []*ast.Rule
	for _, name := range slices.Sorted(maps.Keys(s.resolved.Modules)) {
		rules = append(rules, s.resolved.Modules[name].Rules...)
	}
	return rules
}

// entryRules are the rules that mcphost itself evaluates at p.
func (s *source) entryRules(p Point) []*ast.Rule {
	return slices.DeleteFunc(s.rules(), func(rule *ast.Rule) bool { return !isEntryRule(rule, p) })
}

func isEntryRule(rule *ast.Rule, p Point) bool {
	return effectOf(rule) != nil && packageName(rule.Module) == p.packageName()
}

// rulesAt are the rules that a reference into data may evaluate.
func (s *source) rulesAt(ref ast.Ref) []*ast.Rule {
	return s.resolved.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
}

// reachableFrom returns entries and every rule that they may use.
func (s *source) reachableFrom(entries []*ast.Rule) []*ast.Rule {
	reached := map[*ast.Rule]bool{}
	var visit func(rules []*ast.Rule)
	visit = func(rules []*ast.Rule) {
		for _, rule := range rules {
			if reached[rule] {
				continue
			}
			reached[rule] = true
			walkRule(rule, func(node any) bool {
				if ref, ok := node.(ast.Ref); ok && ref.HasPrefix(ast.DefaultRootRef) {
					visit(s.rulesAt(ref))
				}
				return false
			})
		}
	}
	visit(entries)
	return slices.DeleteFunc(s.rules(), func(rule *ast.Rule) bool { return !reached[rule] })
}

// walkRule visits every node of a rule and its else branches. When visit returns true, the
// node's children are skipped.
func walkRule(rule *ast.Rule, visit func(node any) bool) {
	visitor := ast.NewGenericVisitor(visit)
	visitor.Walk(rule)
	// OPA's visitor leaves out the keys of a head such as a[input.x].b.
	for _, key := range rule.Head.Ref()[1:] {
		visitor.Walk(key)
	}
}

// only returns the parsed modules, cut down to the given resolved rules.
func (s *source) only(rules []*ast.Rule) modules {
	kept := modules{}
	for name, parsed := range s.parsed {
		module := *parsed
		module.Rules, module.Comments, module.Annotations = nil, nil, slices.Clone(parsed.Annotations)
		previousRow := parsed.Package.Location.Row
		for i, rule := range parsed.Rules {
			if slices.Contains(rules, s.resolved.Modules[name].Rules[i]) {
				module.Rules = append(module.Rules, rule)
			} else {
				module.Annotations = slices.DeleteFunc(module.Annotations, func(a *ast.Annotations) bool {
					return previousRow < a.Location.Row && a.Location.Row < rule.Location.Row
				})
			}
			previousRow = rule.Location.Row
		}
		if len(module.Rules) > 0 {
			kept[name] = &module
		}
	}
	return kept
}

// A program is one source's rules at one point, ready to evaluate.
type program struct {
	source   string
	point    Point
	compiler *ast.Compiler
	query    ast.Body
	outputs  []output
	data     *documents
	printer  *printer
	patterns patternCache

	constants constants
	horizon   int64
	scope     map[string]bool

	plugins       map[string]place // where it first reads the facts of each
	readsAllFacts bool

	notAllowed, needsApproval string // the reasons when no rule gives one
}

// An output is a variable of the query: an array with an entry rule's value, if it has one.
type output struct {
	variable ast.Var
	effect   *effect
	place    place
}

// compile leaves out the rules that part does not use, so that each point is checked against its
// own input schema.
func compile(part part, ps *problems) *program {
	src, p := part.src, part.point
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, inputSchemas[p]().document)
	// METADATA schemas stay off: they could replace ours, or fetch a $ref.
	compiler := newHardenedCompiler().WithSchemas(schemas).WithUseTypeCheckAnnotations(false)
	if compiler.Compile(src.only(part.rules)); compiler.Failed() {
		src.explain(compiler.Errors, ps)
		return nil
	}
	prog := &program{
		source:        src.name,
		point:         p,
		notAllowed:    fmt.Sprintf("not allowed by %s (%s)", src.name, p.packageName()),
		needsApproval: fmt.Sprintf("approval is required by %s (%s)", src.name, p.packageName()),
		compiler:      compiler,
		data:          src.data,
		plugins:       part.plugins,
		readsAllFacts: readsAllFacts(part.rules),
		constants:     findConstants(part),
		scope:         scopeOf(part),
		horizon:       horizonOf(part.rules),
	}
	// Querying the whole package would let an error in a helper that is not needed refuse the input.
	for _, rule := range part.entries {
		e := effectOf(rule)
		if !slices.ContainsFunc(prog.outputs, func(o output) bool { return o.effect == e }) {
			prog.outputs = append(prog.outputs, output{ast.Var(e.name), e, at(rule.Location)})
			prog.query.Append(ast.MustParseExpr(
				fmt.Sprintf("%[1]s = [value | data.%[2]s.%[1]s = value]", e.name, p.packageName())))
		}
	}
	return prog
}

// entryRules are the compiled rules that mcphost itself evaluates, in the order of the files and their lines.
func (p *program) entryRules() (rules []*ast.Rule) {
	for _, name := range slices.Sorted(maps.Keys(p.compiler.Modules)) {
		rules = append(rules, p.compiler.Modules[name].Rules...)
	}
	return slices.DeleteFunc(rules, func(rule *ast.Rule) bool { return !isEntryRule(rule, p.point) })
}

func (p *program) isBuiltin() bool { return strings.HasPrefix(p.source, builtinPrefix) }

// evaluate adds the program's verdict to d; w may be nil. It calls topdown directly, since package
// rego spends a goroutine, a transaction and a conversion to Go values on each evaluation.
func (p *program) evaluate(ctx context.Context, input *ast.Term, cancel topdown.Cancel, w *witness, d *Decision) error {
	now, _ := ctx.Value(timeKey{}).(time.Time) // OPA takes zero for the present
	query := topdown.NewQuery(p.query).
		WithCompiler(p.compiler).
		WithStore(p.data.store).
		WithTransaction(p.data.transaction).
		WithInput(input).
		WithTime(now).
		WithBuiltins(builtins).
		WithStrictBuiltinErrors(true).
		WithPrintHook(p.printer).
		WithMetrics(metrics.NoOp()).
		WithCancel(cancel)
	var cache *ruleCache
	if w != nil {
		query = query.WithQueryTracer(w).WithPrintHook(newPrinter(nil))
	} else if len(p.constants) > 0 {
		cache = &ruleCache{VirtualCache: topdown.NewVirtualCache(), constants: p.constants}
		query = query.WithVirtualCache(cache)
	}
	var values topdown.QueryResult
	err := query.Iter(ctx, func(result topdown.QueryResult) error {
		values = result
		return nil
	})
	if err != nil {
		return err
	}
	if cache != nil {
		cache.keep()
	}
	for _, out := range p.outputs {
		var value ast.Value
		if found := values[out.variable].Value.(*ast.Array); found.Len() > 0 {
			value = found.Elem(0).Value
		}
		if err := out.effect.apply(d, value, p); err != nil {
			return fmt.Errorf("%s: %s %w", out.place, out.effect.name, err)
		}
	}
	return nil
}

// explain turns the compiler's errors into problems with a remedy.
func (s *source) explain(errs ast.Errors, ps *problems) {
	// Where our own checks have spoken, the compiler repeats them less clearly.
	known := slices.Clone(*ps)
	for _, e := range errs {
		where := inFile(s.name)
		if e.Location != nil {
			where = at(e.Location)
		}
		if !known.has(where) {
			ps.add(where, "%s", s.describe(e))
		}
	}
}

func (s *source) describe(e *ast.Error) string {
	if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok {
		if slices.Contains(withheldBuiltins, name) {
			return name + " is not available, since policies cannot reach the network or the environment; pass what it needs with --set"
		}
		known := s.ruleNames()
		for _, builtin := range capabilities().Builtins {
			known = append(known, builtin.Name)
		}
		return e.Message + "; " + suggest(name, known, "define it, or import its package")
	}
	if e.Code == ast.UnsafeVarErr && strings.HasPrefix(e.Message, "var _ ") {
		return "[_] cannot loop here, as under not; write `not x in names`, or `every name in names { ... }`"
	}
	if words := strings.Fields(e.Message); e.Code == ast.UnsafeVarErr && len(words) > 1 && words[0] == "var" {
		known := append(s.ruleNames(), "input", "true", "false", "null")
		return e.Message + ", as nothing gives it a value; " + suggest(words[1], known, "assign it with :=, or quote it if it is a string")
	}
	cause := e.Message
	if _, pointsAtText := e.Details.(*ast.RefErrInvalidDetail); e.Details != nil && !pointsAtText {
		cause += " (" + strings.Join(strings.Fields(strings.Join(e.Details.Lines(), ", ")), " ") + ")"
	}
	switch {
	case strings.Contains(e.Message, "deprecated"):
		return cause + "; Rego v1 has dropped it, so use its replacement"
	case strings.HasPrefix(e.Message, "undefined ref"):
		return cause + "; check the spelling and the type of each step"
	case strings.Contains(e.Message, "conflicting rules"):
		return cause + "; give all rules of one name the same form"
	case strings.Contains(e.Message, "arity mismatch"):
		return cause + "; pass the operands that it wants"
	case strings.HasSuffix(e.Message, "assigned above"):
		return cause + "; a variable gets one value, so use another name, or == to compare"
	case e.Code == ast.RecursionErr:
		return cause + "; Rego has no recursion, so use walk or graph.reachable"
	case e.Code == ast.TypeErr && e.Details != nil:
		return cause + "; make the types agree"
	}
	return cause + "; correct the rule"
}

func (s *source) ruleNames() []string {
	var names []string
	for _, rule := range s.rules() {
		names = append(names, ruleName(rule))
	}
	return names
}

// OPA's rule index skips a rule that tests a value of the wrong type with one of these, where
// running it would be an error. A rule against "/etc/x" would then let ["/etc/x"] through.
var indexedStringTests = []*ast.Builtin{ast.StartsWith, ast.EndsWith, ast.AnyPrefixMatch, ast.AnySuffixMatch, ast.GlobMatch}

func newHardenedCompiler() *ast.Compiler {
	return newCompiler().
		WithStageAfterID(ast.StageRewriteLocalVars, ast.CompilerStageDefinition{Name: "CompleteReasons", Stage: completeReasons}).
		WithStageAfterID(ast.StageCheckDeprecatedBuiltins, ast.CompilerStageDefinition{Name: "Harden", Stage: harden})
}

// harden is the compiler stage between the last check and the building of the rule index.
func harden(compiler *ast.Compiler) *ast.Error {
	visitor := ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.Expr:
			if call := asCall(node); call != nil {
				call[0] = confine(call[0])
				node.Terms = []*ast.Term(hideFromIndex(call))
			}
		case *ast.With:
			node.Target, node.Value = confine(node.Target), confine(node.Value)
		}
		return false
	})
	for _, module := range compiler.Modules {
		visitor.Walk(module)
	}
	return nil
}

// hideFromIndex spells out that the result must be true, a form that the index leaves alone.
func hideFromIndex(call ast.Call) ast.Call {
	if builtin := builtinOf(call); slices.Contains(indexedStringTests, builtin) && len(call)-1 == builtin.Decl.Arity() {
		return append(call, ast.BooleanTerm(true))
	}
	return call
}
