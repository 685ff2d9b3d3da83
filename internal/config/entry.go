package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

// An entry is what one layer says of one server.
type entry struct {
	dialect.Entry
	// defines is unset if it only has rules for a server that is defined elsewhere.
	defines bool
	enabled *bool
	rules   *rules
	problem error

	server    Server   // how to reach it, without the rules
	identity  []string // what makes its ID, next to its name
	sets      []string // the names of the variables that it is given
	reads     []string // the names of those that it refers to
	ignorings []string // notices, for when it runs
}

var (
	amendingKeys = []string{"enabled", "disabled", "lifecycle", "mcphost"}
	// A client enforces these itself, which it cannot once mcphost starts the server.
	clientRestrictions = []string{"includeTools", "excludeTools", "disabledTools", "sandboxEnabled"}
)

func (r *reader) entry(found dialect.Entry) *entry {
	e, n := &entry{Entry: found}, found.Outer
	r.checkSpelling(found)
	e.defines = !r.amends(found)
	e.enabled = r.boolean(n.Get("enabled"))
	if disabled := r.boolean(n.Get("disabled")); disabled != nil && (*disabled || e.enabled == nil) {
		e.enabled = new(!*disabled)
	}
	if e.defines {
		r.definition(e)
	}
	e.rules = r.rules(n.Get("mcphost"), serverKeys)
	if lifecycle := n.Get("lifecycle").Text(); strings.HasPrefix(lifecycle, "lazy") {
		e.rules.lifecycle = cmp.Or(e.rules.lifecycle, "lazy")
	} else if lifecycle != "" {
		e.rules.lifecycle = cmp.Or(e.rules.lifecycle, "eager")
	}
	if e.server.Remote != nil && e.rules.sha256 != "" {
		r.mistake(e.rules.node.Get("sha256"), "a remote server has no executable to check; remove this")
	}
	e.server.Given = append(e.server.Given, r.given...)
	e.reads, e.problem = appendNew(nil, r.names...), errors.Join(r.problems...)
	return e
}

// amends reports whether an entry is only about a server that is defined elsewhere.
// A remark or another program's key must not keep its rules from applying.
func (r *reader) amends(e dialect.Entry) bool {
	members := e.Value.Members()
	if e.Value.Get("mcphost").IsSet() && e.Words() == nil && !e.URL().Value.IsSet() {
		if m := e.Value.Member("args", "env", "environment", "envFile", "cwd", "headers", "headersHelper", "oauth"); m.Value.IsSet() {
			r.mistake(m.Key, `%q needs a "command" or "url" next to it; add one, or move it to where the server is defined`, m.Name)
		}
		return true
	}
	return len(members) > 0 && !slices.ContainsFunc(members, func(m dialect.Member) bool { return !slices.Contains(amendingKeys, m.Name) })
}

func (r *reader) definition(e *entry) {
	defer r.useSyntax(syntaxOf(r.client, false))() // in rules, an unset variable is always an error
	s := &e.server
	s.Source, s.Origin, s.Dir = "user", e.Key.Origin(), dialect.ProjectFolder(r.path)
	if r.project {
		s.Source = "project"
	}
	r.credentials(e, (*reader).environment)
	if cwd := e.Value.Get("cwd"); cwd.IsSet() {
		s.Dir = cmp.Or(resolve(r.clientFolder(), r.scalar(cwd).text), s.Dir)
	}
	transport, known := e.Transport()
	local, remote := e.Words() != nil, e.URL().Value.IsSet()
	switch {
	case !known:
		r.problem(e.Type().Value, "mcphost has no transport %q; use stdio, http, sse or ws", transport)
	case local && remote && transport == "":
		r.problem(e.Key, `this has both a command and a URL; remove one, or choose with "type"`)
	case local && (!remote || transport == "stdio"):
		r.command(e)
	case remote:
		r.remote(e)
	default:
		r.problem(e.Key, `this has nothing to start; add "command" or "url"`)
	}
	if len(r.unset) > 0 {
		names := strings.Join(appendNew(nil, r.unset...), ", ")
		e.ignorings = append(e.ignorings, e.Key.Errorf("%s starts without a value for %s, as it does in its client; if it needs one, set it where mcphost starts", e.Name, names).Error())
	}
	for _, key := range clientRestrictions {
		if m := e.Outer.Member(key); m.Value.Kind() == 't' || len(m.Value.Elements()) > 0 {
			remedy := "write a policy"
			if key == "sandboxEnabled" {
				remedy = `put "sandbox" in a "mcphost" object`
			}
			e.ignorings = append(e.ignorings, m.Key.Errorf("%q is the client's, and mcphost does not enforce it; %s instead", key, remedy).Error())
		}
	}
}

func (r *reader) command(e *entry) {
	s := &e.server
	r.array(e.Launch().Get("args"))
	for _, word := range e.Words() {
		expanded := r.scalar(word)
		if r.client == dialect.VSCode || r.client == dialect.Pi {
			expanded = expansion{withHome(expanded.text), withHome(expanded.stable)}
		}
		s.Command, e.identity = append(s.Command, expanded.text), append(e.identity, expanded.stable)
	}
	if s.Command[0] == "" {
		r.problem(e.Program(), "the command is empty; name the server's program")
	} else if program := r.program(s.Dir, s.Command[0]); program != s.Command[0] {
		s.Command[0], e.identity[0] = program, program
	}
	if digest := r.digests[s.Command[0]]; digest != unreadable {
		s.SHA256 = digest // a restart or a lazy start comes long after the trust was checked
	}
}

// withHome replaces the ~ that starts an argument. The rest stays as it is, since it may be a pattern.
func withHome(word string) string {
	if ExpandHome(word) == word {
		return word
	}
	return ExpandHome("~") + word[1:]
}

// program makes a path absolute, and leaves a bare name to be found on the PATH.
func (r *reader) program(dir, word string) string {
	if !strings.ContainsAny(word, "/"+string(os.PathSeparator)) {
		return word
	}
	path := resolve(cmp.Or(dir, r.clientFolder()), word)
	if inner, err := filepath.Rel(r.clientFolder(), path); err == nil && filepath.IsLocal(inner) {
		r.bind(path, fileDigest)
	}
	return path
}
