package config

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/secrets"
)

// This file reads an administrator's managed.jsonc, and finds the servers that its entries mean.

// managedFolder is a variable for the tests. Nothing that a user sets may move it.
var managedFolder = systemFolder

const managedFile = "managed.jsonc"

// notManaged are the keys that the file cannot have, each with the reason.
var notManaged = map[string]string{
	"dry_run":     `to try policies without enforcing them, list them under "shadow"`,
	"record":      "a recording holds whole calls, and is for each user to ask for",
	"serve":       "put it in the config file of the gateway",
	"name_length": "it depends on each user's client",
}

func (f *files) readManaged() {
	if _, err := os.Lstat(managedFolder()); isAbsent(err) {
		return
	}
	file := filepath.Join(managedFolder(), managedFile)
	f.checkNames(file, "")
	if _, err := os.Lstat(file); isAbsent(err) {
		return
	}
	if err := checkOnlyAdministratorWrites(file); err != nil {
		f.errs = append(f.errs, err)
		return
	}
	own := new(files)
	own.read(&layer{path: file, managed: true})
	f.errs = append(f.errs, own.errs...)
	if len(own.layers) > 0 {
		f.managed = own.layers[0]
	}
}

// checkManaged reports what would not hold, or would hold for no server.
func (l *layer) checkManaged() {
	sets := []*rules{l.top}
	for _, e := range l.entries {
		sets = append(sets, e.rules)
		if !e.defines {
			l.mistake(e.Key, `users choose the names of their servers, so say which one this is with "command" or "url"`)
		}
		if e.enabled != nil {
			l.mistake(e.Key, "this file cannot switch a server on or off; deny its launch in a policy")
		}
		if m := e.Value.Member("env", "environment", "envFile", "cwd", "headers", "headersHelper", "oauth"); m.Value.IsSet() {
			l.mistake(m.Key, "%q would be ignored, since an entry here only says which servers get its rules; remove it", m.Name)
		}
		if e.problem != nil {
			l.mistakes = append(l.mistakes, e.problem)
		}
	}
	for _, set := range sets {
		for _, m := range set.node.Members() {
			if why := notManaged[m.Name]; why != "" {
				l.mistake(m.Key, "%q cannot be managed; %s", m.Name, why)
			}
		}
		for i := range set.Plugins {
			set.Plugins[i].Managed = true
		}
	}
}

// checkOnlyAdministratorWrites looks at a file or a folder with all that is in it, and at
// each folder on the way there. One that does not exist is reported by whatever loads it.
func checkOnlyAdministratorWrites(root string) error {
	seen := map[string]bool{}
	var check func(root string) error
	check = func(root string) error {
		target, err := filepath.EvalSymlinks(root)
		if err != nil {
			target = root
		}
		for _, end := range []string{root, target} {
			for folder := filepath.Dir(end); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
				if othersCanChange(folder, true) {
					return errWritable(folder)
				}
			}
		}
		return filepath.WalkDir(target, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || seen[file] {
				return nil
			}
			seen[file] = true
			if entry.Type()&fs.ModeSymlink != 0 && file != root {
				return check(file)
			}
			if othersCanChange(file, false) {
				return errWritable(file)
			}
			return nil
		})
	}
	return check(root)
}

func errWritable(file string) error {
	return fmt.Errorf("the managed rules depend on %s, which others than an administrator can change; %s", file, howToProtect)
}

// managedValue is valueOf in the managed file, which takes nothing from the user's environment.
func managedValue(written string) (string, error) {
	switch written {
	case "${userHome}":
		return accountHome()
	case "${pathSeparator}", "${/}":
		return string(filepath.Separator), nil
	}
	return "", fmt.Errorf("each user could choose the value of %s; write the value itself", written)
}

// managedStack returns the administrator's rules for one server, or with nil those for all.
func (f *files) managedStack(s *Server) stack { return f.managedBy((*Server).means, s) }

// managedBy leaves out the entries that do not match a server.
func (f *files) managedBy(matches func(entry, s *Server) bool, s *Server) stack {
	l := f.managed
	if l == nil {
		return nil
	}
	st := stack{{l.top, false, l}}
	for _, e := range l.entries {
		if s != nil && matches(&e.server, s) {
			st = append(st, scoped{e.rules, true, l})
		}
	}
	return st
}

// managedName returns a name for a server that its user cannot choose.
func (f *files) managedName(s *Server) string {
	for _, e := range f.managed.entries {
		if e.server.means(s) {
			return e.Name
		}
	}
	if s.Remote != nil {
		host, _ := placeOf(s.Remote.URL)
		return host
	}
	if len(s.Command) > 0 {
		return ServerName(s.Command)
	}
	return s.Name
}

// means reports whether a managed entry is about a server, however its user has spelt that.
func (m *Server) means(s *Server) bool {
	if m.Remote != nil && s.Remote != nil {
		wantedHost, wantedPath := placeOf(m.Remote.URL)
		host, folder := placeOf(s.Remote.URL)
		return host == wantedHost && strings.HasPrefix(folder, wantedPath)
	}
	if len(m.Command) == 0 || len(s.Command) == 0 {
		return false
	}
	name := strings.ToLower(ServerName(m.Command))
	words := commandWords(s.Command)
	if !slices.ContainsFunc(words, func(word string) bool { return strings.ToLower(programName(word)) == name }) {
		return false
	}
	wanted := commandWords(m.Command)
	program := slices.IndexFunc(wanted, func(word string) bool { return strings.ToLower(programName(word)) == name })
	return !slices.ContainsFunc(wanted[program+1:], func(word string) bool { return !slices.Contains(words, word) })
}

// surelyMeans is means, unless the entry's program is only among the server's arguments.
func (m *Server) surelyMeans(s *Server) bool {
	return m.means(s) && (m.Remote != nil || strings.EqualFold(ServerName(m.Command), ServerName(s.Command)))
}

// commandWords also splits shell scripts and --flag=value, and drops the slash that ends a path.
func commandWords(command []string) (words []string) {
	for _, argument := range command {
		for _, word := range scriptWords(argument, nil) {
			if flag, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(flag, "-") {
				words, word = append(words, flag), value
			}
			words = append(words, path.Clean(word))
		}
	}
	return words
}

// placeOf returns a URL's host and path in one spelling. The path ends in a slash.
func placeOf(address string) (host, folder string) {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return "", "/"
	}
	host = strings.TrimSuffix(u.Hostname(), ".")
	if IsLoopback(host) { // only the port tells this machine's servers apart
		host = "localhost:" + strings.TrimLeft(u.Port(), "0")
	}
	return host, strings.TrimSuffix(path.Clean("/"+u.Path), "/") + "/"
}

// Managed describes the administrator's file, for mcphost status.
type Managed struct {
	File   string         `json:"file"`
	Scopes []ManagedScope `json:"scopes"`
}

// A ManagedScope is the rules for all servers, or those of one entry.
type ManagedScope struct {
	Server string        `json:"server,omitempty"`
	Rules  []ManagedRule `json:"rules"`
}

// A ManagedRule is one key of a "mcphost" object. Its value has no headers, and no secrets of URLs.
type ManagedRule struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

func (l *layer) describe() *Managed {
	m := &Managed{File: l.path}
	headers := []dialect.Node{l.top.node.Get("opa").Get("headersHelper")}
	for _, variable := range l.top.node.Get("otlp").Get("env").Members() {
		if strings.HasSuffix(variable.Name, "_HEADERS") {
			headers = append(headers, variable.Value)
		}
	}
	withoutSecrets := func(n dialect.Node) string {
		switch {
		case slices.Contains(headers, n):
			return "***"
		case IsURL(n.Text()):
			return secrets.MaskURL(n.Text())
		}
		return n.Text()
	}
	add := func(server string, set *rules) {
		scope := ManagedScope{Server: server, Rules: []ManagedRule{}}
		for _, member := range set.node.Members() {
			scope.Rules = append(scope.Rules, ManagedRule{member.Name, plainJSON(member.Value, withoutSecrets)})
		}
		m.Scopes = append(m.Scopes, scope)
	}
	add("", l.top)
	for _, e := range l.entries {
		add(e.Name, e.rules)
	}
	return m
}

// ManagedNames returns the ManagedName of each server by its own name, or nil without a managed file.
func (p *Plan) ManagedNames() map[string]string {
	if p.Managed == nil {
		return nil
	}
	names := map[string]string{}
	for _, s := range p.Servers {
		names[s.Name] = s.ManagedName
	}
	return names
}
