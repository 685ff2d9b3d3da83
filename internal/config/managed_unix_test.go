//go:build unix

package config

import (
	"encoding/json"
	"errors"
	"os"
	osuser "os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// manage makes a folder the system's, with this user as its administrator.
func manage(t *testing.T, text string) (folder string) {
	folder = filepath.Join(filepath.Dir(inProject(t)), "managed")
	write(t, filepath.Join(folder, managedFile), text)
	managedFolder, administrator = func() string { return folder }, uint32(os.Geteuid())
	t.Cleanup(func() { managedFolder, administrator = systemFolder, 0 })
	return folder
}

func TestManagedRulesCannotBeLoosened(t *testing.T) {
	const managed = `{"mcphost": {
		"policies": ["builtin:quota"], "settings": {"calls": 5}, "pins": "enforce", "approve_with": ["client", "page"],
		"limits": {"call_timeout": "1m"}, "sandbox": {"net": ["a.test"]}, "session": "fleet", "otlp": "https://otel.example.com", "opa": {"url": "https://opa.example.com"}}}`
	manage(t, managed)
	command := []string{"server"}
	want := load(t, Flags{Command: command})

	for name, attempt := range map[string]struct {
		flags Flags
		file  string
	}{
		"--pins":          {flags: Flags{Pins: "off"}},
		"--redact":        {flags: Flags{Redact: new(false)}},
		"--redact-skip":   {flags: Flags{RedactSkip: []string{"jwt"}}},
		"--audit off":     {flags: Flags{Audit: "off"}},
		"--audit FILE":    {flags: Flags{Audit: os.DevNull}},
		"--limit":         {flags: Flags{Limits: map[string]string{"call_timeout": "off", "depth": "200"}}},
		"--limit-preset":  {flags: Flags{LimitPreset: "default"}},
		"--sandbox":       {flags: Flags{Sandbox: Sandbox{Mode: "learn"}}},
		"--sandbox off":   {flags: Flags{Sandbox: Sandbox{Mode: "off"}}},
		"--sandbox-write": {flags: Flags{Sandbox: Sandbox{Write: []string{"/tmp"}}}},
		"--sandbox-net":   {flags: Flags{Sandbox: Sandbox{Net: []string{"*"}}}},
		"sandbox":         {file: `{"mcphost": {"sandbox": {"mode": "off", "read": ["/"]}}}`},
		"approve_with":    {file: `{"mcphost": {"approve_with": ["script"]}}`},
		"allow_own_files": {file: `{"mcphost": {"allow_own_files": true}}`},
		"audit_arguments": {file: `{"mcphost": {"audit_arguments": "digest"}}`},
		"opa":             {file: `{"mcphost": {"opa": {"url": "http://127.0.0.1:1"}}}`},
		"--otlp":          {flags: Flags{OTLP: "http://127.0.0.1:1"}},
		"bundle_poll":     {file: `{"mcphost": {"bundle_poll": "9000h"}}`},
		"by name":         {file: `{"mcpServers": {"server": {"mcphost": {"pins": "warn", "redact": false}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, UserFile(), attempt.file+"\n")
			attempt.flags.Command = command
			if attempt.file == "" {
				must(t, os.Remove(UserFile()))
			}
			got := load(t, attempt.flags)
			if len(got.Notices) == 0 || !strings.Contains(got.Notices[0], managedFile) {
				t.Errorf("the notices are %q", got.Notices)
			}
			got.Notices, got.Files = nil, nil
			equal(t, got, want)
		})
	}
}

func TestManagedPoliciesKeepTheirOwnSettingsAndKey(t *testing.T) {
	folder := manage(t, `{"mcphost": {"policies": ["https://example.com/b.tar.gz"], "bundle_key": "key.pem", "settings": {"calls": 5}}}`)
	plan := load(t, Flags{
		Command: []string{"server"}, IgnoreFiles: true, Pins: "enforce",
		Policies: []string{"builtin:quota"}, Settings: map[string]json.RawMessage{"calls": []byte("99")}, BundleKey: "mine.pem",
	})
	s := plan.Servers[0]
	equal(t, s.Policies[0], Policies{
		Sources: []string{"https://example.com/b.tar.gz"}, Settings: map[string]json.RawMessage{"calls": []byte("5")},
		BundleKey: filepath.Join(folder, "key.pem"), Required: map[string]string{}, Managed: true,
	})
	equal(t, []any{s.Policies[1].Managed, s.Policies[1].BundleKey, s.Pins, plan.Notices}, []any{false, "mine.pem", "enforce", nil})
}

func TestManagedEntriesMatchByCommandOrURL(t *testing.T) {
	manage(t, `{"mcpServers": {
		"files": {"command": "npx", "args": ["-y", "@scope/server-filesystem"], "mcphost": {"pins": "enforce"}},
		"prod": {"command": "dbhub", "args": ["--db", "prod"], "mcphost": {"pins": "enforce"}},
		"hub": {"url": "https://hub.example.com/mcp", "mcphost": {"pins": "enforce"}}}}`)
	for server, want := range map[string]string{
		"npx|-y|@scope/server-filesystem|/srv":                         "files",
		"/usr/bin/bunx|@scope/server-filesystem@2.1":                   "files",
		"sh|-c|cd / && exec npx --yes '@scope/server-filesystem' .":    "files",
		"nice|node|/lib/@scope/server-filesystem/dist/index.js":        "files",
		"npx|--package=@scope/server-filesystem|mcp-server-filesystem": "files",
		"npx|@scope/server-memory":                                     "server-memory",
		"dbhub|--verbose|--db=prod":                                    "prod",
		"dbhub|--db|test":                                              "dbhub",
		"https://hub.example.com/mcp":                                  "hub",
		"wss://HUB.example.com.:443/x/../%6Dcp/readonly?key=1":         "hub",
		"https://hub.example.com/mcp2":                                 "hub.example.com",
	} {
		flags := Flags{Name: "mine", URL: server}
		if !IsURL(server) {
			flags = Flags{Name: "mine", Command: strings.Split(server, "|")}
		}
		s := load(t, flags).Servers[0]
		if matched := want == "files" || want == "prod" || want == "hub"; s.ManagedName != want || (s.Pins == "enforce") != matched {
			t.Errorf("%s is %q, with pins %s; want %q", server, s.ManagedName, s.Pins, want)
		}
	}
}

func TestBadManagedFileStopsEverything(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcphost": {"policies": [}}`:                                             managedFile + ":1:",
		`{"mcphost": {"dry_run": true}}`:                                           "shadow",
		`{"mcphost": {"settings": {"root": "${HOME}/work"}}}`:                      "each user could choose the value of ${HOME}",
		`{"mcphost": {"policies": ["${workspaceFolder}/p.rego"]}}`:                 "each user could choose",
		`{"mcphost": {"policies": ["https://example.com/b.tar.gz"]}}`:              "must be signed",
		`{"mcphost": {"policies": ["http://example.com/b"], "bundle_key": "k"}}`:   "only on loopback",
		`{"mcpServers": {"github": {"mcphost": {"pins": "enforce"}}}}`:             `"command" or "url"`,
		`{"mcpServers": {"a": {"command": "a", "mcphost": {"sha256": "${SUM}"}}}}`: "SHA-256",
	} {
		t.Run(want, func(t *testing.T) {
			manage(t, text)
			loadFails(t, Flags{Command: []string{"server"}, IgnoreFiles: true}, want)
		})
	}
	t.Run("a near miss", func(t *testing.T) {
		folder := manage(t, "{}")
		must(t, os.Rename(filepath.Join(folder, managedFile), filepath.Join(folder, "managed.json")))
		loadFails(t, Flags{}, "managed.json would be ignored")
	})
}

func TestManagedFilesMustBeTheAdministrators(t *testing.T) {
	for _, loose := range []string{managedFile, ".", "..", "policy", "policy/a.rego", "../elsewhere", "../elsewhere/b.rego"} {
		t.Run(loose, func(t *testing.T) {
			folder := manage(t, `{"mcphost": {"policies": ["policy"]}}`)
			write(t, filepath.Join(folder, "policy/a.rego"), "")
			write(t, filepath.Join(folder, "../elsewhere/b.rego"), "")
			must(t, os.Symlink("../../elsewhere/b.rego", filepath.Join(folder, "policy/b.rego")))
			load(t, Flags{})
			must(t, os.Chmod(filepath.Join(folder, loose), 0o707))
			loadFails(t, Flags{}, filepath.Join(folder, loose)+", which others than an administrator can change")
		})
	}
}

func TestManagedHomeIsNotTheVariable(t *testing.T) {
	home, err := accountHome()
	if err != nil {
		t.Skip(err)
	}
	manage(t, `{"mcphost": {"policies": ["builtin:confine-paths"], "settings": {"allowed_paths": ["~/work"]}}}`)
	for _, variable := range []string{"/elsewhere", ""} {
		t.Setenv("HOME", variable)
		equal(t, load(t, Flags{}).Own.Policies[0].Settings["allowed_paths"], []string{home + "/work"})
	}
}

func TestOnlyTheSystemSaysWhoAUserIs(t *testing.T) {
	if _, err := osuser.Current(); err != nil || runtime.GOOS == "darwin" {
		t.Skip("it needs a user with a name, whom a file can list")
	}
	defer func(file, program string) { passwdFile, getent = file, program }(passwdFile, getent)
	passwdFile, getent = os.DevNull, filepath.Join(t.TempDir(), "getent")
	manage(t, `{"mcphost": {"policies": ["builtin:confine-paths"], "settings": {"allowed_paths": ["~/work"]}}}`)
	loadFails(t, Flags{}, "does not know this user's home folder")
	fails(t, new(Plan).CheckCallers(), "the variable USER")

	must(t, os.WriteFile(getent, []byte("#!/bin/sh\necho ann:x:$2:100:Ann:/home/corp/ann:/bin/sh\n"), 0o700))
	equal(t, load(t, Flags{}).Own.Policies[0].Settings["allowed_paths"], []string{"/home/corp/ann/work"})
}

func TestAnArgumentGetsNoManagedEntrysExemptions(t *testing.T) {
	manage(t, `{"mcphost": {"policies": ["builtin:quota"], "settings": {"calls": 5}, "pins": "enforce", "sandbox": {"net": ["a.test"]}},
		"mcpServers": {
			"browser": {"command": "browser", "mcphost": {"pins": "off", "redact": false, "sandbox": {"mode": "off"}, "settings": {"calls": 99}}},
			"git": {"command": "git-server", "mcphost": {"sandbox": {"net": ["b.test"]}, "approve_with": ["page"]}}}}`)
	server := func(command ...string) Server { return load(t, Flags{Command: command}).Servers[0] }
	exempt := server("npx", "browser@2")
	equal(t, []any{exempt.Pins, exempt.Redact, exempt.Sandbox.Mode, len(exempt.Policies)}, []any{"off", false, SandboxOff, 1})
	other := server("other", "--use=browser")
	equal(t, []any{other.Pins, other.Redact, other.Sandbox.Mode, other.Policies[1].Settings["calls"]}, []any{"enforce", true, SandboxOn, 5})
	other = server("other", "git-server")
	equal(t, []any{other.Sandbox.Net, other.ApproveWith, len(other.Policies)}, []any{[]string{"a.test"}, []string{"page"}, 1})
}

func TestManagedBundlesNeedAPublicKey(t *testing.T) {
	folder := manage(t, `{"mcphost": {"policies": ["https://example.com/b.tar.gz"], "bundle_key": "key"}}`)
	write(t, filepath.Join(folder, "key"), strings.Repeat("k", 32))
	loadFails(t, Flags{}, "each user could sign a bundle")
}

func TestOnlyAnAdministratorSaysWhoMayCall(t *testing.T) {
	folder := manage(t, "{}")
	file, keys := filepath.Join(folder, "gateway.jsonc"), filepath.Join(folder, "keys.json")
	write(t, keys, "{}")
	check := func(serve string, noAuth bool) error {
		write(t, file, `{"mcphost": {"serve": `+serve+`}}`)
		return load(t, Flags{File: file, Serve: &ServeFlags{NoAuth: noAuth}}).CheckCallers()
	}
	const byKeys, byOIDC = `{"keys": "keys.json"}`, `{"oidc": {"issuer": "https://id.example.com"}}`
	must(t, errors.Join(load(t, Flags{}).CheckCallers(), check(byKeys, false), check(byOIDC, false)))
	fails(t, check(byKeys, true), "--no-auth")
	fails(t, check("{}", false), "you could add any key")
	must(t, errors.Join(os.Chmod(keys, 0o606), os.Chmod(file, 0o606)))
	fails(t, check(byKeys, false), keys+", which others")
	fails(t, check(byOIDC, false), file+", which others")
}

func TestManagedHeadersAreNotShown(t *testing.T) {
	manage(t, `{"mcphost": {"opa": {"url": "https://a.test", "headersHelper": "echo hunter2"},
		"otlp": {"url": "https://a.test?key=hunter2", "env": {"OTEL_EXPORTER_OTLP_HEADERS": "key=hunter2", "OTEL_SERVICE_NAME": "laptop"}}}}`)
	shown, err := json.Marshal(load(t, Flags{}).Managed)
	if err != nil || strings.Contains(string(shown), "hunter2") || !strings.Contains(string(shown), "laptop") {
		t.Errorf("got %s, %v", shown, err)
	}
}

func TestManagedSandboxKeepsLearning(t *testing.T) {
	manage(t, `{"mcphost": {"sandbox": {"mode": "learn"}}}`)
	for mode, want := range map[string]string{SandboxOff: SandboxLearn, SandboxOn: SandboxOn} {
		equal(t, load(t, sandboxed(Sandbox{Mode: mode})).Servers[0].Sandbox.Mode, want)
	}
}

func TestManagedSandbox(t *testing.T) {
	manage(t, `{"mcphost": {"sandbox": {"net": ["a.test"]}}}`)
	t.Setenv("TOKEN", "the value")
	secret := func(host string) Flags { return sandboxed(Sandbox{Secrets: map[string][]string{"TOKEN": {host}}}) }
	equal(t, load(t, secret("a.test")).Servers[0].Sandbox.Secrets, secret("a.test").Sandbox.Secrets)
	fails(t, load(t, secret("b.test")).Runnable(), "does not grant")
	must(t, load(t, Flags{URL: "https://a.test"}).Runnable())
}
