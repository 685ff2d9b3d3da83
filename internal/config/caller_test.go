package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/wire"
)

func TestCallersIDIsEscapedForItsPlace(t *testing.T) {
	for _, c := range []struct {
		place          place
		text, id, want string
	}{
		{inVariable, callerReference, "auth0|a b", "auth0|a b"},
		{inVariable, callerReference, "a\x00b", "a%00b"},
		{inVariable, "/srv/" + callerReference, "ana.b-c@example.com", "ana.b-c@example.com"},
		{inVariable, "/srv/" + callerReference, "../bo", "%2E.%2Fbo"},
		{inVariable, "postgres://" + callerReference + "@db", "a@evil:1/", "a%40evil%3A1%2F"},
		{inHeader, callerReference, "auth0|é\r\n%", "auth0|%C3%A9%0D%0A%25"},
		{inHeader, "user=" + callerReference, "a; role=admin", "a%3B%20role%3Dadmin"},
		{inPath, callerReference, "..", "%2E%2E"},
		{inPath, callerReference, `-a\b%2f`, "%2Da%5Cb%252f"},
	} {
		if got := c.place.spell(c.id, c.text); got != c.want {
			t.Errorf("%q in %q is %q, want %q", c.id, c.text, got, c.want)
		}
	}
}

func loadEntry(t *testing.T, entry string, flags Flags) (*Server, string) {
	t.Helper()
	folder := t.TempDir()
	flags.File, flags.IgnoreFiles = filepath.Join(folder, "team.json"), true
	if err := os.WriteFile(flags.File, []byte(`{"mcpServers": {"s": `+entry+`}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	plan, err := Load(flags)
	if err != nil {
		t.Fatal(err)
	}
	return &plan.Servers[0], folder
}

func TestCallerHasNoPlaceInACommandOrURL(t *testing.T) {
	for entry, want := range map[string]string{
		`{"command": "x", "args": ["${caller:id}"]}`:                                "works only in env",
		`{"command": "x", "cwd": "${caller:id}"}`:                                   "works only in env",
		`{"url": "https://example.com/${caller:id}"}`:                               "works only in env",
		`{"command": "x", "env": {"A": "${caller:email}"}}`:                         "write ${caller:id}",
		`{"command": "x", "args": ["${FROM_FILE}"], "envFile": "${caller:id}.env"}`: "FROM_FILE is not set",
	} {
		if s, _ := loadEntry(t, entry, Flags{}); s.Problem == nil || !strings.Contains(s.Problem.Error(), want) {
			t.Errorf("%s has the problem %v", entry, s.Problem)
		}
	}
}

func TestHeadersComeFromTheCallersFile(t *testing.T) {
	t.Setenv("TOKEN", "the gateway's")
	s, folder := loadEntry(t, `{"url": "https://example.com", "envFile": "${caller:id}.env", "headers": {"A": "${TOKEN}", "B": "$${caller:id}"}}`,
		Flags{Headers: []string{"C: ${caller:id}"}})
	if err := os.WriteFile(filepath.Join(folder, "a%2Fb.env"), []byte("TOKEN=${caller:id}"), 0o600); err != nil {
		t.Fatal(err)
	}
	own := s.ForCaller(wire.Caller{Subject: "a/b"})
	equal(t, own.Remote.Headers, map[string]string{"A": "${caller:id}", "B": "${caller:id}", "C": "a/b"})
	if other := s.ForCaller(wire.Caller{Subject: "bo"}); own.Problem != nil || other.Problem == nil || s.Problem != nil {
		t.Errorf("the problems are %v, %v and %v", own.Problem, other.Problem, s.Problem)
	}
}

func TestSandboxPathsAreTheCallers(t *testing.T) {
	s, folder := loadEntry(t, `{"command": "x", "mcphost": {"sandbox": {"write": ["homes/${caller:id}"], "read": ["${caller:id}"]}}}`, Flags{})
	own := s.ForCaller(wire.Caller{Subject: "../bo"})
	equal(t, own.Sandbox.Write, []string{filepath.Join(folder, "homes", "%2E.%2Fbo")})
	equal(t, own.Sandbox.Read, []string{filepath.Join(folder, "%2E.%2Fbo")})
}
