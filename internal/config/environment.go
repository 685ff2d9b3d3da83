package config

import (
	"cmp"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/secrets"
)

// environment gives a server mcphost's own variables, then its envFile, then its env.
func (r *reader) environment(e *entry) {
	if file := e.Value.Get("envFile"); file.IsSet() {
		r.fromFile = r.envFile(file)
	}
	defer r.at(inVariable)()
	values, removed := map[string]string{}, map[string]bool{}
	maps.Copy(values, r.fromFile)
	for _, m := range r.object(e.Env().Value) {
		switch {
		case m.Name == "" || strings.ContainsAny(m.Name, "=\x00"):
			r.mistake(m.Key, "this cannot be the name of a variable; correct it")
		case m.Value.IsSet() && r.client == dialect.VSCode && foldName(m.Name) == "PATH":
			values[m.Name] = appendPath(cmp.Or(r.fromFile[m.Name], os.Getenv(m.Name)), r.credential(m.Value))
		case m.Value.IsSet():
			values[m.Name] = r.credential(m.Value)
		default: // null, as in VS Code
			delete(values, m.Name)
		}
		removed[foldName(m.Name)] = true
	}
	s := &e.server
	e.sets = slices.Sorted(maps.Keys(values))
	s.ownVariables = e.sets
	for _, name := range e.sets {
		s.Env, removed[foldName(name)] = append(s.Env, name+"="+values[name]), true
	}
	s.Given = slices.Clone(s.Env)
	s.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return removed[foldName(name)]
	}), s.Env...)
}

func appendPath(list, more string) string {
	if list == "" {
		return more
	}
	return list + string(os.PathListSeparator) + more
}

func foldName(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// credential returns the value of a variable or header. Pi would run one that starts with "!".
func (r *reader) credential(n dialect.Node) string {
	defer r.useSyntax(syntaxOf(r.client, true))()
	if strings.HasPrefix(n.Text(), "!") && r.client == dialect.Pi {
		r.problem(n, "mcphost never runs a command to get a value; use ${NAME}, an envFile or a headersHelper")
	}
	return r.scalar(n).text
}

// givenAsArguments returns the credentials in "--token X" and "KEY=X", as NAME=VALUE.
// A server that fails often prints its arguments.
func givenAsArguments(command []string) (given []string) {
	for _, argument := range secrets.InArguments(command) {
		if secrets.Distinctive(argument.Value) {
			given = append(given, argument.Name+"="+argument.Value)
		}
	}
	return given
}
