package opa

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// A checker looks for rules of one source that can never apply at one point. OPA's type checker
// knows nothing of settings or enums, and does not see through object.get or into functions.
type checker struct {
	part
	bindings   bindings
	parameters ast.VarSet
	problems   *problems

	unsetIsFine bool // tests give settings themselves

	facts    map[*ast.Term]fact
	subjects map[*ast.Term]string
	here     place
	ledger   *typeLedger
}

func check(part part, unsetIsFine bool, ledger *typeLedger, ps *problems) {
	c := &checker{
		part: part, unsetIsFine: unsetIsFine, ledger: ledger, problems: ps,
		bindings: findBindings(part.src, part.rules), facts: map[*ast.Term]fact{}, subjects: map[*ast.Term]string{},
	}
	c.parameters = ast.NewVarSet()
	for _, branch := range branchesOf(part.rules) {
		c.parameters.Update(branch.Head.Args.Vars())
	}
	c.checkEntryRules()
	for _, rule := range part.rules {
		walkRule(rule, c.visit)
	}
	for _, branch := range branchesOf(part.rules) {
		c.checkConditions(branch)
	}
	c.checkDefinitions()
}

func (c *checker) visit(node any) (skipChildren bool) {
	switch node := node.(type) {
	case *ast.Rule:
		c.moveTo(node.Location)
	case *ast.With:
		ast.NewGenericVisitor(c.visit).Walk(node.Value)
		return true // the target is written, not read
	case *ast.Term:
		c.factOf(node) // reports the steps that lead nowhere
		if call, ok := node.Value.(ast.Call); ok {
			c.checkCall(call)
		}
	case *ast.TemplateString:
		// Its parts are expressions, but values rather than conditions.
		for _, part := range node.Parts {
			if expr, ok := part.(*ast.Expr); ok {
				if call := asCall(expr); call != nil {
					ast.NewGenericVisitor(c.visit).Walk(ast.NewTerm(call).SetLocation(expr.Location))
				} else {
					ast.NewGenericVisitor(c.visit).Walk(expr.Terms)
				}
			}
		}
		return true
	case *ast.Every:
		c.checkCollection(c.factOf(node.Domain))
	case *ast.Expr:
		c.moveTo(node.Location)
		if call := asCall(node); call != nil {
			c.checkCall(call)
			if _, isLookup := lookupKeys(call); isLookup && len(call) == 4 {
				c.checkCondition(c.factOfCall(call))
			}
		} else if term, ok := node.Terms.(*ast.Term); ok {
			c.checkCondition(c.factOf(term))
		}
	}
	return false
}

// moveTo keeps the last known place for nodes that the compiler made up.
func (c *checker) moveTo(loc *ast.Location) {
	if loc != nil {
		c.here = at(loc)
	}
}

func (c *checker) report(format string, args ...any) { c.problems.add(c.here, format, args...) }

func (c *checker) checkEntryRules() {
	var allows []*ast.Rule
	for _, rule := range c.entries {
		e := effectOf(rule)
		for branch := rule; branch != nil; branch = branch.Else {
			c.moveTo(branch.Location)
			if !e.appliesAt(c.point) {
				c.report("%s has no effect in %s; move the rule to %s",
					e.name, c.point.packageName(), strings.Join(packageNames(e.only), " or "))
			} else if flaw := c.flawInHead(e, branch.Head); flaw != "" {
				c.report("%s %s; write `%s`", e.name, flaw, e.form)
			} else if e.objects {
				for _, member := range c.membersOf(branch.Head) {
					c.checkRedaction(member)
				}
			}
			if e.boolean {
				allows = append(allows, branch)
			}
		}
	}
	c.checkAllowCanRefuse(allows)
}

func (c *checker) flawInHead(e *effect, head *ast.Head) string {
	wanted, wantedKind, memberKind := "must be a set of strings", setKind, stringKind
	if e.boolean {
		wanted, wantedKind = "must be a boolean", booleanKind
	} else if e.objects {
		wanted, memberKind = "must be a set of objects", objectKind
	}
	switch {
	case len(head.Args) > 0:
		return wanted + ", but is a function"
	case len(head.Ref()) > 1:
		return wanted + ", but this form makes it an object"
	case head.RuleKind() == ast.MultiValue && e.boolean:
		return wanted + ", but `contains` makes it a set"
	case head.RuleKind() == ast.SingleValue:
		if value := c.factOf(head.Value).kinds; value.excludes(wantedKind) {
			return wanted + ", but is " + value.String()
		}
	}
	for _, member := range c.membersOf(head) {
		if member.kinds.excludes(memberKind) {
			return wanted + ", but contains " + member.kinds.String()
		}
	}
	return ""
}

// membersOf is what is known of the members that a rule puts in its set.
func (c *checker) membersOf(head *ast.Head) (all []fact) {
	if head.RuleKind() == ast.MultiValue {
		return []fact{c.factOf(head.Key)}
	}
	set := c.factOf(head.Value)
	if set.literal == nil {
		member, _ := set.member(nil)
		return []fact{member}
	}
	if comprehension, ok := set.literal.Value.(*ast.SetComprehension); ok {
		return []fact{c.factOf(comprehension.Term)}
	}
	for _, member := range members(set.literal.Value) {
		all = append(all, c.factOf(member))
	}
	return all
}

// checkAllowCanRefuse catches conditions that `default allow := true` makes pointless.
func (c *checker) checkAllowCanRefuse(allows []*ast.Rule) {
	mayRefuse := slices.ContainsFunc(allows, func(rule *ast.Rule) bool {
		return rule.Head.Value == nil || rule.Head.Value.Value != ast.Boolean(true)
	})
	i := slices.IndexFunc(allows, func(rule *ast.Rule) bool { return rule.Default })
	if i >= 0 && len(allows) > 1 && !mayRefuse {
		c.moveTo(allows[i].Location)
		c.report("allow is true by default and no rule makes it false, so its conditions have no effect; remove the default")
	}
}

// reportAbsent is for a key that cannot exist in parent, which lies under input or data.settings.
func (c *checker) reportAbsent(parent fact, key *ast.Term) {
	name, path := strings.Trim(key.String(), `"`), parent.path.Append(key)
	switch {
	case parent.kinds == arrayKind && kindOfValue(key.Value) != numberKind:
		c.misfit(parent, fmt.Sprintf("which has no key %s", key), "an object", "test for a member with `in`")
	case parent.isSetting():
		// Elements of a list may differ in their keys, as may what object.get returns.
		if !parent.optional && !c.unsetIsFine && !slices.ContainsFunc(parent.path, anyKey.Equal) {
			c.reportUnset(parent, name, path)
		}
	default:
		remedy := suggestOneOf(name, slices.Sorted(maps.Keys(parent.schema.Properties)))
		if others := packagesWithField(name); len(parent.path) == 1 && len(others) > 0 {
			remedy = "move the rule to " + strings.Join(others, " or ")
		}
		c.report("%s does not exist in %s; %s", path, c.point.packageName(), remedy)
	}
}

func packagesWithField(name string) (packages []string) {
	for _, p := range points {
		if inputSchemas[p]().root.Properties[name] != nil {
			packages = append(packages, p.packageName())
		}
	}
	return packages
}

func (c *checker) reportUnset(parent fact, name string, path ast.Ref) {
	remedy := "add it to --set " + settingName(path)
	if len(path) == len(settingsRoot)+1 {
		remedy = "pass --set " + name + "=VALUE"
	}
	c.report("%s is not set; %s, or make it optional with object.get(%s, %s, DEFAULT)", path, remedy, parent.path, path[len(path)-1])
}

// settingName is the KEY of --set for a path under data.settings.
func settingName(path ast.Ref) string {
	if len(path) > len(settingsRoot) {
		if key, ok := path[len(settingsRoot)].Value.(ast.String); ok {
			return string(key)
		}
	}
	return "KEY"
}

func (c *checker) reportMissingData(ref ast.Ref) {
	length := 2
	for length < len(ref) && (len(c.src.rulesAt(ref[:length])) > 0 || c.src.data.at(ref[:length]) != nil) {
		length++
	}
	var known []string
	if parent := c.src.data.at(ref[:length-1]); parent != nil {
		if object, ok := parent.Value.(ast.Object); ok {
			for _, key := range object.Keys() {
				known = append(known, strings.TrimPrefix(ref[:length-1].Append(key).String(), "data."))
			}
		}
	}
	for _, rule := range c.src.rules() {
		if path := rule.Ref(); len(path) >= length {
			known = append(known, strings.TrimPrefix(path[:length].String(), "data."))
		}
	}
	missing := ref[:length].String()
	c.report("%s does not exist; %s", missing, suggest(strings.TrimPrefix(missing, "data."), known,
		"define it in the same --policy folder, by a rule or a data.json, since each source is compiled apart, or use data.settings and --set"))
}

// patternOperands says which operand of a built-in is a regular expression.
var patternOperands = map[string]int{
	ast.RegexMatch.Name:                 0,
	ast.RegexSplit.Name:                 0,
	ast.RegexFind.Name:                  0,
	ast.RegexFindAllStringSubmatch.Name: 0,
	ast.RegexReplace.Name:               1,
}

func (c *checker) checkCall(call ast.Call) {
	builtin := builtinOf(call)
	if builtin == nil || len(call)-1 < builtin.Decl.Arity() {
		return // the compiler reports what is wrong with these
	}
	var operands []fact
	for i, wanted := range builtin.Decl.FuncArgs().Args {
		f := c.factOf(call[i+1])
		if want := kindsOfType(wanted); f.path != nil && !c.fits(f, want) {
			c.misfit(f, "but "+operatorName(builtin)+" needs "+want.String(), want.String(), "pass another field, or convert it")
		}
		operands = append(operands, f)
	}
	if i, ok := patternOperands[builtin.Name]; ok {
		c.checkPatterns(operands[i])
	}
	c.checkCase(builtin, operands)
	switch builtin {
	case ast.Equal, ast.NotEqual, ast.Equality:
		c.checkEquality(call, operands[0], operands[1])
	case ast.Minus:
		c.checkElapsed(operands[0], operands[1])
	case ast.LessThan, ast.LessThanEq, ast.GreaterThan, ast.GreaterThanEq:
		c.checkComparable(operands[0], operands[1], false)
	case ast.Member, ast.MemberWithKey:
		c.checkMembership(operands[len(operands)-2], operands[len(operands)-1])
	case ast.IsString, ast.IsNumber, ast.IsBoolean, ast.IsArray, ast.IsSet, ast.IsObject, ast.IsNull, ast.TypeNameBuiltin:
		c.ledger.inspected = append(c.ledger.inspected, operands[0].name())
	case pathWithin:
		c.checkAbsolute(operands[1], "the root of mcphost.path_within")
	case findPaths, findHosts:
		c.checkOptions(operands[1], finderOptions[builtin.Name])
	case sqlStatementsIn:
		c.checkDialect(operands[1])
	case pathResolve:
		c.checkAbsolute(operands[0], "the path for mcphost.path_resolve")
	}
}

func operatorName(builtin *ast.Builtin) string {
	if builtin.Infix != "" {
		return builtin.Infix
	}
	return builtin.Name
}

func (c *checker) checkEquality(call ast.Call, a, b fact) {
	// The equation that gives a variable its value compares nothing.
	if v, ok := call[1].Value.(ast.Var); ok && slices.Contains(c.bindings[v], call[2]) {
		return
	}
	c.checkComparable(a, b, true)
	c.checkEnum(a, b)
	c.checkEnum(b, a)
	c.checkOutcome(builtinOf(call), call[1], call[2])
	c.checkOutcome(builtinOf(call), call[2], call[1])
}

func (c *checker) checkMembership(needle, collection fact) {
	if !c.checkCollection(collection) {
		return
	}
	element, _ := collection.member(nil)
	if object := collection.constant(); object != nil {
		element.kinds = factOfValues(members(object.Value)...).kinds // `in` looks at all values alike
	}
	c.checkComparable(needle, element, true)
	c.checkEnum(needle, element)
	c.checkEnum(element, needle)
}

func (c *checker) checkEnum(field, compared fact) {
	c.checkMethod(field, compared)
	c.checkHost(field, compared)
	if field.schema == nil || field.schema.Enum == nil {
		return
	}
	var quoted []string
	for _, value := range field.schema.Enum {
		quoted = append(quoted, strconv.Quote(value))
	}
	for _, value := range compared.strings() {
		if !slices.Contains(field.schema.Enum, value) && field.fallback != ast.String(value) {
			c.report("%s is never %q; %s", field.name(), value, suggestOneOf(strconv.Quote(value), quoted))
		}
	}
}

func (c *checker) checkPatterns(patterns fact) {
	for _, pattern := range patterns.strings() {
		if _, err := compilePattern(pattern); err != nil {
			c.report("%v", err)
		}
	}
	c.checkBackspaces(patterns)
}

func (c *checker) checkBackspaces(patterns fact) {
	for _, pattern := range patterns.strings() {
		if strings.Contains(pattern, "\b") {
			c.report(`%q holds a backspace, which is what \b means between double quotes; write the pattern between backquotes`, pattern)
		}
	}
}

func (c *checker) checkAbsolute(paths fact, role string) {
	for _, path := range paths.strings() {
		if !filepath.IsAbs(path) {
			c.report("%s, %q, is not absolute; write it in full, without ~ or variables", role, path)
		}
	}
}

// checkRedaction finds the errors of parseRedaction that do not depend on the input.
func (c *checker) checkRedaction(member fact) {
	for _, term := range member.spellings() {
		object, ok := term.Value.(ast.Object)
		if !ok {
			c.report("redact must be a set of objects, but contains %s; write `%s`", kindOfValue(term.Value), redactForm)
		} else if err := c.flawInRedaction(object); err != nil {
			c.report("redact %v", err)
		}
	}
}

func (c *checker) flawInRedaction(object ast.Object) error {
	var names []*ast.Term
	for _, key := range object.Keys() {
		name := c.factOf(key).constant()
		if name == nil {
			return nil // any field may be meant
		}
		names = append(names, name)
	}
	if err := checkFieldNames(names); err != nil {
		return err
	}
	for i, key := range object.Keys() {
		if err := c.flawInField(fieldName(names[i]), c.factOf(object.Get(key))); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) flawInField(name string, f fact) error {
	if f.kinds.excludes(stringKind) {
		return notAString(name, f.kinds)
	}
	for _, value := range f.values {
		if err := new(Redaction).setField(name, value.Value, c.point, new(patternCache)); err != nil {
			return err
		}
	}
	switch name {
	case regexField:
		c.checkBackspaces(f)
	case pointerField:
		// Two slashes fix the root, whatever follows. A final ~ may yet be completed.
		if start := templateStart(f.literal); strings.Count(start, "/") >= 2 {
			return checkPointer(strings.TrimSuffix(start, "~")+"...", c.point)
		}
	}
	return nil
}

// templateStart returns the text before the first expression of a template string.
func templateStart(term *ast.Term) string {
	if term == nil {
		return ""
	}
	if template, ok := term.Value.(*ast.TemplateString); ok && len(template.Parts) > 0 {
		if first, ok := template.Parts[0].(*ast.Term); ok {
			text, _ := first.Value.(ast.String)
			return string(text)
		}
	}
	return ""
}
