package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file gives each caller their own variables and headers.

const callerReference = "${caller:id}"

// A place is where a text goes, which decides how a caller's id is escaped in it.
type place int

const (
	nowhere place = iota // the id may not stand there
	inVariable
	inHeader
	inPath
)

// spell returns an id as it goes into a text. Among other text it is percent-encoded, since
// that may be a path, a URL or a list.
func (p place) spell(id, text string) string {
	alone := text == callerReference
	if alone && p == inVariable && !strings.ContainsFunc(id, unicode.IsControl) {
		return id
	}
	var spelled strings.Builder
	for i, b := range []byte(id) {
		plain := isAlphanumeric(rune(b)) || b == '_' || b == '@' && !strings.Contains(text, "://") ||
			b == '-' && i > 0 || b == '.' && i > 0 && i < len(id)-1
		switch {
		case alone && p == inHeader:
			plain = b > ' ' && b < 0x7f && b != '%'
		case p == inPath && runtime.GOOS != "linux" && b >= 'A' && b <= 'Z': // the file system may ignore case
			plain = false
		}
		if plain {
			spelled.WriteByte(b)
		} else {
			fmt.Fprintf(&spelled, "%%%02X", b)
		}
	}
	return spelled.String()
}

// callerValue returns what a reference to the caller stands for in a text.
func (v *variables) callerValue(written, text string) (string, error) {
	switch {
	case written != callerReference:
		return "", fmt.Errorf("there is no %s; write %s", written, callerReference)
	case v.place == nowhere:
		return "", fmt.Errorf("%s works only in env, headers, envFile and sandbox paths; give it to the server in a variable", callerReference)
	}
	v.usesCaller = true
	if v.keepsCaller {
		return callerMark, nil
	}
	return v.place.spell(cmp.Or(v.callerID, wire.Caller{}.ID()), text), nil
}

// at has the next texts go to a place, until the returned function is called.
func (v *variables) at(p place) (restore func()) {
	before := v.place
	v.place = p
	return func() { v.place = before }
}

// callerMark stands for the caller's id in a path. The noncharacter keeps any other text from passing for it.
const callerMark = "${caller:id\uFDD0}"

// forLater has the next texts be paths that are completed for each caller, until the
// returned function is called.
func (v *variables) forLater() (restore func()) {
	place, uses := v.place, v.usesCaller
	v.place, v.keepsCaller = inPath, true
	return func() { v.place, v.usesCaller, v.keepsCaller = place, uses, false }
}

func hasCaller(path string) bool { return strings.Contains(path, callerMark) }

func fillCaller(paths []string, id string) (filled []string) {
	for _, path := range paths {
		filled = append(filled, strings.ReplaceAll(path, callerMark, inPath.spell(id, "")))
	}
	return filled
}

// credentials reads part of what a server is given: its variables, or its headers. If they
// depend on the caller, it leaves a way to read both again.
func (r *reader) credentials(e *entry, read func(*reader, *entry)) {
	problems, unset := len(r.problems), len(r.unset)
	read(r, e)
	if r.callersFile { // only each caller's own file can show what is wrong
		r.problems, r.unset = r.problems[:problems], r.unset[:unset]
	}
	if r.usesCaller {
		e.server.reread = r.rereader(e.Entry)
	}
}

func (l *layer) rereader(found dialect.Entry) func(id string, remote bool) (Server, error) {
	return func(id string, remote bool) (Server, error) {
		own := *l
		own.mistakes, own.digests = nil, map[string]string{}
		r, e := own.newReader(), &entry{Entry: found}
		r.callerID, r.syntax = id, syntaxOf(r.client, false)
		r.environment(e)
		if remote {
			e.server.Remote = &Remote{Headers: map[string]string{}}
			r.headers(e)
		}
		for path, digest := range own.digests {
			if l.digests[path] != digest {
				r.problem(found.Key, "%s is not as it was when the project was trusted; run mcphost trust, or define the server in your own config", path)
			}
		}
		e.server.Given = append(e.server.Given, r.given...)
		return e.server, errors.Join(r.problems...)
	}
}

// VariesByCaller reports whether two callers may reach the server with different rights.
func (s *Server) VariesByCaller() bool {
	return s.namesCaller() || s.Remote != nil && s.Remote.HeadersHelper != ""
}

func (s *Server) namesCaller() bool {
	return s.reread != nil || slices.ContainsFunc(slices.Concat(s.Sandbox.Read, s.Sandbox.Write), hasCaller) ||
		slices.ContainsFunc(s.flagHeaders, func(header string) bool { return strings.Contains(header, callerReference) })
}

// ForCaller returns the server with the variables, headers and sandbox paths of one caller.
// It reads their envFile afresh, and Given lists only their values. What is wrong for them
// alone is its Problem. If nothing depends on the caller, it returns s.
func (s *Server) ForCaller(caller wire.Caller) *Server {
	if s.Problem != nil || !s.namesCaller() {
		return s
	}
	own, id := *s, caller.ID()
	own.Given = nil
	own.Sandbox.Read, own.Sandbox.Write = fillCaller(s.Sandbox.Read, id), fillCaller(s.Sandbox.Write, id)
	if s.Remote != nil {
		own.Remote = new(*s.Remote)
		own.Remote.Headers = maps.Clone(s.Remote.Headers)
	}
	if s.reread != nil {
		read, err := s.reread(id, s.Remote != nil)
		own.adopt(&read)
		own.Problem = err
	}
	err := own.addHeadersFor(id, s.flagHeaders)
	own.Problem = errors.Join(own.Problem, err)
	return &own
}

// adopt takes over the variables that an entry sets, and its headers. What the server inherits stays as it is.
func (s *Server) adopt(read *Server) {
	isSet := func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(read.ownVariables, name)
	}
	s.Env = slices.DeleteFunc(slices.Clone(s.Env), isSet)
	for _, variable := range read.Env {
		if isSet(variable) {
			s.Env = append(s.Env, variable)
		}
	}
	s.Given = read.Given
	if s.Remote != nil {
		s.Remote.Headers = read.Remote.Headers
	}
	s.Sandbox.Secrets = maps.Clone(s.Sandbox.Secrets)
	for name := range s.Sandbox.Secrets {
		if value := s.Getenv(name); value != "" {
			s.Given = append(s.Given, "SECRET="+value)
		} else {
			delete(s.Sandbox.Secrets, name)
		}
	}
}

// windowsVariables are those that its programs need to run at all.
var windowsVariables = []string{
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA",
	"PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE", "WINDIR",
}

// Isolate leaves a gateway's server only the variables that its config names, and a few that hold no secret.
func (s *Server) Isolate() {
	s.Env = slices.DeleteFunc(append([]string{}, s.Env...), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !slices.Contains(s.ownVariables, name) && !isHarmless(foldName(name), value)
	})
}

func isHarmless(name, value string) bool {
	if slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, strings.ToUpper(name)) {
		return !strings.Contains(value, "@") // or it has a password
	}
	return slices.Contains(harmlessVariables, name) || slices.Contains(windowsVariables, name) || strings.HasPrefix(name, "LC_")
}
