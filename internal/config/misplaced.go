package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/spelling"
)

// This file refuses what was meant for mcphost and would be ignored: a file under a
// name that is nearly right, and a key that is misspelt or at the wrong level.

// checkNames reports the files beside path that seem meant to have its name. named is
// the file that the user has asked for, which may have any.
func (f *files) checkNames(path, named string) {
	folder, name := filepath.Split(path)
	stem := strings.TrimSuffix(name, ".jsonc")
	misses := []string{stem, stem + ".json", stem + ".json5", stem + ".JSONC", name + ".txt", name + ".json", stem + ".json.txt"}
	switch name {
	case ProjectFile:
		misses = append(misses, ".MCPhost.jsonc", ".mcp-host.jsonc", ".mcphost.config.jsonc")
	case managedFile:
		misses = append(misses, "Managed.jsonc", "managed.yaml", "managed.yml", "managed.toml", "managed-settings.json")
	default:
		misses = append(misses, "Config.jsonc", "config.yaml", "config.yml", "config.toml", ProjectFile)
		if _, err := os.Lstat(path); err != nil {
			misses = append(misses, "mcphost.jsonc", "mcphost.json")
		}
	}
	for _, miss := range misses {
		miss = filepath.Join(folder, miss)
		info, err := os.Stat(miss)
		// The config folder may also be the working folder.
		isUsed := err == nil && (dialect.SameFile(miss, path) || dialect.SameFile(miss, named) || dialect.SameFile(miss, ProjectFile))
		if err == nil && info.Mode().IsRegular() && !isUsed {
			f.errs = append(f.errs, fmt.Errorf("%s would be ignored, since mcphost reads only %s there; rename it if it holds JSON for mcphost, or else move it away", miss, name))
			return
		}
	}
}

// checkPlacement reports the keys of a file or an entry that belong in its "mcphost" object,
// or that are a misspelling of a key that holds rules.
func (l *layer) checkPlacement(object dialect.Node) {
	for _, m := range object.Members() {
		meant := ruleKey(m.Name)
		isRule := meant == m.Name
		switch {
		case spelling.Nearest(m.Name, []string{"mcphost"}) != nil:
			l.mistake(m.Key, `%q would be ignored; did you mean "mcphost"?`, m.Name)
		case m.Name != "servers" && !l.foreign && slices.Equal(spelling.Nearest(m.Name, []string{"mcpServers", "servers"}), []string{"mcpServers"}):
			l.mistake(m.Key, `%q would be ignored; did you mean "mcpServers"?`, m.Name)
		case isRule && (!l.foreign || isOurs(m)):
			l.mistake(m.Key, `%q would be ignored here; move it into a "mcphost" object`, m.Name)
		case !isRule && meant != "" && !l.foreign, meant == "policies" && namesPolicy(m.Value):
			l.mistake(m.Key, `%q would be ignored; put it in a "mcphost" object, as %q`, m.Name, meant)
		case m.Name == "mcpServers" || m.Name == "servers":
			if misplaced := m.Value.Member("policies"); misplaced.Value.Kind() == '[' {
				l.mistake(misplaced.Key, `"policies" would be ignored here; move it into a "mcphost" object`)
			}
		case m.Name != "mcp" && m.Name != "transport" && m.Value.Get("mcphost").Get("policies").IsSet():
			l.mistake(m.Key, `the "mcphost" in %q would be ignored; move it to the top of the file, or into a server under "mcpServers"`, m.Name)
		}
	}
}

// ruleKey returns the key of "mcphost" that name is or seems meant to be, if any.
func ruleKey(name string) string {
	if strings.HasPrefix(name, "_") { // which comments a key out
		return ""
	}
	bare := strings.NewReplacer("_", "", "-", "").Replace
	for _, key := range slices.Concat(sharedKeys, fileKeys, serverKeys) {
		if key != "lifecycle" && strings.EqualFold(bare(key), bare(name)) {
			return key
		}
	}
	if slices.Contains([]string{"policy", "polices", "policys", "polcies"}, strings.ToLower(name)) {
		return "policies"
	}
	return ""
}

func namesPolicy(value dialect.Node) bool {
	return slices.ContainsFunc(append(value.Elements(), value), func(v dialect.Node) bool {
		return strings.HasPrefix(v.Text(), "builtin:") || strings.HasSuffix(v.Text(), ".rego")
	})
}

// isOurs reports whether a rule's key in a client's file is surely not the client's own.
func isOurs(m dialect.Member) bool {
	values := m.Value.Elements()
	if m.Value.Kind() != '[' {
		values = []dialect.Node{m.Value}
	}
	switch m.Name {
	case "settings", "session", "record", "sha256":
		return false
	case "policies":
		return slices.ContainsFunc(values, func(v dialect.Node) bool { return v.Kind() == '"' })
	case "plugins":
		return slices.ContainsFunc(values, func(v dialect.Node) bool {
			return strings.HasSuffix(v.Text(), ".wasm") || strings.HasSuffix(v.Get("path").Text(), ".wasm")
		})
	case "limits":
		return slices.ContainsFunc(m.Value.Members(), func(limit dialect.Member) bool { return slices.Contains(limits.Names(), limit.Name) })
	case "sandbox":
		return isOurSandbox(m.Value)
	case "pins":
		return slices.Contains(pinModes, m.Value.Text())
	case "audit":
		return m.Value.Kind() == '"'
	}
	return true
}

var entryKeys = []string{"enabled", "disabled", "command", "args", "env", "envFile", "cwd", "url", "type", "headers", "headersHelper", "oauth"}

// checkSpelling reports the keys of an entry that differ only slightly from one that mcphost reads.
func (r *reader) checkSpelling(e dialect.Entry) {
	report := r.mistake
	if r.foreign { // the file's other servers may still run
		report = r.problem
	}
	for _, m := range e.Outer.Members() {
		bare := strings.NewReplacer("_", "", "-", "").Replace(m.Name)
		meant := slices.DeleteFunc(slices.Clone(entryKeys), func(key string) bool { return !strings.EqualFold(key, bare) && !strings.EqualFold(key, bare+"s") })
		if len(meant) == 0 {
			meant = spelling.Nearest(m.Name, []string{"enabled", "disabled"})
		}
		if len(meant) > 0 && !slices.Contains(entryKeys, m.Name) && !strings.HasPrefix(m.Name, "_") { // which comments a key out
			report(m.Key, "%q would be ignored; did you mean %q?", m.Name, meant[0])
		}
	}
}

// checkOutputFile refuses a word that was meant as a switch, and would become a file's name.
func checkOutputFile(path, off string) error {
	if slices.Contains(strings.Fields("off on true false yes no none null disabled 0 1"), strings.ToLower(path)) {
		return fmt.Errorf("%q would be the name of a file; %s, or write ./%s if you mean that file", path, off, path)
	}
	return nil
}

const (
	auditOff  = `write "off" for no audit log`
	recordOff = "leave it out for no recording"
)
