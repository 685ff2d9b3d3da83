package main

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

// newUser gives the test a home and a working folder, and returns a marker of that user's.
func newUser(t *testing.T) (marker string) {
	home := t.TempDir()
	t.Chdir(t.TempDir())
	for _, name := range []string{"HOME", "USERPROFILE", "AppData"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "CLINE_MCP_SETTINGS_PATH", "PI_CODING_AGENT_DIR"} {
		t.Setenv(name, "")
	}
	t.Setenv("MCPHOST_HOME", filepath.Join(home, "it's $mine"))
	output, err := exec.Command("mcphost", "call", "read_note", `{"name": "deploy"}`, "--", "mcphost", "demo-server").Output()
	stopOn(t, err)
	marker = regexp.MustCompile(`\[REDACTED:[\w-]+:\w+\]`).FindString(string(output))
	if marker == "" {
		t.Fatalf("there is no marker in %s", output)
	}
	return marker
}

type hookResult struct {
	status         int
	stdout, stderr string
}

func sendEvent(t *testing.T, event string, command ...string) hookResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(event), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return hookResult{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func runHook(t *testing.T, event string, flags ...string) hookResult {
	t.Helper()
	return sendEvent(t, event, append([]string{"mcphost", "hook"}, flags...)...)
}

func writeEvent(content string) string {
	return `{"tool_name": "Write", "tool_input": {"content": "` + content + `"}}`
}

func TestHookStopsOnlyRealMarkers(t *testing.T) {
	foreign := newUser(t)
	marker := newUser(t)
	for event, place := range map[string]string{
		writeEvent(`a\nb\nT=@`): "line 3 of the tool's input at /content",
		writeEvent(`\ud800 @`):  "at /content",
		`{"tool_name": "MultiEdit", "tool_input": {"edits": [{}, {"new_string": "@"}]}}`:          "at /edits/1/new_string",
		`{"tool_name": "apply_patch", "tool_input": "*** Begin Patch\n+@"}`:                       "line 2 of the tool's input holds",
		`{"agent_action_name": "pre_run_command", "tool_info": {"command_line": "echo '@' > f"}}`: "at /command_line",
		`{"preToolUse": {"toolName": "editor", "parameters": {"edits": "[{\"text\": \"@\"}]"}}}`:  "at /edits",
		`{"of": {"an": "unknown client: @"}}`:                                                     "at /of/an",
	} {
		if got := runHook(t, strings.Replace(event, "@", marker, 1)); got.status != 2 || got.stdout != "" || !strings.Contains(got.stderr, place) {
			t.Errorf("%s: %+v", event, got)
		}
		if got := runHook(t, strings.Replace(event, "@", foreign, 1)); got != (hookResult{}) {
			t.Errorf("%s, with another user's marker: %+v", event, got)
		}
	}
}

func TestHookReadsEventsHoweverTheyAreSpelt(t *testing.T) {
	marker := newUser(t)
	for name, spell := range map[string]func(event string) string{
		"escaped":         func(event string) string { return strings.ReplaceAll(event, "[", `\u005b`) },
		"two BOMs":        func(event string) string { return "\ufeff\ufeff" + event + "\r\n" },
		"UTF-16":          func(event string) string { return string(dialect.Encode(event, []byte("\xff\xfe"))) },
		"a Latin-1 value": func(event string) string { return strings.Replace(event, "T=", "\xe9=", 1) },
	} {
		if got := runHook(t, spell(writeEvent("T="+marker))); got.status != 2 || !strings.Contains(got.stderr, "at /content") {
			t.Errorf("%s: %+v", name, got)
		}
		if got := runHook(t, spell(writeEvent("T=[1]"))); got != (hookResult{}) {
			t.Errorf("%s, without a marker: %+v", name, got)
		}
	}
}

func TestHookLetsHandlesBackThrough(t *testing.T) {
	marker := newUser(t)
	for _, event := range []string{
		`{"tool_name": "mcp__db__query", "tool_input": {"token": "@"}}`,
		`{"tool_name": "mcp_db_query", "tool_input": {"token": "@"}}`,
		`{"tool_name": "MCP:query", "tool_input": {"token": "@"}}`,
		`{"tool_name": "ReadMcpResourceTool", "tool_input": {"uri": "@"}}`,
		`{"agent_action_name": "pre_mcp_tool_use", "tool_info": {"mcp_tool_arguments": {"token": "@"}}}`,
		`{"preToolUse": {"toolName": "db__query", "parameters": {"token": "@"}}}`,
		`{"tool_name": "Write", "tool_input": {}, "prompt": "@"}`,
	} {
		if got := runHook(t, strings.Replace(event, "@", marker, 1)); got != (hookResult{}) {
			t.Errorf("%s: %+v", event, got)
		}
	}
}

func TestHookAnswersCursorOnStdout(t *testing.T) {
	marker := newUser(t)
	for content, want := range map[string]struct {
		status     int
		permission string
	}{marker: {2, "deny"}, "plain": {0, "allow"}} {
		got := runHook(t, `{"cursor_version": "3.0", `+writeEvent(content)[1:])
		var answer map[string]string
		stopOn(t, json.Unmarshal([]byte(got.stdout), &answer))
		if got.status != want.status || answer["permission"] != want.permission || answer["agent_message"] != strings.TrimSpace(got.stderr) {
			t.Errorf("%s: %+v", content, got)
		}
	}
}

func TestHookDeniesOnStdoutButNeverApproves(t *testing.T) {
	marker := newUser(t)
	const start = `{"hook_event_name": "PreToolUse", `
	if got := runHook(t, start+writeEvent("plain")[1:]); got != (hookResult{}) {
		t.Errorf("without a marker: %+v", got)
	}
	got := runHook(t, start+writeEvent(marker)[1:])
	var answer map[string]string
	stopOn(t, json.Unmarshal([]byte(got.stdout), &answer))
	want := map[string]string{"permissionDecision": "deny", "permissionDecisionReason": strings.TrimSpace(got.stderr)}
	if got.status != 2 || !maps.Equal(answer, want) {
		t.Errorf("with a marker: %+v", got)
	}
}

func TestHookFindsTheKey(t *testing.T) {
	event := writeEvent(newUser(t))
	folder := filepath.Join(os.Getenv("MCPHOST_HOME"), "state")
	t.Setenv("MCPHOST_HOME", "")
	if got := runHook(t, event); got.status != 0 {
		t.Errorf("without the key: %+v", got)
	}
	if got := runHook(t, event, "--state", folder); got.status != 2 || !strings.Contains(got.stderr, "destroy the secret") {
		t.Errorf("with the key: %+v", got)
	}

	stopOn(t, os.WriteFile(filepath.Join(folder, "key.json"), []byte("{"), 0o600))
	if got := runHook(t, event, "--state", folder); got.status != 2 || !strings.Contains(got.stderr, "key.json is damaged") {
		t.Errorf("with a damaged key: %+v", got)
	}
	if got := runHook(t, writeEvent("plain"), "--state", folder); got.status != 0 {
		t.Errorf("with a damaged key and no marker: %+v", got)
	}
}

func TestHookExampleInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/clients.md")
	stopOn(t, err)
	example := regexp.MustCompile(`(?m)^echo '(.*(\[REDACTED:.*\]).*)' \| mcphost hook$`).FindStringSubmatch(string(page))
	if example == nil {
		t.Fatal("found no example")
	}
	marker := newUser(t)
	if got := runHook(t, example[1]); got.status != 0 {
		t.Errorf("as it is written: %+v", got)
	}
	if got := runHook(t, strings.Replace(example[1], example[2], marker, 1)); got.status != 2 {
		t.Errorf("with a real marker: %+v", got)
	}
}
