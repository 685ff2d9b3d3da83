package install

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state"
)

var wrapper = &Wrapper{Program: "/bin/mcphost", Flags: []string{"--pins", "off"}}

// The tests' entries must not depend on the proxy and clients of whoever runs them.
func TestMain(m *testing.M) {
	for _, name := range append(networkVariables(),
		"XDG_CONFIG_HOME", "XDG_STATE_HOME", "LOCALAPPDATA", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "CODEX_CA_CERTIFICATE", "CLINE_DIR", "CLINE_DATA_DIR",
		"CLINE_MCP_SETTINGS_PATH", "GEMINI_CLI_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "PI_CODING_AGENT_DIR", "VSCODE_PORTABLE",
	) {
		os.Unsetenv(name)
	}
	m.Run()
}

// fatal is what the property test's T shares with the usual one.
type fatal interface {
	Helper()
	Fatal(args ...any)
}

func must(t fatal, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T, content string) string {
	folder := t.TempDir()
	t.Setenv("MCPHOST_HOME", filepath.Join(folder, "home"))
	path := filepath.Join(folder, "f.json")
	must(t, os.WriteFile(path, []byte(content), 0o640))
	return path
}

func read(t fatal, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func apply(t *testing.T, path string, w *Wrapper) *Change {
	t.Helper()
	c, err := Prepare(path, nil, w)
	must(t, err)
	must(t, c.Apply(mcptest.Logger(t.Logf)))
	return c
}

func TestEachDialectIsWrappedAndRestored(t *testing.T) {
	const flags = `"--name", "s", "--pins", "off"`
	for _, c := range [][3]string{
		{`{"mcpServers": {"s": @}}`, `{"command": "a", "args": ["${V}", 1], "env": {}}`, `{"command": "/bin/mcphost", "args": [FLAGS, "--", "a", "${V}", 1], "env": {}}`},
		{`{"s": @}`, `{"command": "\u0061"}`, `{"command": "/bin/mcphost", "args": [FLAGS, "--", "\u0061"]}`},
		{`{"projects": {"/p": {"mcpServers": {"s": @}}}}`, `{"command": "a", "args": []}`, `{"command": "/bin/mcphost", "args": [FLAGS, "--", "a"]}`},
		{`{"context_servers": {"s": @}}`, `{"command": {"path": "a"}}`, `{"command": {"path": "/bin/mcphost", "args": [FLAGS, "--", "a"]}}`},
		{`{"mcpServers": {"s": {"transport": @, "disabled": true}}}`, `{"command": "a"}`, `{"command": "/bin/mcphost", "args": [FLAGS, "--", "a"]}`},
		{`{"mcp": {"s": @}}`, `{"type": "local", "command": ["a", "b"]}`, `{"type": "local", "command": ["/bin/mcphost", FLAGS, "--", "a", "b"]}`},
		{
			`{"servers": {"s": @}}`, `{"type": "http", "url": "https://h/mcp", "headers": {"X-Key": "${input:k}"}}`,
			`{"type": "stdio", "command": "/bin/mcphost", "args": [FLAGS, "--url", "https://h/mcp", "--header", "X-Key"], "env": {"MCPHOST_HEADER_X_KEY": "${input:k}"}}`,
		},
		{
			`{"mcpServers": {"s": @}}`, `{"serverUrl": "https://h/?key=k", "disabled": true}`,
			`{"command": "/bin/mcphost", "args": [FLAGS, "--url", "{env:MCPHOST_URL}"], "env": {"MCPHOST_URL": "https://h/?key=k"}, "disabled": true}`,
		},
		{
			`{"mcp": {"servers": {"s": @}}}`, `{"type": "remote", "url": "{env:U}", "oauth": false, "headers": {"A": "b"}}`,
			`{"type": "local", "command": ["/bin/mcphost", FLAGS, "--url", "${MCPHOST_URL}", "--header", "A"], "environment": {"MCPHOST_HEADER_A": "b", "MCPHOST_URL": "{env:U}"}}`,
		},
	} {
		before := strings.Replace(c[0], "@", c[1], 1)
		path := newFile(t, before)
		apply(t, path, wrapper)
		if got, want := read(t, path), strings.Replace(c[0], "@", strings.Replace(c[2], "FLAGS", flags, 1), 1); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if apply(t, path, nil); read(t, path) != before {
			t.Errorf("got  %s\nwant %s", read(t, path), before)
		}
	}
}

func TestAWrappedRemoteEntryReachesTheSameServer(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	for _, kind := range []string{"http", "remote"} {
		text, err := wrapper.wrap("s", `{"type": "`+kind+`", "url": "https://h/?key=k", "headers": {"X-Key": "pa${ss}"}}`)
		must(t, err)
		d := newDraft(text)
		for _, variable := range d.Env().Value.Members() {
			t.Setenv(variable.Name, variable.Value.Text())
		}
		words := texts(d.Words())
		plan, err := config.Load(config.Flags{URL: flagValues(words, "url")[0], Headers: flagValues(words, "header")})
		must(t, err)
		if remote := plan.Servers[0].Remote; remote.URL != "https://h/?key=k" || remote.Headers["X-Key"] != "pa${ss}" {
			t.Errorf("%s gives %+v", text, remote)
		}
	}
}

func TestWhatCannotBeWrappedFaithfullyIsLeft(t *testing.T) {
	for entry, reason := range map[string]string{
		`"command": "mcphost", "args": ["--policy", "p", "--", "a"]`: "already starts mcphost",
		`"command": "/bin/mcphost", "args": ["--config", "f"]`:       "already starts mcphost",
		`"command": "npx -y server"`:                                 "a whole line",
		`"command": "./wrap.go server.js"`:                           "a whole line",
		`"url": "unix:///run/server.sock"`:                           "only to http",
		`"command": "a", "args": "b"`:                                "not an array",
		`"command": "a", "mcphost": {"pins": "enforce"}`:             "only under mcphost --config",
		`"command": "a", "url": "https://h"`:                         "both",
		`"source": "extension"`:                                      "no command or URL",
		`"type": "sdk"`:                                              `no transport "sdk"`,
		`"url": "https://h", "auth": {"provider": "p"}`:              `"auth"`,
		`"url": "https://h", "headersHelper": "h"`:                   `"headersHelper"`,
		`"url": "https://h", "headers": {"A-B": "1", "a_b": "2"}`:    `header "a_b"`,
		`"url": "https://h", "headers": {"host": "x"}`:               "sets the header host itself",
		`"url": "http://h?key=1"`:                                    "--allow-http",
		`"url": "http://h", "headers": {"A": "1"}`:                   "--allow-http",
	} {
		before := `{"mcpServers": {"s": {` + entry + `}}}`
		path := newFile(t, before)
		result := apply(t, path, wrapper).Servers[0]
		if apply(t, path, nil); result.Action != Skipped || !strings.Contains(result.Reason, reason) || read(t, path) != before {
			t.Errorf("%s: %+v", entry, result)
		}
	}
}

func TestEditsSinceInstallSurviveUninstall(t *testing.T) {
	const before = `{"servers": {"a": {"command": "a", "env": {"K": "old"}}, "b": {"type": "sse", "httpUrl": "https://old", "headers": {"K": "old"}}}, "old": 1}`
	path := newFile(t, before)
	apply(t, path, wrapper)
	edited := strings.ReplaceAll(read(t, path), "old", "new")
	must(t, os.WriteFile(path, []byte(edited), 0o600))
	if apply(t, path, nil); read(t, path) != strings.ReplaceAll(before, "old", "new") {
		t.Errorf("got %s", read(t, path))
	}
}

func TestWithoutFlagsEachEntryKeepsItsOwn(t *testing.T) {
	const before = `{"mcpServers": {"a": {"command": "a", "args": ["--pins", "x"]}, "b": {"type": "sse", "url": "http://h", "headers": {"Authorization": "k"}}}}`
	path := newFile(t, before)
	apply(t, path, &Wrapper{Program: "/bin/mcphost", Flags: []string{"--dry-run", "--set=-a=1", "--pins", "off"}, AllowHTTP: true, ShareLabels: true})
	byHand := strings.NewReplacer(`"--name", "a"`, `"--name", "mine", "--no-restart"`).Replace(read(t, path))
	write(t, path, byHand)
	if apply(t, path, &Wrapper{Program: "/new/mcphost", ShareLabels: true}); read(t, path) != strings.ReplaceAll(byHand, "/bin/", "/new/") {
		t.Errorf("got  %s\nfrom %s", read(t, path), byHand)
	}
	apply(t, path, wrapper)
	if got := read(t, path); strings.Contains(got, "--dry-run") || strings.Contains(got, "mine") || !strings.Contains(got, `"off", "--allow-http", "--url"`) {
		t.Errorf("other flags gave %s", got)
	}
	if apply(t, path, nil); read(t, path) != before {
		t.Errorf("got %s", read(t, path))
	}
}

func TestTheFileIsReplacedWithCare(t *testing.T) {
	const before = `{"servers": {"s": {"command": "a"}}}`
	path := newFile(t, before)
	link := filepath.Join(t.TempDir(), "link.json")
	must(t, os.Symlink(path, link))
	must(t, os.Chmod(path, 0o664))
	c := apply(t, link, wrapper)
	for file, want := range map[string]string{path: "-rw-rw-r--", link: "L", c.Backup: "-rw-------", filepath.Dir(c.Backup): "drwx------"} {
		info, err := os.Lstat(file)
		if must(t, err); !strings.HasPrefix(info.Mode().String(), want) {
			t.Errorf("%s is %v", file, info.Mode())
		}
	}
	if read(t, c.Backup) != before || apply(t, path, wrapper).Backup != "" {
		t.Error("want one backup, of the original")
	}

	c, err := Prepare(path, nil, nil)
	must(t, err)
	must(t, os.WriteFile(path, []byte("{}"), 0o600))
	if err := c.Apply(mcptest.Logger(t.Logf)); err == nil || read(t, path) != "{}" {
		t.Errorf("the client's own write was lost: %v", err)
	}
	must(t, os.Chmod(path, 0o400))
	if err := c.Apply(mcptest.Logger(t.Logf)); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("got %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(filepath.Dir(path), ".mcphost-*")); left != nil {
		t.Errorf("left %v", left)
	}
}

func TestStoredOriginals(t *testing.T) {
	const before = `{"servers": {"s": {"command": "a", "args": null}}}`
	fixture, err := os.ReadFile("testdata/originals-v1.json")
	must(t, err)
	path := newFile(t, before)
	apply(t, path, wrapper)
	wrapped := read(t, path)
	resolved, err := filepath.EvalSymlinks(path)
	must(t, err)
	stored := filepath.Join(os.Getenv("MCPHOST_HOME"), "state/install", state.Digest(resolved)[:16], "originals.json")
	if read(t, stored) != string(fixture) {
		t.Errorf("stored %s", read(t, stored))
	}
	for want, content := range map[string][]byte{
		before:                                 fixture,
		`{"servers": {"s": {"command": "a"}}}`: bytes.Replace(fixture, []byte("null}"), nil, 1), // damaged
	} {
		must(t, os.WriteFile(path, []byte(wrapped), 0o600))
		must(t, os.WriteFile(stored, content, 0o600))
		if apply(t, path, nil); read(t, path) != want {
			t.Errorf("got %s, want %s", read(t, path), want)
		}
	}
}

func TestDocumentedEntries(t *testing.T) {
	examples := regexp.MustCompile("```json\n(.*)\n```").FindAllStringSubmatch(read(t, "../../../../docs/reference/clients.md"), -1)
	if len(examples) == 0 {
		t.Fatal("found no example")
	}
	for pair := range slices.Chunk(examples, 2) {
		got, err := (&Wrapper{Program: "/usr/local/bin/mcphost", ShareLabels: true}).forFile("/p/.cursor/mcp.json").wrap("notes", pair[0][1])
		if must(t, err); got != pair[1][1] {
			t.Errorf("got  %s\nwant %s", got, pair[1][1])
		}
	}
}
