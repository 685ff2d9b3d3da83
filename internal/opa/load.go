package opa

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Load reads, checks and compiles the sources. Its error lists every problem found, one per line,
// as "file:line: cause; remedy". With no sources it returns a Set that allows everything.
func Load(opts Options) (*Set, error) {
	l := newLoader(opts)
	if err := l.problems.err(); err != nil {
		return nil, err // the rules would report these settings as unset
	}
	allRead := true
	for _, name := range opts.Sources {
		allRead = l.load(readContents(name, opts.BundleKey, newReader(&l.problems))) && allRead
	}
	for _, download := range opts.Downloads {
		allRead = l.load(download.read(opts.BundleKey, &l.problems)) && allRead
	}
	// A source that could not be analysed may well read the settings that look unused.
	if allRead && !opts.Shared {
		for key := range opts.Settings {
			checkRead(key, "", &l.set.settings, &l.problems)
		}
	}
	if err := l.problems.err(); err != nil {
		return nil, err
	}
	return l.set, nil
}

type loader struct {
	set      *Set
	settings ast.Object
	printer  *printer
	problems problems

	forTests bool // which give settings themselves
}

func newLoader(opts Options) *loader {
	l := &loader{
		set:     &Set{timeout: opts.Timeout, gates: map[Point]*gate{}, watchdog: &watchdog{stuck: opts.Stuck}},
		printer: newPrinter(opts.Print),
	}
	l.settings = parseSettings(opts.Settings, &l.problems)
	return l
}

// load adds one source to the set, and reports whether all of its rules could be analysed.
func (l *loader) load(read contents) (analysed bool) {
	defer func() {
		if cause := recover(); cause != nil {
			l.problems.add(inFile(read.name), "the Rego compiler crashed: %v; please report this, with the policy", cause)
		}
	}()
	l.set.digests = append(l.set.digests, Digest{read.name, read.digest, read.revision})
	before := len(l.problems)
	parsed := parseFiles(read.rules, &l.problems)
	if read.incomplete || len(l.problems) > before {
		// With a file missing, whatever it defines would be reported as undefined.
		checkPackages(parsed, &l.problems)
		return false
	}
	analysed = checkPackages(parsed, &l.problems)
	src := resolveSource(read.name, parsed, newDocuments(read.data, l.settings), &l.problems)
	if src == nil {
		return false
	}
	// All of our own checks come first, so that the compiler's vaguer words for the same lines are dropped.
	used, ledger := map[*ast.Rule]bool{}, &typeLedger{}
	var parts []part
	for _, p := range points {
		if entries := src.entryRules(p); len(entries) > 0 {
			parts = append(parts, part{src, p, entries, src.reachableFrom(entries), map[string]place{}})
		}
	}
	for _, part := range parts {
		for _, rule := range part.rules {
			used[rule] = true
		}
		l.set.settings.addReads(settingsRoot, part.rules)
		check(part, l.forTests, ledger, &l.problems)
	}
	ledger.flush(&l.problems)
	for _, part := range parts {
		if l.forTests {
			l.addProgram(part)
			continue
		}
		checks, rest := splitSettingChecks(part)
		l.addProgram(rest)
		runSettingChecks(checks, &l.problems)
	}
	return src.checkUsed(used, &l.problems) && analysed
}

func (l *loader) addProgram(part part) {
	prog := compile(part, &l.problems)
	if prog == nil {
		return
	}
	prog.printer = l.printer
	g := l.set.gateAt(part.point)
	g.programs = append(g.programs, prog)
	g.reads.addReads(ast.InputRootRef, part.rules)
}

// modules maps file names to their Rego.
type modules = map[string]*ast.Module

func parserOptions() ast.ParserOptions {
	return ast.ParserOptions{
		RegoVersion:       ast.RegoV1,
		Capabilities:      capabilities(),
		ProcessAnnotation: true,
		// Without it, `not f(input.x)` does not fire when x is missing.
		FutureKeywords: []string{"not"},
	}
}

// A lone CR must end a line too, or a comment would swallow the rules after it.
var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func normalText(content []byte) string {
	return lineEndings.Replace(strings.TrimPrefix(string(content), "\ufeff"))
}

func parseFiles(all files, ps *problems) modules {
	parsed := modules{}
	for name, content := range all {
		if module := parseFile(name, content, ps); module != nil {
			parsed[name] = module
		}
	}
	return parsed
}

func parseFile(name string, content []byte, ps *problems) *ast.Module {
	if bytes.IndexByte(content, 0) >= 0 {
		ps.add(inFile(name), "the file is UTF-16 or binary; save it as UTF-8")
		return nil
	}
	text := normalText(content)
	if line := lineNotInUTF8(text); line > 0 {
		ps.add(place{name, line}, notUTF8)
		return nil
	}
	module, err := ast.ParseModuleWithOpts(name, text, parserOptions())
	if err != nil {
		explainParseError(name, text, err, ps)
		return nil
	}
	return module
}

const notUTF8 = "the text is not UTF-8; save the file as UTF-8"

// lineNotInUTF8 returns the number of the first such line, or 0.
func lineNotInUTF8(text string) int {
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return number
		}
	}
	return 0
}

func explainParseError(name, text string, err error, ps *problems) {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		single, ok := errors.AsType[*ast.Error](err)
		if !ok {
			single = &ast.Error{Message: err.Error()}
		}
		list = ast.Errors{single}
	}
	_, asV0 := ast.ParseModuleWithOpts(name, text, ast.ParserOptions{RegoVersion: ast.RegoV0, ProcessAnnotation: true})
	lines := strings.Split(text, "\n")
	for _, e := range list {
		where := inFile(name)
		if e.Location != nil {
			where.line = e.Location.Row
		}
		line := lines[min(max(where.line, 1), len(lines))-1]
		remedy := "fix the syntax at or just before this line"
		switch {
		case asV0 == nil:
			remedy = "this is Rego v0, so write `deny contains msg if {` and `allow if {`, or run `opa fmt --v0-v1`"
		case strings.Contains(e.Message, "empty module") || strings.Contains(e.Message, "package expected"):
			remedy = "start the file with a line such as `package mcphost.call`"
		case strings.ContainsAny(line, "“”‘’\u00a0"):
			remedy = "replace the curly quotes or no-break spaces on this line with plain ones"
		case strings.Contains(line, "&&") || strings.Contains(line, "||"):
			remedy = "for && put each condition on a line of its own, and for || write two rules"
		case strings.Contains(line, "'") && strings.Contains(e.Message, "illegal token"):
			remedy = "put strings between double quotes"
		}
		// The parser's later errors on a line are echoes of its first.
		if !ps.has(where) {
			ps.add(where, "%s; %s", e.Message, remedy)
		}
	}
}

var entryRoot = ast.DefaultRootRef.Append(ast.StringTerm("mcphost"))

func packageName(module *ast.Module) string {
	return strings.TrimPrefix(module.Package.Path.String(), "data.")
}

func entryPackages() []string { return packageNames(points) }

func packageNames(of []Point) []string {
	var names []string
	for _, p := range of {
		names = append(names, p.packageName())
	}
	return names
}

func isEntryPackage(module *ast.Module) bool {
	return slices.Contains(entryPackages(), packageName(module))
}

// checkPackages reports packages whose names are reserved, and whether there were none.
func checkPackages(parsed modules, ps *problems) bool {
	before := len(*ps)
	for _, module := range parsed {
		name, path, where := packageName(module), module.Package.Path, at(module.Package.Location)
		switch {
		case path.HasPrefix(settingsRoot):
			ps.add(where, "package %s would hide the values given with --set; rename it", name)
		case path.HasPrefix(entryRoot) && !isEntryPackage(module):
			ps.add(where, "package %s is never evaluated; %s", name, suggest(name, entryPackages(),
				"use one of "+strings.Join(entryPackages(), ", ")+", and keep helper packages outside mcphost"))
		}
	}
	return len(*ps) == before
}

// checkUsed reports rules that look as if they decide something but are never evaluated,
// and whether there were none.
func (s *source) checkUsed(used map[*ast.Rule]bool, ps *problems) bool {
	before, hasEntry := len(*ps), false
	for _, module := range s.resolved.Modules {
		name := packageName(module)
		hasEntry = hasEntry || module.Package.Path.HasPrefix(entryRoot)
		for _, rule := range module.Rules {
			switch imported := s.importOver(rule); {
			case used[rule]:
			case imported != nil:
				ps.add(at(imported.Location), "this import hides the rule %s of this file; rename the rule, or write `import %s as NAME`", ruleName(rule), imported.Path)
			case isEntryPackage(module):
				ps.add(at(rule.Location), "rule %s is not one that mcphost evaluates, and no such rule uses it; %s",
					ruleName(rule), suggest(ruleName(rule), effectNames(),
						"rename it to one of "+strings.Join(effectNames(), "/")+", use it from such a rule, or delete it"))
			case !module.Package.Path.HasPrefix(entryRoot) && effectOf(rule) != nil:
				ps.add(at(module.Package.Location), "rule %s has no effect in package %s; %s",
					ruleName(rule), name, suggestOneOf(name, entryPackages()))
			}
		}
	}
	if !hasEntry && len(*ps) == before {
		ps.add(inFile(s.name), "no .rego file here has a package that mcphost evaluates; use one of %s",
			strings.Join(entryPackages(), ", "))
	}
	return len(*ps) == before
}
