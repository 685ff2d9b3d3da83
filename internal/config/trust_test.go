package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/state"
)

const oneServer = `{"mcpServers": {"p": {"command": "p"}}}`

func TestAnUntrustedFileIsNotRead(t *testing.T) {
	inProject(t, ProjectFile, "{broken", "other/"+ProjectFile, oneServer)
	plan := load(t, command)
	equal(t, len(plan.Notices) == 1 && strings.Contains(plan.Notices[0], "mcphost trust"), true)
	loadFails(t, Flags{File: ProjectFile}, "is not trusted")
	loadFails(t, Flags{File: "other/" + ProjectFile}, "is not trusted")
	must(t, os.Symlink(ProjectFile, "link.json"))
	loadFails(t, Flags{File: "link.json"}, "is not trusted")

	must(t, os.Remove(ProjectFile))
	must(t, os.Mkdir(ProjectFile, 0o700))
	equal(t, len(load(t, command).Notices), 1)
}

func TestTrustIsBoundToEveryNamedFile(t *testing.T) {
	named := []string{"policy/a.rego", "f.wasm", ".env", "rules.toml", "key.pem", "run.sh", "headers.sh", "token"}
	folder := inProject(t, ProjectFile, `{
		"mcphost": {"policies": ["policy"], "plugins": ["f.wasm"], "redact_rules": ["rules.toml"], "bundle_key": "key.pem"},
		"mcpServers": {"p": {"command": "./run.sh", "envFile": ".env", "enabled": false},
			"q": {"url": "https://example.com", "headersHelper": "./headers.sh x", "headers": {"A": "{file:token}"}}}}`)
	for _, name := range named {
		write(t, name, "# one")
	}
	for _, name := range append(named, "policy/new.rego") {
		trust(t)
		equal(t, load(t, Flags{}).Servers[0].Source, "project")
		write(t, name, "# two")
		loadFails(t, command, filepath.Join(folder, strings.Split(name, "/")[0])+" changed after", "mcphost trust")
	}
	trust(t)
	equal(t, load(t, command).Servers[0].Plugins[0].SHA256, fileDigest("f.wasm"))
	equal(t, load(t, Flags{}).Servers[0].SHA256, fileDigest("run.sh"))

	must(t, os.Symlink(folder, "../link"))
	t.Chdir(filepath.Join(folder, "../link"))
	equal(t, enabledNames(load(t, Flags{})), "q")

	write(t, ProjectFile, "{}")
	loadFails(t, command, ProjectFile+" changed after")
	must(t, os.Remove(ProjectFile))
	loadFails(t, command, "is trusted, but cannot be read", "--revoke")
	_, wasTrusted, err := Revoke()
	must(t, err)
	equal(t, []any{wasTrusted, load(t, command).Notices}, []any{true, nil})
}

func TestStoredTrust(t *testing.T) {
	fixture, err := os.ReadFile("testdata/trust-v1.json")
	must(t, err)
	folder := inProject(t, ProjectFile, oneServer, "../copy/"+ProjectFile, oneServer)
	record := "../home/state/trust/" + state.Digest(filepath.Join(folder, ProjectFile))[:32] + ".json"
	stored := strings.ReplaceAll(string(fixture), "PROJECT", folder)
	write(t, record, stored)
	equal(t, enabledNames(load(t, Flags{})), "p")
	loadFails(t, Flags{File: "../copy/" + ProjectFile}, "is not trusted")

	write(t, record, stored[:40])
	loadFails(t, command, "is damaged", "mcphost trust")
	trust(t)
	written, err := os.ReadFile(record)
	must(t, err)
	equal(t, string(written), stored)
}

func TestAProjectCanOnlyTighten(t *testing.T) {
	digest := `"sha256": "` + strings.Repeat("a", 64) + `"`
	inProject(t,
		user, `{"mcphost": {"pins": "enforce", "limits": {"depth": 50}, "approve_with": ["page"]},
			"mcpServers": {"mine": {"command": "m", "mcphost": {"limits": {"nodes": 5}, `+digest+`}}}}`,
		"global.toml", "[allowlist]\nregexes = ['.']\n[[rules]]\nid = 'a'\nregex = 'a'",
		"disable.toml", "\ufeff[extend]\ndisabledRules = ['jwt']",
		"amend.toml", "[[rules]]\nid = 'jwt'\n[[rules.allowlists]]\nregexes = ['.']",
		"own.toml", "[[rules]]\nid = 'a'\nregex = 'a'\n[[rules.allowlists]]\nregexes = ['b']")
	var files []string
	for _, rule := range []string{
		`"redact": false`, `"pins": "warn"`, `"dry_run": true`, `"allow_own_files": true`, `"limit_preset": "default"`, `"limits": {"depth": 51}`,
		`"approve_with": ["page", "script"]`, `"approve_with": []`,
		`"limits": {"pending": "off"}`, `"settings": {"roots": ["/"]}`, `"plugins": [{"path": "own.toml", "secrets": true}]`,
	} {
		files = append(files, `"mcphost": {`+rule+`}`, `"mcpServers": {"mine": {"mcphost": {`+rule+`}}}`,
			`"mcpServers": {"new": {"command": "n", "mcphost": {`+rule+`}}}`)
	}
	for _, rule := range []string{
		`"audit": "off"`, `"record": "r"`, `"session": "s"`, `"otlp": "https://otel.example.com"`, `"shadow": ["builtin:quota"]`, `"redact_skip": ["jwt"]`,
		`"redact_rules": ["global.toml"]`, `"redact_rules": ["disable.toml"]`, `"redact_rules": ["amend.toml"]`,
	} {
		files = append(files, `"mcphost": {`+rule+`}`)
	}
	for _, entry := range []string{
		`"command": "theirs"`, `"env": {"PATH": "."}`, `"mcphost": {"allow_http": true}`, `"mcphost": {"limits": {"nodes": 6}}`,
		`"mcphost": {` + strings.ReplaceAll(digest, "aa", "bb") + `}`,
	} {
		files = append(files, `"mcpServers": {"mine": {`+entry+`}}`)
	}
	for _, file := range files {
		write(t, ProjectFile, "{\n"+file+"}")
		_, err := ReviewProject()
		if err == nil || !strings.Contains(err.Error(), ProjectFile+":2:") {
			t.Errorf("%s: got %v", file, err)
		}
	}

	write(t, ProjectFile, `{"mcphost": {"limits": {"nodes": 6, "call_timeout": "1m"}, "redact_rules": ["own.toml"], "redact": true},
		"mcpServers": {"mine": {"lifecycle": "lazy", "mcphost": {"limit_preset": "strict"}}}}`)
	trust(t)
	s := load(t, Flags{}).Servers[0]
	equal(t, []any{s.Lazy, s.Limits.Int(limits.Nodes), s.Limits.Int(limits.Depth), s.Limits.Int(limits.Pending)}, []any{true, 5, 50, 256})
}

func TestAVariableCannotDropATrustedPolicy(t *testing.T) {
	inProject(t, ProjectFile, `{"mcphost": {"policies": ["${RULES:-p.rego}"]}}`, "p.rego", "# one")
	trust(t)
	t.Setenv("RULES", "builtin:quota")
	loadFails(t, command, "p.rego changed after")
}
