package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEachClientsOtherFilesAreFound(t *testing.T) {
	const cline = "/globalStorage/saoudrizwan.claude-dev/settings/" + clineFile
	for _, c := range []struct{ client, variable, path, hook string }{
		{"vscode", "", "APP/Code/User/profiles/-1a2b/mcp.json", "~/.copilot/hooks/mcphost.json"},
		{"vscode", "", "APP/Code - Insiders/User/mcp.json", "~/.copilot/hooks/mcphost.json"},
		{"vscode", "", "~/.vscode-server/data/User/mcp.json", "~/.copilot/hooks/mcphost.json"},
		{"vscode", "", "~/.vscode-server-insiders/data/User/profiles/p/mcp.json", "~/.copilot/hooks/mcphost.json"},
		{"vscode", "VSCODE_PORTABLE=~/[x]", "~/[x]/user-data/User/mcp.json", "~/.copilot/hooks/mcphost.json"},
		{"gemini", "GEMINI_CLI_HOME=~/x", "~/x/.gemini/settings.json", "~/x/.gemini/settings.json"},
		{"cline", "CLINE_DIR=~/x", "~/x/data/settings/" + clineFile, "~/Documents/Cline/Hooks/PreToolUse"},
		{"cline", "CLINE_DATA_DIR=~/x", "~/x/settings/" + clineFile, "~/Documents/Cline/Hooks/PreToolUse"},
		{"cline", "", "APP/Code - Insiders/User" + cline, "~/Documents/Cline/Hooks/PreToolUse"},
		{"cline", "", "APP/Cursor/User" + cline, "~/Documents/Cline/Hooks/PreToolUse"},
		{"opencode", "OPENCODE_CONFIG=~/x/mine.json", "~/x/mine.json", "~/.config/opencode/plugins/mcphost.js"},
		{"opencode", "OPENCODE_CONFIG_DIR=~/x", "~/x/opencode.jsonc", "~/x/plugins/mcphost.js"},
		{"opencode", "", "~/.config/opencode/config.json", "~/.config/opencode/plugins/mcphost.js"},
		{"opencode", "", "~/.opencode/opencode.json", "~/.opencode/plugins/mcphost.js"},
		{"codex", "CODEX_HOME=~/x", "~/x/work.config.toml", "~/x/hooks.json"},
		{"claude-desktop", "LOCALAPPDATA=~/x", "~/x/Packages/Claude_abc123/LocalCache/Roaming/Claude/" + claudeDesktopFile, ""},
	} {
		t.Run(c.path, func(t *testing.T) {
			home := newHome(t)
			native, err := os.UserConfigDir()
			must(t, err)
			place := strings.NewReplacer("~", home, "APP/", native+"/").Replace
			if name, value, ok := strings.Cut(c.variable, "="); ok {
				t.Setenv(name, place(value))
			}
			path := place(c.path)
			if write(t, path, oneServer); c.client == "codex" {
				write(t, path, "[mcp_servers.s]\ncommand = 'a'")
			}
			if found, err := Find(c.client); !slices.Equal(found, []string{path}) {
				t.Fatalf("found %q: %v", found, err)
			}
			hook := applyWithHook(t, path, &Wrapper{Program: "/bin/mcphost", ShareLabels: true})
			if hook.Path != place(c.hook) || !strings.Contains(read(t, path), `"--session", "`+c.client+`"`) {
				t.Errorf("the hook is %+v, and the file %s", hook, read(t, path))
			}
			if IsPackaged(path) != (c.client == "claude-desktop") {
				t.Errorf("IsPackaged is %v", IsPackaged(path))
			}
		})
	}
}

func TestProfilesShareOneHook(t *testing.T) {
	newHome(t)
	native, err := os.UserConfigDir()
	must(t, err)
	usual, profile := filepath.Join(native, "Code/User/mcp.json"), filepath.Join(native, "Code/User/profiles/p/mcp.json")
	for _, path := range []string{usual, profile} {
		write(t, path, oneServer)
		applyWithHook(t, path, wrapper)
	}
	if hook := applyWithHook(t, usual, nil); hook != nil {
		t.Errorf("the profile still needs it: %+v", hook)
	}
	if hook := applyWithHook(t, profile, nil); hook.Action != Removed {
		t.Errorf("got %+v", hook)
	}
}

func TestEachClientWithFilesIsListed(t *testing.T) {
	for client := range places() {
		if !slices.Contains(Clients(), string(client)) {
			t.Errorf("Clients lacks %s", client)
		}
	}
}
