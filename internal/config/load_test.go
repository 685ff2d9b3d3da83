package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/state"
)

func TestFlagsAlone(t *testing.T) {
	inProject(t)
	t.Setenv("WORD", "expanded")
	words := []string{"npx", "-y", "@scope/memory", "${WORD}"}
	plan := load(t, Flags{Command: words})
	plan.Servers[0].Given = nil
	standard, _ := limits.New("", nil)
	id := state.NewServer("memory", words, nil).ID
	equal(t, plan.Servers, []Server{{
		Name: "memory", Source: "flags", Enabled: true, ID: id, PinID: id, Command: words,
		MaxRestarts: 5, Limits: standard, Sandbox: Sandbox{Mode: SandboxOff}, Redact: true, Pins: "warn",
	}})

	loadFails(t, Flags{Command: words, Pins: "on"}, `pins can be warn, enforce or off, not "on"`)
	loadFails(t, Flags{Command: words, Headers: []string{"A: b"}}, "are for a remote server")
	loadFails(t, Flags{Command: words, Servers: []string{"a"}}, "use --name")
	loadFails(t, Flags{URL: "example.com/mcp"}, "--url: this is not the URL")
	fails(t, load(t, Flags{}).Runnable(), "no usable server", "config.jsonc")
}

func TestHeaderFlags(t *testing.T) {
	inProject(t)
	t.Setenv("TOKEN", "t${NOT_AGAIN}")
	t.Setenv("MCPHOST_HEADER_X_API_KEY", "k")
	flags := Flags{URL: "https://example.com:8/mcp", Headers: []string{"authorization: Bearer ${TOKEN}", "X-Api-Key"}, AllowHTTP: true}
	s := load(t, flags).Servers[0]
	equal(t, []any{s.Name, s.Remote.AllowHTTP}, []any{"example.com", true})
	equal(t, s.Remote.Headers, map[string]string{"Authorization": "Bearer t${NOT_AGAIN}", "X-Api-Key": "k"})
	equal(t, slices.Contains(s.Given, "X-Api-Key=k"), true)

	flags.Headers = []string{"A: ${UNSET}", "B"}
	fails(t, load(t, flags).Runnable(), "UNSET is not set", "MCPHOST_HEADER_B")
	flags.Headers = []string{"A: b\r\nC: d"}
	loadFails(t, flags, "line break")
}

func TestTransportFlag(t *testing.T) {
	inProject(t, "f.json", `{"mcpServers": {"docs": {"type": "http", "url": "https://example.com"}}}`)
	equal(t, load(t, Flags{URL: "https://example.com", Transport: "sse"}).Servers[0].Remote.Transport, "sse")
	equal(t, load(t, Flags{File: "f.json", Transport: "sse"}).Servers[0].Remote.Transport, "sse")
	loadFails(t, Flags{URL: "https://example.com", Transport: "stdio"}, `--transport takes http or sse, not "stdio"`)
	loadFails(t, Flags{URL: "wss://example.com", Transport: "http"}, "--transport is for an http or https URL")
	loadFails(t, Flags{Command: []string{"a"}, Transport: "sse"}, "are for a remote server")
}

func TestWhichServersRun(t *testing.T) {
	inProject(t,
		user, `{"mcpServers": {"mine": {"command": "a"}, "off": {"command": "b", "disabled": true}}}`,
		ProjectFile, `{"mcpServers": {"ours": {"command": "c"}, "second": {"enabled": false}}}`,
		"f.json", `{"mcpServers": {"first": {"command": "d"}, "second": {"command": "e"}}}`)
	equal(t, enabledNames(load(t, fromFile)), "first second")
	trust(t)
	for _, c := range []struct {
		flags Flags
		want  string
	}{
		{Flags{}, "mine ours"},
		{command, "srv"},
		{Flags{Command: []string{"x"}, Name: "second"}, "second"},
		{fromFile, "first ours"},
		{Flags{File: user}, "mine ours"},
		{Flags{File: ProjectFile}, "ours"},
		{Flags{Servers: []string{"off"}}, "off"},
		{Flags{File: "f.json", Servers: []string{"second"}, Name: "renamed"}, "renamed"},
	} {
		plan := load(t, c.flags)
		equal(t, enabledNames(plan), c.want)
		equal(t, plan.Merged, strings.Contains(c.want, " "))
	}
	equal(t, len(load(t, Flags{}).Servers), 3)
	loadFails(t, Flags{File: "f.json", Servers: []string{"frst"}}, `did you mean "first"?`)
	loadFails(t, Flags{File: "f.json", Name: "x"}, "choose one with --server")
	loadFails(t, Flags{File: "missing.json"}, "cannot read", "missing.json")
}

func TestNoUsableServer(t *testing.T) {
	inProject(t, "f.json", `{"mcpServers": {"a": {"command": "${UNSET}"}, "b": {"command": "b", "enabled": false}, "c": {"comand": "c"}}}`)
	plan := load(t, fromFile)
	equal(t, plan.Merged, true)
	fails(t, plan.Runnable(), "a: ", "f.json:1:34: the variable UNSET is not set", "b: it is disabled", `add "command" or "url"`)
	write(t, "f.json", "// nothing yet")
	fails(t, load(t, fromFile).Runnable(), `f.json has none under "mcpServers"`)
}

func TestLayersAddUp(t *testing.T) {
	folder := inProject(t,
		user, `{"mcphost": {"policies": ["u.rego"], "settings": {"a": 1, "b": 1}, "plugins": ["u.wasm"], "pins": "enforce",
			"limits": {"depth": 500, "call_timeout": "5s"}, "audit": "~/audit.jsonl", "redact_skip": ["jwt"]},
			"mcpServers": {"two": {"mcphost": {"redact": false}}, "one": {"command": "other", "mcphost": {"dry_run": true}}}}`,
		"f.json", `{"mcphost": {"policies": ["builtin:read-only"]}, "mcpServers": {
			"one": {"command": "x", "lifecycle": "lazy"},
			"two": {"command": "x", "mcphost": {"policies": ["two/"], "max_restarts": 0, "health_interval": "30s", "pins": "off"}},
			"three": {"command": "x", "mcphost": {"settings": {"a": [12345678901234567890, "${workspaceFolder}"], "b": 3}}}}}`,
		ProjectFile, `{"mcphost": {"policies": ["p.rego"], "settings": {"a": 4}, "plugins": ["p.wasm"], "limits": {"nodes": 9}}}`)
	trust(t)
	plan := load(t, Flags{File: "f.json", Policies: []string{"flag.rego"}, Settings: settings(`{"b": 2}`), LimitPreset: "strict"})
	one, two, three := plan.Servers[0], plan.Servers[1], plan.Servers[2]
	in := func(path string) string { return filepath.Join(folder, path) }

	shared := Policies{Sources: []string{in("../home/u.rego"), "builtin:read-only", "flag.rego"}, Settings: settings(`{"a": 1, "b": 2}`), Required: map[string]string{"b": ""}}
	project := Policies{Sources: []string{in("p.rego")}, Settings: settings(`{"a": 4}`), Required: map[string]string{"a": in(".mcphost.jsonc")}, Project: true}
	equal(t, one.Policies, []Policies{shared, project})
	equal(t, []any{plan.Own.Name, plan.Own.Policies, plan.Own.Limits}, []any{"mcphost", one.Policies, one.Limits})
	equal(t, two.Policies, []Policies{shared, {Sources: []string{in("two")}, Settings: shared.Settings}, project})
	equal(t, three.Policies[0].Settings, map[string]any{"a": []any{uint64(12345678901234567890), folder}, "b": 2})
	equal(t, one.Plugins, []Plugin{{Path: in("p.wasm")}, {Path: in("../home/u.wasm")}})

	equal(t, []any{one.Lazy, one.Redact, one.Pins, one.MaxRestarts, one.DryRun}, []any{true, true, "enforce", 5, false})
	equal(t, []any{two.Lazy, two.Redact, two.Pins, two.MaxRestarts, two.HealthInterval}, []any{false, false, "off", 0, 30 * time.Second})
	for limit, want := range map[limits.Limit]string{
		limits.Depth: "depth=100", limits.CallTimeout: "call_timeout=5s", limits.Nodes: "nodes=9", limits.Pending: "pending=256",
	} {
		equal(t, one.Limits.Describe(limit), want)
	}
	equal(t, []any{plan.Audit, plan.RedactSkip}, []any{in("../me/audit.jsonl"), []string{"jwt"}})

	s := load(t, Flags{Command: []string{"x"}, Name: "two", Limits: map[string]string{"nodes": "off"}}).Servers[0]
	equal(t, []any{s.Redact, s.Pins, len(s.Policies), s.Limits.Describe(limits.Nodes)}, []any{false, "enforce", 2, "nodes=off"})
	equal(t, len(load(t, Flags{File: user}).Servers[0].Plugins), 2) // not twice
}

func TestEveryMistakeIsReportedWithItsPlace(t *testing.T) {
	inProject(t, user, `{"mcphost": {"polices": [],
"limits": {"dept": 1, "call_timeout": 30},
"lifecycle": "lazy", "policies": ["${UNSET}/p"]}}`, "f.json", `{"mcpServers": {"é": {"command": "x", "args": "-y",
"mcphost": {"audit": "off", "redact": "no", "plugins": [{"path": "p", "sha256": "1"}]}}}}`)
	loadFails(t, fromFile,
		`config.jsonc:1:14: "mcphost" has no key "polices"; did you mean "policies"?`,
		`config.jsonc:2:12: there is no limit "dept"; did you mean "depth"?`,
		`config.jsonc:2:39: limit call_timeout`, `config.jsonc:3:1: "lifecycle" is about one server`, "config.jsonc:3:35: the variable UNSET",
		"f.json:1:47: this must be an array", `f.json:2:13: "audit" holds for all`, "f.json:2:39: this must be true or false", "64 hex digits")
}

func TestIgnoredKeysThatLookLikeRulesAreNoticed(t *testing.T) {
	inProject(t, "f.json", `{"pins": 1, "mcpServers": {"a": {"command": "a", "excludeTools": ["x"]}, "b": {"mcphost": {}}}}`)
	notices := load(t, fromFile).Notices
	for i, want := range []string{`no server "b"`, `"excludeTools" is the client's`} {
		if len(notices) != 2 || !strings.Contains(notices[i], want) {
			t.Fatalf("want %s in %q", want, notices)
		}
	}
}

func TestAnEntryCannotStartItself(t *testing.T) {
	inProject(t, "f.json", `{"mcpServers": {
		"mcphost": {"command": "/bin/mcphost", "args": ["--policy", "p", "--config", "f.json"]},
		"shell": {"command": "sh", "args": ["-c", "exec mcphost --config=f.json"]},
		"wrapped": {"command": "/bin/mcphost", "args": ["--name", "wrapped", "--", "srv", "--config", "x"]},
		"other": {"command": "srv", "args": ["/src/mcphost", "--config", "x"]},
		"script": {"command": "run.sh"}}}`)
	plan := load(t, fromFile)
	equal(t, []any{enabledNames(plan), len(plan.Notices)}, []any{"wrapped other script", 2})
	fails(t, load(t, Flags{File: "f.json", Servers: []string{"shell"}}).Runnable(), "without end")

	t.Setenv(ancestorsVariable, variable(plan.Servers[4], ancestorsVariable)[0])
	equal(t, enabledNames(load(t, fromFile)), "wrapped other")

	write(t, "f.json", `{"mcpServers": {"mcphost": {"command": "a"}, "b": {"command": "b"}}}`)
	loadFails(t, fromFile, "f.json:1:17: among several servers, this name is kept")
}

func BenchmarkLoadWithoutFiles(b *testing.B) {
	inProject(b)
	for b.Loop() {
		load(b, command)
	}
}
