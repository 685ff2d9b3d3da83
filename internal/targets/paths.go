package targets

import (
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/lazyregexp"
)

// A Path is a value that names a file or a folder.
type Path struct {
	Source
	// Spellings are what the server may open. Without a Problem there is at least one, and all are
	// absolute. Links have not been followed.
	Spellings []string
	Problem   Problem

	Guess           bool // it may be no path at all, as the status in git status
	ExpectsRelative bool // the tool is made for relative paths, so asking for an absolute one is no remedy
	Writes          bool // it is known to be written, whatever the tool's hints say

	Command *ShellCommand // the one that gets it as an argument or in a variable, if any
}

// A ShellCommand is one simple command. Its paths share it.
type ShellCommand struct {
	Script  string   // the text that it is part of
	Args    []string // its words after the program
	Settles bool     // it is a cd, and the rest of the text runs only if that succeeds

	TakesFiles bool // its program is a file utility, such as cat
}

// Paths returns the paths in a call's arguments, and those that its omitted arguments stand for.
func Paths(arguments map[string]any, options Options) []Path {
	f := &pathFinder{
		glossary: newGlossary(pathVocabulary, options),
		base:     folders(nil).and([]string{options.BasePath}),
		starts:   map[*object]start{},
		budget:   maxJoinedBytes,
	}
	top := &object{members: arguments, schema: newSchema(options.Schema)}
	walk(top, f.visit)
	f.addOmitted(top)
	return f.found
}

const maxJoinedBytes = 64 << 20

type pathFinder struct {
	glossary
	base   folders
	starts map[*object]start
	budget int
	found  []Path
}

// add makes the spellings absolute, and keeps the path.
func (f *pathFinder) add(p Path, in folders) {
	if f.budget < 0 {
		p.Problem, p.Guess = Unclear, false
	} else if p.Problem == "" {
		p.Spellings, p.Problem = in.join(p.Spellings)
	}
	for _, spelling := range p.Spellings {
		f.budget -= len(spelling)
	}
	f.found = append(f.found, p)
}

var (
	uriName      = lazyregexp.ForNames(`(?i)ur[il]s?$`)
	revisionName = lazyregexp.ForNames(`^(object|revision|rev|ref|tree_?ish)$`)
)

func (f *pathFinder) visit(m member) {
	if looksLikePath(m.name) {
		f.addValue(member{name: aKey, parent: m.parent}, m.name)
	}
	r := f.roleOf(m)
	for _, reading := range f.readings(m, r) {
		f.addCommands(m, reading)
	}
	switch r {
	case text, ignored, command:
	case named, likely:
		for _, item := range m.items() {
			if !f.holdsNoPath(m, item) {
				f.addValue(m, item)
			}
		}
	case unknown:
		eachString(m.value, func(value string) {
			if looksLikePath(value) {
				f.addValue(m, value)
			} else if _, file, ok := strings.Cut(value, ":"); ok && revisionName.MatchString(words(m.name)) { // Git's HEAD:FILE
				f.add(Path{Source: Source{Argument: m.name, Value: value}, Spellings: []string{file}, Guess: true, ExpectsRelative: true}, f.startOf(m).in)
			}
		})
	}
}

var (
	aboutFiles  = lazyregexp.ForNames(`path|file|\bdir|folder`)
	aboutOthers = lazyregexp.ForNames(`\b(commit|branch|ref|revision|tag|language|currency|account|table|node|address|city|airport|coordinates|url)(e?s)?\b`)
)

func (f *pathFinder) roleOf(m member) role {
	r := f.role(m.name)
	switch {
	case r == likely && aboutOthers.MatchString(m.schema.description()) && !aboutFiles.MatchString(m.schema.description()):
		return unknown
	case r == unknown && m.isTyped():
		return text
	case r == unknown && m.isShellInput():
		return command
	}
	return r
}

var webURL = lazyregexp.New(`^https?://`)

func (f *pathFinder) holdsNoPath(m member, item any) bool {
	switch item := item.(type) {
	case nil:
		return true
	case string:
		return m.parent.members["isUrl"] == true && m.parent.schema.property("isUrl").isDeclared() && webURL.MatchString(item)
	case bool:
		return m.schema.isScalar()
	}
	return isNumber(item) && m.schema.isScalar() || f.holdsNamed(item)
}

func (f *pathFinder) addValue(m member, value any) {
	from, description := f.startOf(m), m.schema.description()
	p := Path{
		Source:          Source{Argument: m.name, Value: value},
		ExpectsRelative: from.hasArgument || strings.Contains(description, "relative") && !mustBeAbsolute.MatchString(description),
	}
	text, isString := value.(string)
	switch {
	case !isString:
		p.Problem = Unclear
	case fileScheme.MatchString(text):
		// Under another name it may be taken for a relative path.
		if uriName.MatchString(m.name) {
			p.Spellings = uriSpellings(text)
		}
		if p.Spellings == nil {
			p.Problem = Unclear
		}
	default:
		p.Spellings = spellings(text)
		p.ExpectsRelative = !expanded.MatchString(text) && (p.ExpectsRelative || f.role(m.name) == likely && !looksLikePath(text))
	}
	p.Writes = f.isOutput(m, text)
	f.add(p, from.in)
}

var (
	mustBeAbsolute = lazyregexp.ForNames(`(not|no|never) (be )?(a )?relative|must be (an )?absolute`)
	outputName     = lazyregexp.ForNames(`^(out|output|save|export|download|dest|destination|dst)(_|file|dir|path|$)`)
	aboutWriting   = lazyregexp.ForNames(`^(save|write|export|dump)\b|\b(to|for) (save|saving|write|writing|store|export|dump)\b` +
		`|\b(will|should|to) be (saved|written|stored|exported)|^(the |an? )?(optional )?output (file|path|dir|folder)`)
	aboutReading = lazyregexp.ForNames(`\bto (read|load|open|inspect|parse)\b`)
)

func (f *pathFinder) isOutput(m member, value string) bool {
	description := m.schema.description()
	if aboutWriting.MatchString(description) {
		return true
	}
	// A destination may be a town.
	return outputName.MatchString(words(m.name)) && !aboutReading.MatchString(description) && (f.role(m.name) != likely || looksLikePath(value))
}

// A start says where the relative paths in an object start.
type start struct {
	in          folders
	hasArgument bool // the tool has an argument for that
}

var (
	workingFolder = lazyregexp.ForNames(`^(cwd|work(ing)?_?(dir|directory)|root|(repo|repository|project|workspace|base|root)_?(path|dir|directory|folder|root))$`)
	plainFolder   = lazyregexp.ForNames(`^(dir|directory|folder)(_?path)?$`)
	plainFile     = lazyregexp.ForNames(`^file(s|_?names?)?$`)
	aboutRepo     = lazyregexp.ForNames(`^(the |absolute )*path (to|of) (the |a |local |git )*(repo|project|workspace)`)
)

func isWorkingFolder(name string, s schema) bool {
	return workingFolder.MatchString(words(name)) || name == "path" && aboutRepo.MatchString(s.description())
}

func (f *pathFinder) startOf(m member) start {
	if isWorkingFolder(m.name, m.schema) {
		return start{f.startIn(m.parent.outer).in, m.schema.isDeclared()}
	}
	from := f.startIn(m.parent)
	if plainFile.MatchString(words(m.name)) {
		for _, name := range []string{"directory", "dir", "folder"} {
			if folder, ok := m.parent.members[name].(string); ok && m.parent.schema.property(name).isDeclared() {
				return start{from.in.enter(folder), true}
			}
		}
	}
	return from
}

// startIn trusts only declared arguments, since a server ignores a cwd that the model has made up.
func (f *pathFinder) startIn(o *object) start {
	if o == nil {
		return start{in: f.base}
	}
	if known, ok := f.starts[o]; ok {
		return known
	}
	from := f.startIn(o.outer)
	names := o.schema.propertyNames()
	if names == nil {
		for name := range o.members {
			from.hasArgument = from.hasArgument || f.role(name) == named && workingFolder.MatchString(words(name))
		}
	}
	slices.Sort(names)
	var given folders
	for _, name := range names {
		if r := f.role(name); r != named && r != likely || !isWorkingFolder(name, o.schema.property(name)) {
			continue
		}
		from.hasArgument = true
		folder, ok := o.members[name].(string)
		if !ok {
			folder = o.schema.property(name).text("default")
		}
		if folder != "" {
			given = given.and(from.in.enter(folder))
		}
	}
	if given != nil {
		from.in = given
	}
	f.starts[o] = from
	return from
}

// addOmitted adds the defaults of omitted arguments. Without a default, a server falls back on its
// own folder for a folder, while an optional file that is left out is no file.
func (f *pathFinder) addOmitted(top *object) {
	hasPath := slices.ContainsFunc(f.found, func(p Path) bool { return !p.Guess })
	names := top.schema.propertyNames()
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		m := member{name, top.members[name], top.schema.property(name), top}
		r := f.roleOf(m)
		if m.value != nil || r != named && r != likely || m.schema.isScalar() {
			continue
		}
		fallback := m.schema.text("default")
		if r == likely && !looksLikePath(fallback) {
			fallback = ""
		}
		isFolder := name == "path" || plainFolder.MatchString(words(name)) || workingFolder.MatchString(words(name))
		if fallback == "" && (hasPath || !isFolder && !top.schema.lists("required", name)) {
			continue
		}
		f.add(Path{Source: Source{Argument: name}, Spellings: []string{fallback}, ExpectsRelative: true}, f.startOf(m).in)
		if last := &f.found[len(f.found)-1]; last.Problem != "" {
			last.Problem = Omitted
		}
	}
}
