package install

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/spelling"
)

const (
	claudeDesktopFile = "claude_desktop_config.json"
	windsurfFile      = "mcp_config.json"
	clineFile         = "cline_mcp_settings.json"
)

// userFolders are the folders in which clients keep the user's own files. One
// that is not known is empty.
type userFolders struct {
	home, native                            string
	claude, codex, devin, opencode, pi, zed string
}

func findUserFolders() (u userFolders) {
	u.home, _ = os.UserHomeDir()
	u.native, _ = os.UserConfigDir()
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), in(u.home, ".config"))
	u.claude = os.Getenv("CLAUDE_CONFIG_DIR")
	u.codex = cmp.Or(os.Getenv("CODEX_HOME"), in(u.home, ".codex"))
	u.pi = cmp.Or(os.Getenv("PI_CODING_AGENT_DIR"), in(u.home, ".pi/agent"))
	u.opencode, u.zed, u.devin = in(xdg, "opencode"), in(xdg, "zed"), in(xdg, "devin")
	if runtime.GOOS == "windows" {
		u.zed, u.devin = in(u.native, "Zed"), in(u.native, "devin")
	}
	return u
}

// in returns a path in a folder, or "" if the folder is not known.
func in(folder, path string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, path)
}

// matching returns the paths in a folder that match a pattern.
func matching(folder, pattern string) (paths []string) {
	if folder == "" {
		return nil
	}
	matches, _ := fs.Glob(os.DirFS(folder), pattern) // the pattern is valid
	for _, match := range matches {
		paths = append(paths, in(folder, match))
	}
	return paths
}

// editorFiles returns a file's place in each build of VS Code, and on a host that it is connected to.
// All but the first are listed only if they exist.
func (u userFolders) editorFiles(path string, inProfiles bool) []string {
	folders := []string{
		in(u.native, "Code/User"), in(u.native, "Code - Insiders/User"), in(u.native, "Code - OSS/User"), in(u.native, "VSCodium/User"),
		in(u.home, ".vscode-server/data/User"), in(u.home, ".vscode-server-insiders/data/User"),
		in(os.Getenv("VSCODE_PORTABLE"), "user-data/User"),
	}
	paths := []string{in(folders[0], path)}
	for i, folder := range folders {
		if i > 0 {
			paths = append(paths, matching(folder, path)...)
		}
		if inProfiles {
			paths = append(paths, matching(folder, "profiles/*/"+path)...)
		}
	}
	return paths
}

func (u userFolders) vscodeFiles() []string { return u.editorFiles("mcp.json", true) }

func (u userFolders) clineFiles() []string {
	const storage = "globalStorage/saoudrizwan.claude-dev/settings/" + clineFile
	data := cmp.Or(os.Getenv("CLINE_DATA_DIR"), in(cmp.Or(os.Getenv("CLINE_DIR"), in(u.home, ".cline")), "data"))
	return slices.Concat(
		[]string{cmp.Or(os.Getenv("CLINE_MCP_SETTINGS_PATH"), in(data, "settings/"+clineFile))},
		u.editorFiles(storage, false), matching(in(u.native, "Cursor/User"), storage), matching(in(u.native, "Windsurf/User"), storage),
	)
}

// opencodeFiles returns those that the plugins in the user's folder go with.
func (u userFolders) opencodeFiles() []string {
	named := os.Getenv("OPENCODE_CONFIG")
	if named != "" {
		named, _ = filepath.Abs(named)
	}
	return append([]string{in(u.opencode, "opencode.json"), in(u.opencode, "opencode.jsonc"), named}, matching(u.opencode, "config.json")...)
}

func codexFiles(folder string) []string {
	return append([]string{in(folder, "config.toml")}, matching(folder, "*.config.toml")...) // one for each profile
}

// packagedClaudeFiles returns those of Claude Desktop's MSIX build, which Windows keeps apart from %AppData%.
func packagedClaudeFiles() []string {
	return matching(os.Getenv("LOCALAPPDATA"), "Packages/Claude_*/LocalCache/Roaming/Claude/"+claudeDesktopFile)
}

// IsPackaged reports whether Windows redirects the new files that this file's client, or a server of it, makes under %AppData%.
func IsPackaged(path string) bool {
	return filepath.Base(path) == claudeDesktopFile && len(matching(os.Getenv("LOCALAPPDATA"), "Packages/Claude_*")) > 0
}

// places lists each client's files: the user's, then those of the project in the working folder.
func places() map[dialect.Client][]string {
	u := findUserFolders()
	return map[dialect.Client][]string{
		dialect.ClaudeDesktop: append([]string{in(u.native, "Claude/"+claudeDesktopFile)}, packagedClaudeFiles()...),
		dialect.ClaudeCode:    {in(cmp.Or(u.claude, u.home), ".claude.json"), ".mcp.json"},
		dialect.Cursor:        {in(u.home, ".cursor/mcp.json"), ".cursor/mcp.json"},
		dialect.VSCode:        append(u.vscodeFiles(), ".vscode/mcp.json"),
		dialect.Windsurf:      {in(u.home, ".codeium/windsurf/"+windsurfFile), in(u.devin, windsurfFile), ".devin/" + windsurfFile},
		dialect.Gemini:        {in(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), u.home), ".gemini/settings.json"), ".gemini/settings.json"},
		dialect.Zed:           {in(u.zed, "settings.json"), ".zed/settings.json"},
		dialect.Cline:         u.clineFiles(),
		dialect.OpenCode: slices.Concat(
			u.opencodeFiles(), matching(os.Getenv("OPENCODE_CONFIG_DIR"), "opencode.json"), matching(os.Getenv("OPENCODE_CONFIG_DIR"), "opencode.jsonc"),
			matching(u.home, ".opencode/opencode.json"), matching(u.home, ".opencode/opencode.jsonc"),
			[]string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
		),
		dialect.Codex: append(codexFiles(u.codex), ".codex/config.toml"),
		dialect.Pi:    {in(u.pi, "mcp.json"), ".pi/mcp.json"},
	}
}

// Clients returns the names that [Find] knows.
func Clients() (names []string) {
	// Not from places, which looks at the disk: every start of mcphost needs this for its help.
	for _, client := range []dialect.Client{
		dialect.ClaudeCode, dialect.ClaudeDesktop, dialect.Cline, dialect.Codex, dialect.Cursor, dialect.Gemini,
		dialect.OpenCode, dialect.Pi, dialect.VSCode, dialect.Windsurf, dialect.Zed,
	} {
		names = append(names, string(client))
	}
	return names
}

// clientOf returns the client that reads a file, in any project or through a link, or "". The path is absolute.
func clientOf(path string) dialect.Client {
	if client := dialect.ClientOf(path); client != "" {
		return client
	}
	all := places()
	for _, client := range slices.Sorted(maps.Keys(all)) {
		if slices.ContainsFunc(all[client], func(place string) bool { return dialect.SameFile(path, place) }) {
			return client
		}
	}
	return ""
}

// Find returns those of a client's files that exist.
func Find(client string) (found []string, err error) {
	paths, ok := places()[dialect.Client(client)]
	if !ok {
		return nil, fmt.Errorf("there is no client %q; %s", client, spelling.Suggest(client, Clients()))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	for _, path := range paths {
		isFound := func(other string) bool { return dialect.SameFile(path, other) }
		if _, err := os.Stat(path); err == nil && !slices.ContainsFunc(found, isFound) {
			found = append(found, path)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("found no file of %s at %s; give its path instead", client, strings.Join(paths, " or "))
	}
	return found, nil
}
