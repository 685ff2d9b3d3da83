package policy

import (
	"github.com/open-policy-agent/opa/v1/ast"
)

// Load reads, checks and compiles the sources. Its error lists every problem found, one per line,
// as "file:line: cause; remedy". With no sources it returns a Set that allows everything.
func Load(opts Options) (*Set, error) {
	l := &loader{
		set:     &Set{timeout: opts.Timeout, watchdog: watchdog{stuck: opts.Stuck}},
		printer: newPrinter(opts.Print),
	}
	l.settings = parseSettings(opts.Settings, &l.problems)
	allRead := true
	for _, name := range opts.Sources {
		allRead = l.load(name) && allRead
	}
	// A source that could not be analysed may well read the settings that look unused.
	if allRead {
		l.settings.checkAllRead(&l.problems)
	}
	if err := l.problems.err(); err != nil {
		return nil, err
	}
	return l.set, nil
}

type loader struct {
	set      *Set
	settings *settings
	printer  *printer
	problems problems
}

// load adds one source to the set, and reports whether all of its rules could be analysed.
func (l *loader) load(name string) (analysed bool) {
	defer func() {
		if cause := recover(); cause != nil {
			l.problems.add(inFile(name), "the Rego compiler crashed: %v; please report this, with the policy", cause)
		}
	}()
	before := len(l.problems)
	parsed := parseFiles(readSource(name, &l.problems), &l.problems)
	if len(l.problems) > before {
		// With a file missing, whatever it defines would be reported as undefined.
		checkPackages(parsed, &l.problems)
		return false
	}
	analysed = checkPackages(parsed, &l.problems)
	src := resolveSource(name, parsed, &l.problems)
	if src == nil {
		return false
	}
	used := map[*ast.Rule]bool{}
	for _, p := range points {
		entries := src.entryRules(p)
		if len(entries) == 0 {
			continue
		}
		rules := src.reachableFrom(entries)
		for _, rule := range rules {
			used[rule] = true
		}
		l.addProgram(src, p, entries, rules)
	}
	return src.checkUsed(used, &l.problems) && analysed
}

func (l *loader) addProgram(src *source, p Point, entries, rules []*ast.Rule) {
	l.settings.read.addReads(settingsRoot, rules)
	prog := compile(src, p, entries, rules, &l.problems)
	if prog == nil {
		return
	}
	prog.settings, prog.printer = l.settings, l.printer
	if l.set.gates == nil {
		l.set.gates = map[Point]*gate{}
	}
	if l.set.gates[p] == nil {
		l.set.gates[p] = &gate{}
	}
	g := l.set.gates[p]
	g.programs = append(g.programs, prog)
	g.reads.addReads(ast.InputRootRef, rules)
}
