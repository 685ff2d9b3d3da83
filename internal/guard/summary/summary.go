// Package summary names what a call is about, for the audit log: its paths, hosts, programs,
// and SQL verbs and tables. Where a value may as well be free text, it is left out.
package summary

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/targets"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	maxArguments = 128
	maxValues    = 1024      // that are looked at in one call
	maxBytes     = 256 << 10 // of the texts that are parsed in one call
	// maxFound is above what a record keeps of one kind, so that it shows when there were more.
	maxFound = 16
	maxName  = 255 // of a file, a host or a table
	maxPath  = 4096
)

// A Summarizer is safe for concurrent use.
type Summarizer struct {
	mask func(string) string

	mu    sync.Mutex
	names wire.Recent[[2]string, meaning] // by the names of a tool and its argument
}

// A meaning is what an argument's name says about its value.
type meaning struct {
	kind     targets.Kind
	sql      sqlChance
	isSecret bool
}

// New returns a Summarizer that has mask hide the secrets in a text.
func New(mask func(string) string) *Summarizer {
	s := &Summarizer{mask: mask}
	s.names.Capacity = 1024
	return s
}

func (s *Summarizer) meaningOf(tool, name string) meaning {
	if len(name) > maxName {
		return meaning{kind: targets.Text}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m, known := s.names.Get([2]string{tool, name})
	if !known {
		m = meaning{targets.KindOf(tool, name), sqlChanceOf(name), secrets.IsSecretName(name)}
		s.names.Put([2]string{tool, name}, m)
	}
	return m
}

// Targets returns those of a call, masked. The tool is nil if it was not looked up.
func (s *Summarizer) Targets(arguments wire.Value, tool *catalog.Tool) audit.Targets {
	r := reading{Summarizer: s, tool: tool, values: maxValues, bytes: maxBytes}
	looked := 0
	for key, value := range arguments.Members() {
		if looked++; looked > maxArguments {
			r.found.Partial = true
			break
		}
		r.values = max(r.values, maxFound) // so that a long list does not hide the path after it
		r.member(key.Text(), value, arguments)
	}
	return r.found
}

// A reading is the work on one call. It costs most calls a look at each argument, and only
// commands, URLs and SQL are parsed.
type reading struct {
	*Summarizer
	tool          *catalog.Tool
	values, bytes int // what is left to spend
	found         audit.Targets
}

func (r *reading) member(name string, value, object wire.Value) {
	tool := ""
	if r.tool != nil && len(r.tool.Name) <= maxName {
		tool = r.tool.Name
	}
	switch m := r.meaningOf(tool, name); {
	case m.kind == targets.Command && !value.IsObject():
		r.command(name, value, object)
	case m.kind == targets.ShellInput && value.IsString(): // what is typed may be anything
	default:
		r.value(name, m, value)
	}
}

// stops reports whether the next value must go unread, and notes that.
func (r *reading) stops() bool {
	r.found.Partial = r.found.Partial || r.values <= 0
	return r.values <= 0
}

func (r *reading) value(name string, m meaning, value wire.Value) {
	switch r.values--; {
	case value.IsObject():
		for key, member := range value.Members() {
			if r.stops() {
				return
			}
			r.member(key.Text(), member, value)
		}
	case value.IsArray():
		for item := range value.Elements() {
			if r.stops() {
				return
			}
			r.value(name, m, item)
		}
	case !value.IsString():
	case m.sql != neverSQL && r.addSQL(value, m.sql):
	case m.kind == targets.Text || len(value.Raw()) > 2*maxPath:
	default:
		r.text(name, m, value.Text())
	}
}

func (r *reading) text(name string, m meaning, text string) {
	isURL, isWord := strings.Contains(text, "://"), !strings.ContainsFunc(text, unicode.IsSpace)
	switch {
	case m.kind == targets.PathName && !isURL, m.kind == targets.MaybePath && !isURL && isWord && strings.ContainsAny(text, `/\.`):
		if mayBePath(text) && len(r.found.Paths) < maxFound {
			add(&r.found.Paths, r.mask(text))
		}
	case !isWord:
	case isURL, m.kind == targets.HostName, !m.isSecret && strings.ContainsAny(text, `/\:`):
		r.find(map[string]any{name: text}, text)
	}
}

// command reads a command with the members that may hold its words.
func (r *reading) command(name string, value, object wire.Value) {
	var source strings.Builder
	var decode func(wire.Value) any
	decode = func(v wire.Value) any {
		if r.values--; v.IsString() {
			text := r.spend(v)
			source.WriteString(text + " ")
			return text
		}
		var items []any
		for item := range v.Elements() {
			if r.stops() {
				break
			}
			items = append(items, decode(item))
		}
		return items
	}
	usual := "command" // other names count only with their tool's
	if strings.HasSuffix(strings.ToLower(name), "s") {
		usual = "commands"
	}
	arguments := map[string]any{usual: decode(value)}
	for _, sibling := range []string{"args", "arguments", "argv"} {
		if words := object.Get(sibling); words.Exists() && sibling != name {
			arguments[sibling] = decode(words)
		}
	}
	r.find(arguments, source.String())
}

// spend returns as much of a string as may still be parsed.
func (r *reading) spend(value wire.Value) string {
	text := value.Text()
	r.found.Partial = r.found.Partial || len(text) > r.bytes
	text = text[:min(len(text), r.bytes)]
	r.bytes -= len(text)
	return text
}

// find adds what the package targets finds in arguments, whose text is source.
func (r *reading) find(arguments map[string]any, source string) {
	screen := r.newScreen(source)
	for _, name := range targets.Programs(arguments) {
		if !strings.ContainsFunc(name, unicode.IsSpace) {
			screen.add(&r.found.Programs, name)
		}
	}
	for _, host := range targets.Hosts(arguments, targets.Options{}) {
		screen.add(&r.found.Hosts, hostName(host))
	}
	for _, path := range targets.Paths(arguments, targets.Options{}) {
		text, _ := path.Value.(string)
		isScript := !path.InShell && path.Problem == targets.RunTime
		mayBeProse := path.Command != nil && !path.Command.TakesFiles && strings.ContainsFunc(text, unicode.IsSpace)
		if !path.Guess && !isScript && !mayBeProse && mayBePath(text) && (!strings.Contains(text, "://") || strings.HasPrefix(text, "file:")) {
			screen.add(&r.found.Paths, text)
		}
	}
}

// hostName also names the likeliest host of a URL that a policy would find unclear.
func hostName(host targets.Host) string {
	text, _ := host.Value.(string)
	if u, err := url.Parse(text); host.Problem == targets.Unclear && err == nil {
		return strings.ToLower(u.Hostname())
	}
	return host.Name
}

// mayBePath tells a path from a file's content under a name such as "file".
func mayBePath(text string) bool {
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		if len(name) > 3*maxName { // in bytes, where some systems count characters
			return false
		}
	}
	return len(text) <= maxPath && !strings.ContainsAny(text, "\r\n") && !strings.HasPrefix(text, "data:")
}

func add(list *[]string, text string) {
	if text != "" && len(*list) < maxFound && !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// A screen keeps out the pieces of a text that are parts of its secrets. Alone, or in lower
// case, a piece may not look like one.
type screen struct {
	mask   func(string) string
	masked func() string // in lower case, or "" if the source has no secret
}

func (s *Summarizer) newScreen(source string) screen {
	return screen{s.mask, sync.OnceValue(func() string {
		if masked := s.mask(source); masked != source {
			return strings.ToLower(masked)
		}
		return ""
	})}
}

func (s screen) add(list *[]string, piece string) {
	if piece == "" || len(*list) == maxFound || slices.Contains(*list, piece) {
		return
	}
	masked := s.mask(piece) // quotes may have split a secret in the source
	if masked == piece && s.masked() != "" && !strings.Contains(s.masked(), strings.ToLower(piece)) {
		masked = "…"
	}
	add(list, masked)
}
