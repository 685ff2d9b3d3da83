package targets

import (
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/opa/shell"
)

// A role is what an argument's name says about its value.
type role int

const (
	unknown role = iota // only the value can tell
	named               // it holds what is looked for
	likely              // it does unless its description says otherwise
	text                // it holds none of it
	command             // it holds a shell command
	ignored             // the operator has excluded it
)

// A vocabulary gives the names of arguments their roles.
type vocabulary struct {
	named, likely, text *lazyregexp.Names
}

const textWords = `contents?|text|message|description|title|comment|patterns?|regex|regexp|sql|code|script|str|string|` +
	`search|needle|find|replace|replacement|grep|filter|selector|function|expression|snippet`

var (
	pathVocabulary = vocabulary{
		named: lazyregexp.ForNames(`^\w*(paths?|(file|path|dir|folder)_?names?)[_\d]*$` +
			`|^(\w*_)?(files?|dirs?|director(y|ies)|folders?|cwd|(work|out)dir|(in|out)file)[_\d]*$` +
			`|^(files|paths)_to_\w+$|^save_(as|to)$|^(repo|repository|project|workspace)_root$`),
		likely: lazyregexp.ForNames(`^(root|sources?|src|destination|dest|dst)$`),
		text:   lazyregexp.ForNames(`(^|_)(` + textWords + `|body|prompt|query)$`),
	}
	// Servers often fetch a URL that is the whole of a query, a prompt or a body.
	hostVocabulary = vocabulary{
		named: lazyregexp.ForNames(`(^|_)(\w*url|uri|href|endpoint|webhook|website|proxy|host|host_?name|domain|ip|ip_address)s?[_\d]*$`),
		text:  lazyregexp.ForNames(`(^|_)(` + textWords + `)$`),
	}

	commandName = lazyregexp.ForNames(`(^|_)(commands?|cmd|command_?line|cmdline)$|^(shell|bash)_script$`)
	queryPath   = lazyregexp.ForNames(`^(x|json|jmes)_?paths?$`)
	wordStart   = lazyregexp.New(`([a-z\d])([A-Z])`)
)

// words turns outputDir, output-dir and OUTPUT_DIR into output_dir.
func words(name string) string {
	if name = strings.ReplaceAll(name, "-", "_"); strings.ToLower(name) == name {
		return name
	}
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}"))
}

// fold is how a server that ignores case in names reads one: pAth and ſource are path and source.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func matchesName(pattern *lazyregexp.Names, name string) bool {
	return pattern != nil && (pattern.MatchString(words(name)) || pattern.MatchString(fold(name)))
}

// A glossary remembers roles, since the objects in an array repeat their names.
type glossary struct {
	vocabulary
	options Options
	roles   map[string]role
	sorter  *shell.Sorter
}

func newGlossary(v vocabulary, options Options) glossary {
	return glossary{v, options, map[string]role{}, shell.NewSorter(options.Tool)}
}

func (g glossary) role(name string) role {
	r, ok := g.roles[name]
	if !ok {
		r = g.lookUp(name)
		g.roles[name] = r
	}
	return r
}

func (g glossary) lookUp(name string) role {
	isName := func(other string) bool { return strings.EqualFold(name, other) }
	switch {
	case slices.ContainsFunc(g.options.Include, isName):
		return named
	case slices.ContainsFunc(g.options.Exclude, isName):
		return ignored
	case slices.ContainsFunc(g.options.Commands, isName):
		return command
	case queryPath.MatchString(words(name)):
		return text
	case matchesName(g.named, name):
		return named
	case matchesName(g.likely, name):
		return likely
	case matchesName(commandName, name):
		return command
	case g.text.MatchString(words(name)):
		return text
	}
	return unknown
}

// holdsNamed reports whether value is an object like {"path": ..., "content": ...}, whose members
// are judged by their own names.
func (g glossary) holdsNamed(value any) bool {
	members, _ := value.(map[string]any)
	for name := range members {
		if r := g.role(name); r == named || r == likely {
			return true
		}
	}
	return false
}

var ignorable = lazyregexp.New(`[\x{200C}-\x{200F}\x{202A}-\x{202E}\x{206A}-\x{206F}\x{FEFF}]`) // by HFS+

var pathspecMagic = lazyregexp.New(`^:(\([^)]*\))?`) // as in Git's :(literal).env

var ligatures = strings.NewReplacer("ß", "ss", "ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi", "ﬄ", "ffl", "ﬅ", "st", "ﬆ", "st")

// Names splits a path at either kind of slash, and spells each name in the way that all its
// spellings share on Windows or macOS: in lower case, and without a stream or trailing dots and spaces.
func Names(path string) []string {
	var names []string
	if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r > '~' }) {
		path = ligatures.Replace(fold(ignorable.ReplaceAllString(path, "")))
	} else {
		path = strings.ToLower(path)
	}
	for name := range strings.FieldsFuncSeq(path, isSlash) {
		if name == ".." {
			names = append(names, name)
			continue
		}
		if strings.HasPrefix(name, ":") {
			name = pathspecMagic.ReplaceAllString(name, "")
		}
		name, _, _ = strings.Cut(name, ":")
		if name = strings.TrimRight(name, ". "); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }
