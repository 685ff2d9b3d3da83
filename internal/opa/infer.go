package opa

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A fact is what is known of a value before any input arrives. The zero fact knows nothing,
// and the checks say nothing about it.
type fact struct {
	kinds  kinds
	values []*ast.Term // it is one of these
	schema *schema

	literal *ast.Term // how it is written, when parts of it are not constant

	path     ast.Ref   // where it lies under input or data.settings
	optional bool      // reached through object.get, so it need not exist
	fallback ast.Value // the default of that object.get

	certain  bool        // it is never undefined
	given    bool        // a setting, a data file or a caller chose it, and might have chosen otherwise
	origin   ast.Call    // the call of a built-in that made it
	maker    string      // the built-in that made it or what holds it, and then its field, as in mcphost.paths.kind
	outcomes []*ast.Term // all that the rules for it can give, when that depends on a condition
}

func factOfValues(values ...*ast.Term) fact {
	f := fact{values: values}
	for _, value := range values {
		f.kinds |= kindOfValue(value.Value)
	}
	return f
}

func factOfSchema(s *schema) fact {
	if s == nil {
		return fact{}
	}
	return fact{schema: s, kinds: schemaKinds[s.Type]}
}

// constant returns the value, or nil unless there is exactly one.
func (f fact) constant() *ast.Term {
	if len(f.values) != 1 {
		return nil
	}
	return f.values[0]
}

// spellings returns the terms that the value may be, constant or not.
func (f fact) spellings() []*ast.Term {
	if f.literal != nil {
		return []*ast.Term{f.literal}
	}
	return f.values
}

func (f fact) isSetting() bool { return f.path.HasPrefix(settingsRoot) }

// anyKey stands in a path for a key that is not known.
var anyKey = ast.VarTerm("_")

// member is what is known of f[key]; a nil key is any key. It is absent if it cannot exist.
func (f fact) member(key *ast.Term) (m fact, absent bool) {
	if f.schema != nil {
		var s *schema
		s, absent = f.schema.member(key)
		m = factOfSchema(s)
		m.certain = f.certain && key != nil && slices.Contains(f.schema.Required, fieldName(key))
	} else {
		m = factOfValues(f.memberValues(key)...)
		absent = key != nil && len(f.values) > 0 && len(m.values) == 0
		m.certain = f.certain && f.constant() != nil && key != nil && !absent
	}
	if f.origin != nil && builtinOf(f.origin) == ast.Split { // the parts keep the case
		m.origin = f.origin
	}
	if m.maker = f.maker; f.maker != "" && key != nil && fieldName(key) != "" {
		m.maker += "." + fieldName(key)
		if words, ok := enumerated[m.maker]; ok {
			m.kinds, m.outcomes = stringKind, members(arrayOf(words, ast.StringTerm).Value)
		}
	}
	if key == nil {
		key = anyKey
	}
	if f.path != nil {
		m.path = f.path.Append(key)
	}
	m.optional, m.given = f.optional, f.given
	return m, absent
}

func (f fact) memberValues(key *ast.Term) (found []*ast.Term) {
	for _, value := range f.values {
		if key != nil {
			if member := value.Get(key); member != nil {
				found = append(found, member)
			}
			continue
		}
		// The members of a list play one role, but a rule may tell an object's apart by key.
		if kindOfValue(value.Value) == objectKind {
			return nil
		}
		found = append(found, members(value.Value)...)
	}
	return found
}

// name is how messages refer to the value.
func (f fact) name() string {
	switch {
	case f.path != nil:
		return f.path.String()
	case f.constant() != nil:
		return f.constant().String()
	}
	return "the value"
}

func (f fact) strings() (all []string) {
	for _, value := range f.values {
		if text, ok := value.Value.(ast.String); ok {
			all = append(all, string(text))
		}
	}
	return all
}

func (f fact) mayBe(value *ast.Term) bool { return slices.ContainsFunc(f.values, value.Equal) }

// factOf works out what is known of a term, following variables, parameters and simple rules.
func (c *checker) factOf(term *ast.Term) (f fact) {
	if known, ok := c.facts[term]; ok {
		return known
	}
	c.facts[term] = fact{} // ends recursion, which the compiler reports later
	defer func(back place) { c.here, c.facts[term] = back, f }(c.here)

	switch value := term.Value.(type) {
	case ast.Var:
		f = c.commonFact(c.bindings[value])
		f.certain, f.given = true, f.given || c.parameters.Contains(value)
		return f
	case ast.Ref:
		c.moveTo(term.Location)
		return c.factOfRef(value)
	case ast.Call:
		c.moveTo(term.Location)
		return c.factOfCall(value)
	}
	if ast.IsConstant(term.Value) {
		f = factOfValues(term)
		f.certain = true
		return f
	}
	return fact{kinds: kindOfValue(term.Value), literal: term, certain: c.allCertain(members(term.Value))}
}

func (c *checker) allCertain(terms []*ast.Term) bool {
	return !slices.ContainsFunc(terms, func(term *ast.Term) bool { return !c.factOf(term).certain })
}

// commonFact knows nothing of a parameter that gets different things from different callers.
func (c *checker) commonFact(terms []*ast.Term) fact {
	if len(terms) == 0 {
		return fact{}
	}
	first := c.factOf(terms[0])
	if slices.ContainsFunc(terms[1:], func(other *ast.Term) bool {
		return first.path == nil || !first.path.Equal(c.factOf(other).path)
	}) {
		return fact{}
	}
	return first
}

func (c *checker) factOfRef(ref ast.Ref) fact {
	switch {
	case ref.HasPrefix(ast.InputRootRef):
		return c.follow(fact{path: ast.InputRootRef, kinds: objectKind, schema: inputSchemas[c.point]().root, certain: true}, ref[1:])
	case ref.HasPrefix(settingsRoot):
		f := factOfValues(c.src.data.root.Get(settingsRoot[1]))
		f.path, f.given = settingsRoot, true
		return c.follow(f, ref[len(settingsRoot):])
	case !ref.HasPrefix(ast.DefaultRootRef):
		return c.follow(c.factOf(ref[0]), ref[1:])
	}
	rules := c.src.rulesAt(ref)
	if len(rules) == 0 && !settingsRoot.HasPrefix(ref.ConstantPrefix()) {
		return c.factOfData(ref)
	}
	if len(rules) == 0 {
		return fact{}
	}
	path := rules[0].Ref().ConstantPrefix()
	switch {
	case isStatic(ref) && len(ref) < len(path): // a package, or the start of rules' names
		return fact{kinds: objectKind, certain: true}
	case !ref.HasPrefix(path) || slices.ContainsFunc(rules, func(rule *ast.Rule) bool {
		return len(rule.Head.Args) > 0 || !rule.Ref().ConstantPrefix().Equal(path)
	}):
		return fact{}
	}
	return c.follow(c.factOfRules(rules), ref[len(path):])
}

// factOfRules is what is known of the value that the rules or functions of one name give.
func (c *checker) factOfRules(rules []*ast.Rule) fact {
	if slices.ContainsFunc(rules, func(rule *ast.Rule) bool { return !isStatic(rule.Ref()) }) {
		return fact{kinds: objectKind, certain: true}
	} else if rules[0].Head.RuleKind() == ast.MultiValue {
		return factOfSet(rules)
	}
	var f fact
	var outcomes []*ast.Term
	branches, certain := branchesOf(rules), false
	for i, branch := range branches {
		if branch.Head.Value == nil { // the compiler reports the mix of forms
			return fact{}
		}
		value := c.factOf(branch.Head.Value)
		if i == 0 {
			f = value
		} else {
			f = fact{kinds: f.kinds.or(value.kinds)}
		}
		certain = certain || value.certain && isUnconditional(branch)
		if ast.IsScalar(branch.Head.Value.Value) {
			outcomes = append(outcomes, branch.Head.Value)
		}
	}
	if f.certain = certain; len(outcomes) == len(branches) && (len(branches) > 1 || !certain) {
		f.outcomes = outcomes
	}
	if len(rules[0].Head.Args) > 0 { // the rest may hold for one caller only
		return fact{kinds: f.kinds, certain: f.certain, origin: f.origin, outcomes: f.outcomes, given: f.given}
	}
	return f
}

func factOfSet(rules []*ast.Rule) fact {
	f, set := fact{kinds: setKind, certain: true}, ast.NewSet()
	for _, rule := range rules {
		if rule.Head.Key == nil || !isUnconditional(rule) || !ast.IsConstant(rule.Head.Key.Value) {
			return f
		}
		set.Add(rule.Head.Key)
	}
	f.values = []*ast.Term{ast.NewTerm(set)}
	return f
}

// branchesOf returns the rules with their else branches.
func branchesOf(rules []*ast.Rule) (branches []*ast.Rule) {
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			branches = append(branches, branch)
		}
	}
	return branches
}

func isUnconditional(branch *ast.Rule) bool {
	parameters := ast.NewVarSet()
	for _, parameter := range branch.Head.Args {
		if name, ok := parameter.Value.(ast.Var); ok {
			parameters.Add(name)
		}
	}
	return len(parameters) == len(branch.Head.Args) && !slices.ContainsFunc(branch.Body, func(e *ast.Expr) bool { return !isTrue(e) })
}

// isTrue matches the condition that the parser gives a rule without any.
func isTrue(expr *ast.Expr) bool {
	term, ok := expr.Terms.(*ast.Term)
	return ok && !expr.Negated && term.Value == ast.Boolean(true)
}

// factOfData is for a reference that leads to no rule, and so must lead into a data file.
func (c *checker) factOfData(ref ast.Ref) fact {
	if known := ref.ConstantPrefix(); c.src.data.at(known) == nil {
		c.reportMissingData(known)
		return fact{}
	}
	f := factOfValues(c.src.data.root)
	f.certain, f.given = true, true
	return c.follow(f, ref[1:])
}

func (c *checker) factOfCall(call ast.Call) fact {
	keys, isLookup := lookupKeys(call)
	if builtin := builtinOf(call); builtin != nil && !isLookup {
		f := fact{kinds: kindsOfType(builtin.Decl.Result()), origin: call, maker: builtin.Name}
		if builtin == ast.TypeNameBuiltin {
			f.outcomes = members(ast.MustParseTerm(`["array", "boolean", "null", "number", "object", "set", "string"]`).Value)
		}
		// A rule for a string is often tested for whether the string could be made.
		f.certain = f.kinds.excludes(stringKind) && c.allCertain(call[1:])
		return f
	} else if !isLookup {
		if functions := c.src.functionsOf(call); len(functions) > 0 {
			return c.factOfRules(functions)
		}
		return fact{}
	}
	// A key that is not written out might be a whole path.
	if key := c.factOf(call[2]); kindOfValue(call[2].Value) != arrayKind && !key.kinds.excludes(arrayKind) {
		return fact{}
	}
	object := c.factOf(call[1])
	if object.path == nil {
		return fact{}
	}
	object.optional = true
	f := c.follow(object, keys)
	f.fallback, f.certain = call[3].Value, object.certain && !f.isSetting()
	if !f.isSetting() {
		f.kinds = f.kinds.or(c.factOf(call[3]).kinds)
	}
	return f
}

// functionsOf returns the rules that a call runs, or none for a built-in.
func (s *source) functionsOf(call ast.Call) []*ast.Rule {
	if operator, ok := call[0].Value.(ast.Ref); ok && operator.HasPrefix(ast.DefaultRootRef) {
		return s.resolved.GetRulesExact(operator)
	}
	return nil
}

func builtinOf(call ast.Call) *ast.Builtin {
	all := capabilities().Builtins
	if i, found := slices.BinarySearchFunc(all, call[0].String(), func(b *ast.Builtin, name string) int { return strings.Compare(b.Name, name) }); found {
		return all[i]
	}
	return nil
}

// follow takes steps into a value, and reports the first that leads nowhere.
func (c *checker) follow(f fact, steps []*ast.Term) fact {
	for _, step := range steps {
		if !c.checkCollection(f) {
			return fact{}
		}
		key := c.factOf(step).constant()
		c.checkKey(f, step)
		member, absent := f.member(key)
		if absent && f.path != nil {
			c.reportAbsent(f, key)
			return fact{}
		}
		f = member
		c.noteFacts(f.path)
	}
	return f
}

// bindings maps the local variables of resolved rules to the terms that give them their values.
// A function's parameter has one term for each call.
type bindings map[ast.Var][]*ast.Term

func findBindings(src *source, rules []*ast.Rule) bindings {
	b := bindings{}
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			b.addAssignments(branch)
		}
		walkRule(rule, func(node any) bool {
			if call := asCall(node); call != nil {
				b.addArguments(src, call)
			}
			return false
		})
	}
	return b
}

// asCall returns the call that node is, whether it stands as a statement or inside one.
func asCall(node any) ast.Call {
	switch node := node.(type) {
	case ast.Call:
		return node
	case *ast.Expr:
		terms, _ := node.Terms.([]*ast.Term)
		return terms
	}
	return nil
}

// addAssignments relies on the compiler having turned := and some...in into an equation
// that is its variable's first mention.
func (b bindings) addAssignments(branch *ast.Rule) {
	mentioned := ast.NewVarSet()
	bind := func(target, value *ast.Term) {
		if v, ok := target.Value.(ast.Var); ok && v.IsGenerated() && !mentioned.Contains(v) {
			b[v] = []*ast.Term{value}
		}
	}
	var visitor *ast.GenericVisitor
	visitor = ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case ast.Var:
			mentioned.Add(node)
		case *ast.Expr:
			if node.IsEquality() && len(node.With) == 0 {
				bind(node.Operand(0), node.Operand(1))
			}
		case *ast.Every:
			bind(node.Value, ast.RefTerm(node.Domain, anyKey))
		// A comprehension's head comes first, but is evaluated last.
		case *ast.ArrayComprehension:
			visitor.Walk(node.Body)
			return true
		case *ast.SetComprehension:
			visitor.Walk(node.Body)
			return true
		case *ast.ObjectComprehension:
			visitor.Walk(node.Body)
			return true
		}
		return false
	})
	visitor.Walk(branch.Head.Args)
	visitor.Walk(branch.Body)
}

func (b bindings) addArguments(src *source, call ast.Call) {
	for _, function := range src.functionsOf(call) {
		for branch := function; branch != nil; branch = branch.Else {
			for i, parameter := range branch.Head.Args {
				if v, ok := parameter.Value.(ast.Var); ok && v.IsGenerated() && i+1 < len(call) {
					b[v] = append(b[v], call[i+1])
				}
			}
		}
	}
}

// isStatic reports whether all the keys of a reference are constants.
func isStatic(ref ast.Ref) bool { return ref.Dynamic() < 0 }
