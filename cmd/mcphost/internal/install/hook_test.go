package install

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/mcptest"
)

const oneServer = `{"mcpServers": {"s": {"command": "a"}}}`

// newHome makes a folder that is the user's home, and works in a project there.
func newHome(t *testing.T) (home string) {
	if runtime.GOOS == "windows" {
		t.Skip("the files and commands that these tests expect are those of Unix")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("MCPHOST_HOME", t.TempDir())
	must(t, os.Mkdir(filepath.Join(home, "project"), 0o700))
	t.Chdir(filepath.Join(home, "project"))
	return home
}

func write(t *testing.T, path, content string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

// snapshot returns the content of each file under a folder, and "" for each folder.
func snapshot(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		files[path] = ""
		if err == nil && !entry.IsDir() {
			files[path] = read(t, path)
		}
		return err
	}))
	return files
}

func applyWithHook(t *testing.T, path string, w *Wrapper) *Hook {
	t.Helper()
	c, err := Prepare(path, nil, w)
	must(t, err)
	PrepareHooks([]*Change{c}, w)
	must(t, c.Apply(mcptest.Logger(t.Logf)))
	return c.Hook
}

func TestEachClientGetsItsHookAndLosesIt(t *testing.T) {
	page := read(t, "../../../../docs/reference/clients.md")
	home := newHome(t)
	moved := &Wrapper{Program: "/moved/mcphost"}
	for client, paths := range places() {
		row := regexp.MustCompile("(?s)## The hook.*?\n\\| `" + string(client) + "` \\|([^\n]*)").FindStringSubmatch(page)
		for _, path := range paths {
			if path == "" {
				continue
			}
			write(t, path, oneServer)
			if client == "codex" {
				write(t, path, "[mcp_servers.s]\ncommand = 'a'\nargs = []")
			}
			before := snapshot(t, home)
			hook := applyWithHook(t, path, wrapper)
			if row == nil {
				if hook.Action != Skipped {
					t.Errorf("the docs lack the hook of %s: %+v", client, hook)
				}
				continue
			}
			place := strings.TrimPrefix(strings.Replace(hook.Path, home, "~", 1), "~/project/")
			if hook.Action != Added || !strings.Contains(row[1], "`"+place+"`") {
				t.Errorf("%s: %+v, but the docs have %s", path, hook, row[1])
			}

			installed := snapshot(t, home)
			if hook := applyWithHook(t, path, wrapper); hook.Action != Unchanged || !maps.Equal(snapshot(t, home), installed) {
				t.Errorf("%s, a second time: %+v", path, hook)
			}
			if hook := applyWithHook(t, path, moved); hook.Action != Updated || strings.Contains(read(t, hook.Path), wrapper.Program) {
				t.Errorf("%s, once mcphost has moved: %+v", path, hook)
			}
			if hook := applyWithHook(t, path, nil); hook.Action != Removed || !maps.Equal(snapshot(t, home), before) {
				t.Errorf("%s: uninstall left %q", path, snapshot(t, home))
			}
		}
	}
}

func TestHookTablesHaveTheirClientsForm(t *testing.T) {
	unix := hookCommand{words: []string{"/bin/mcphost", "hook"}}
	windows := hookCommand{words: []string{`C:\Jo's bin\mcphost.exe`, "hook"}, windows: true}
	const powerShell = `"& 'C:/Jo''s bin/mcphost.exe' hook; exit $LASTEXITCODE"`
	for _, c := range []struct {
		table   hookTable
		command hookCommand
		want    string
	}{
		{claudeHooks, unix, `{"hooks":{"PreToolUse":[{"matcher":"*","hooks":[{"type":"command","command":"/bin/mcphost hook"}]}]}}`},
		{claudeHooks, windows, `{"hooks":{"PreToolUse":[{"matcher":"*","hooks":[{"type":"command","command":` + powerShell + `,"shell":"powershell"}]}]}}`},
		{geminiHooks, windows, `{"hooks":{"BeforeTool":[{"matcher":"*","hooks":[{"type":"command","command":` + powerShell + `}]}]}}`},
		{cursorHooks, unix, `{"version":1,"hooks":{"preToolUse":[{"matcher":"*","type":"command","command":"/bin/mcphost hook"}]}}`},
		{vscodeHooks, unix, `{"version":1,"hooks":{"PreToolUse":[{"matcher":"*","type":"command","command":"/bin/mcphost hook"}]}}`},
		{windsurfHooks, unix, `{"hooks":{"pre_write_code":[{"command":"/bin/mcphost hook"}],"pre_run_command":[{"command":"/bin/mcphost hook"}]}}`},
		{devinProjectHooks, windows, `{"PreToolUse":[{"matcher":"*","hooks":[{"type":"command","command":"'C:/Jo'\\''s bin/mcphost.exe' hook"}]}]}`},
	} {
		var added additions
		text, _, err := c.table.register("", c.command, &added)
		must(t, err)
		got := strings.Replace(string(newDraft(text).Value.JSON()), `"matcher":`+quote(c.table.matcher), `"matcher":"*"`, 1)
		if got != c.want || !json.Valid([]byte(text)) {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
		if left, _, err := c.table.unregister(text, added); left != "" || err != nil {
			t.Errorf("%s leaves %q, %v", got, left, err)
		}
	}
}

func TestAnEmptyObjectGetsTheVersionThatCursorNeeds(t *testing.T) {
	text, _, err := cursorHooks.register("{}", hookCommand{words: []string{"/bin/mcphost", "hook"}}, &additions{})
	if err != nil || !strings.HasPrefix(withoutSpace(text), `{"version":1,"hooks":`) {
		t.Errorf("got %s, %v", text, err)
	}
}

func (a author) hooks() string {
	theirs := []string{`{"command": "./lint"}`, `{"hooks": [{"command": "mcphost hook"}]}`, `{"command": "/bin/mcphost hook | tee log"}`}
	list := func() string {
		return a.oneOf("", a.list("[", "]", theirs[:rapid.IntRange(0, len(theirs)).Draw(a.T, "")]))
	}
	table := a.object("PreToolUse", list(), "pre_write_code", list(), "Stop", list())
	return a.gap() + a.oneOf("", a.object("x", a.oneOf("", "1"), "hooks", a.oneOf("", table))) + a.gap()
}

func TestHookRoundTrip(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "2000"))
	first := &hookCommand{words: []string{"/bin/mcphost", "hook"}}
	second := &hookCommand{words: []string{"/it's/mcphost", "hook", "--state", "/a b"}}
	rapid.Check(t, func(t *rapid.T) {
		a := author{T: t}
		table := rapid.SampledFrom([]hookTable{claudeHooks, cursorHooks, windsurfHooks}).Draw(t, "table")
		before := append([]byte{}, dialect.Encode(a.hooks(), []byte(a.oneOf("", "\ufeff", "\xff\xfe")))...)
		h := &Hook{after: before}
		run := func(command *hookCommand, want Action) string {
			h = &Hook{before: h.after, additions: h.additions}
			must(t, h.edit(table, command))
			if h.Action != want {
				t.Fatalf("want %s, got %s for %q", want, h.Action, h.before)
			}
			return string(h.after)
		}
		run(nil, Unchanged)
		if run(first, Added) != run(first, Unchanged) {
			t.Fatal("a second install changed the file")
		}
		run(second, Updated)
		if got := run(nil, Removed); got != string(before) {
			t.Fatalf("got  %q\nwant %q", got, before)
		}
	})
}

func TestEditsToTheHookFileSurviveUninstall(t *testing.T) {
	newHome(t)
	write(t, ".mcp.json", oneServer)
	path := applyWithHook(t, ".mcp.json", wrapper).Path
	edited := strings.Replace(read(t, path), `"hooks": [`, `"hooks": [{"command": "./lint"},`, 1)
	write(t, path, strings.Replace(edited, "{", `{"model": "m",`, 1))
	applyWithHook(t, ".mcp.json", nil)
	want := `{"model":"m","hooks":{"PreToolUse":[{"matcher":` + quote(claudeHooks.matcher) + `,"hooks":[{"command":"./lint"}]}]}}`
	if got := withoutSpace(read(t, path)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAHookFileThatCannotBeEditedIsLeft(t *testing.T) {
	newHome(t)
	for _, c := range []struct{ servers, hooks, content, reason string }{
		{".cursor/mcp.json", ".cursor/hooks.json", `{"hooks": []}`, `"hooks" is not an object`},
		{".cursor/mcp.json", ".cursor/hooks.json", `{"hooks": {"preToolUse": {}}}`, `"preToolUse" is not an array`},
		{".cursor/mcp.json", ".cursor/hooks.json", `{"hooks": {}, "hooks": {}}`, "given twice"},
		{".cursor/mcp.json", ".cursor/hooks.json", "{\n'hooks': {}}", "line 2:1"},
		{".cursor/mcp.json", ".cursor/hooks.json", "{} // \xe9", "UTF-8"},
		{"opencode.json", ".opencode/plugins/mcphost.js", "// mine", "not mcphost's"},
	} {
		write(t, c.servers, oneServer)
		write(t, c.hooks, c.content)
		hook := applyWithHook(t, c.servers, wrapper)
		applyWithHook(t, c.servers, nil)
		if hook.Action != Skipped || !strings.Contains(hook.Reason, c.reason) || read(t, c.hooks) != c.content {
			t.Errorf("%s: %+v", c.content, hook)
		}
	}
}

func TestASharedHookStaysWhileAnyFileNeedsIt(t *testing.T) {
	newHome(t)
	write(t, "opencode.json", oneServer)
	write(t, ".opencode/opencode.jsonc", oneServer)
	plugin := applyWithHook(t, "opencode.json", wrapper).Path
	applyWithHook(t, ".opencode/opencode.jsonc", wrapper)
	applyWithHook(t, "opencode.json", nil)
	if isAbsent(plugin) {
		t.Error("the plugin went with the first file")
	}
	applyWithHook(t, ".opencode/opencode.jsonc", nil)
	if !isAbsent(plugin) {
		t.Error("the plugin outlived both files")
	}
}

func TestTheHookIsToldOfAnEntrysStateFolder(t *testing.T) {
	home := newHome(t)
	write(t, ".cursor/mcp.json", `{"mcpServers": {"s": {"command": "a", "env": {"MCPHOST_HOME": "${userHome}/m"}}}}`)
	if hook := applyWithHook(t, ".cursor/mcp.json", wrapper); !strings.Contains(read(t, hook.Path), "--state "+home+"/m/state") {
		t.Errorf("got %s", read(t, hook.Path))
	}
}

func TestStoredAdditions(t *testing.T) {
	fixture := read(t, "testdata/additions-v1.json")
	newHome(t)
	write(t, ".mcp.json", oneServer)
	path := applyWithHook(t, ".mcp.json", wrapper).Path
	folder, err := stateFolder(path)
	must(t, err)
	stored := filepath.Join(folder, "additions.json")
	if read(t, stored) != fixture {
		t.Errorf("stored %s", read(t, stored))
	}
	write(t, stored, fixture)
	applyWithHook(t, ".mcp.json", nil)
	if !isAbsent(".claude") {
		t.Error("uninstall left the folder that install made")
	}

	applyWithHook(t, ".mcp.json", wrapper)
	write(t, stored, "damaged")
	applyWithHook(t, ".mcp.json", nil)
	if got := withoutSpace(read(t, path)); got != `{"hooks":{"PreToolUse":[]}}` {
		t.Errorf("without the additions, got %s", got)
	}
}
