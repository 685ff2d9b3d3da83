package config

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxMistakes keeps a file that is something else entirely from filling the terminal.
const maxMistakes = 50

// A reader takes typed values out of one part of a file, and carries on after a
// wrong one, so that all are reported at once.
type reader struct {
	*layer
	variables
	// problems come from this machine's environment and not from the file's form.
	// Those in a server's entry stop only that server.
	problems []error
}

func (l *layer) newReader() *reader {
	r := &reader{layer: l}
	r.variables = variables{workspace: dialect.ProjectFolder(l.path), managed: l.managed, readFile: r.readNamed}
	return r
}

func (l *layer) mistake(at dialect.Node, format string, args ...any) {
	if len(l.mistakes) < maxMistakes {
		l.mistakes = append(l.mistakes, at.Errorf(format, args...))
	}
}

func (r *reader) problem(at dialect.Node, format string, args ...any) {
	if len(r.problems) < maxMistakes {
		r.problems = append(r.problems, at.Errorf(format, args...))
	}
}

// is reports whether a value is of one of these kinds. One of another kind is a mistake.
func (r *reader) is(n dialect.Node, kinds, want string) bool {
	ok := strings.IndexByte(kinds, n.Kind()) >= 0
	if !ok && n.Kind() != 0 {
		r.mistake(n, "this must be %s", want)
	}
	return ok
}

func (r *reader) object(n dialect.Node) []dialect.Member {
	r.is(n, "{", "an object, in { }")
	return n.Members()
}

func (r *reader) array(n dialect.Node) []dialect.Node {
	r.is(n, "[", "an array, in [ ]")
	return n.Elements()
}

func (r *reader) boolean(n dialect.Node) *bool {
	if !r.is(n, "tf", "true or false, without quotes") {
		return nil
	}
	return new(n.Kind() == 't')
}

func (r *reader) count(n dialect.Node) *int {
	count, err := strconv.Atoi(n.Text())
	if n.Kind() != '0' || err != nil || count < 0 {
		r.mistake(n, "this must be a whole number, 0 or more")
		return nil
	}
	return &count
}

func (r *reader) choice(n dialect.Node, choices ...string) string {
	if !slices.Contains(choices, n.Text()) {
		r.mistake(n, `this must be "%s"`, strings.Join(choices, `" or "`))
		return ""
	}
	return n.Text()
}

// literal returns a string that must not be empty, as it is.
func (r *reader) literal(n dialect.Node) string {
	if !r.is(n, `"`, "a string, in double quotes") {
		return ""
	}
	if n.Text() == "" {
		r.mistake(n, "this is empty; fill it in or remove it")
	}
	return n.Text()
}

// text returns a string that must not be empty, with its variables expanded.
func (r *reader) text(n dialect.Node) string { return r.expandAt(n, r.literal(n)).text }

// scalar returns a string, number or boolean as text, with its variables expanded.
func (r *reader) scalar(n dialect.Node) expansion {
	r.is(n, `"0tf`, "a string, in double quotes")
	return r.expandAt(n, n.Text())
}

func (r *reader) expandAt(n dialect.Node, text string) expansion {
	if r.layer.managed && startsAtHome(text) {
		text = "${userHome}" + text[1:]
	}
	expanded, errs := r.expand(text)
	for _, err := range errs {
		r.problem(n, "%w", err)
	}
	return expanded
}

// json returns any value as plain JSON, with the variables in its strings expanded.
func (r *reader) json(n dialect.Node) json.RawMessage {
	return plainJSON(n, func(text dialect.Node) string { return r.scalar(text).text })
}

// plainJSON returns a value without comments, and with what text makes of each string.
func plainJSON(n dialect.Node, text func(dialect.Node) string) json.RawMessage {
	switch n.Kind() {
	case '{':
		var members []wire.Member
		for _, m := range n.Members() {
			members = append(members, wire.Member{Name: m.Name, JSON: plainJSON(m.Value, text)})
		}
		return wire.Object(members...)
	case '[':
		var elements [][]byte
		for _, element := range n.Elements() {
			elements = append(elements, plainJSON(element, text))
		}
		return wire.Array(elements)
	case '"':
		return wire.Quote(text(n))
	default:
		return []byte(n.Source())
	}
}

// ownPath resolves a path under "mcphost", which starts at the file.
func (l *layer) ownPath(path string) string { return resolve(filepath.Dir(l.path), path) }

// clientFolder is where the paths among a client's own keys start. For the file that
// a client reads in every project, that is the working folder.
func (l *layer) clientFolder() string {
	folder := dialect.ProjectFolder(l.path)
	if folder == "" && l.client != "" && dialect.ClientOf(l.path) != "" {
		folder, _ = os.Getwd()
	}
	return cmp.Or(folder, filepath.Dir(l.path))
}

func resolve(folder, path string) string {
	path = ExpandHome(path)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// readNamed reads a file that an entry names, and notes what it held.
func (r *reader) readNamed(path string) (string, error) {
	path = r.ownPath(path)
	content, err := dialect.ReadFile(path)
	if r.project {
		r.digests[path] = contentDigest(content, err)
	}
	if err != nil {
		return "", &os.PathError{Op: "cannot read", Path: path, Err: err}
	}
	return dialect.Decode(content), nil
}

func startsAtHome(path string) bool {
	return path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
}

// ExpandHome replaces the ~ that starts a path with the user's home folder.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && startsAtHome(path) {
		return filepath.Join(home, path[1:])
	}
	return path
}
