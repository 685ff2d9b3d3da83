//go:build interop

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// realTempDir has no symbolic link in its path, as the server resolves them.
func realTempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return dir
}

// wantFiles expects the regular files below dir to be these, by relative path.
func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, path))
		got[path] = string(text)
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

// confinement returns a folder for the server to allow, and out, the only part
// of it that the policy allows. Two links lead out of that.
func confinement(t *testing.T) (parent, out string) {
	t.Helper()
	parent = realTempDir(t)
	out = filepath.Join(parent, "out")
	check(t, os.Mkdir(out, 0o700))
	check(t, os.Mkdir(filepath.Join(parent, "outside"), 0o700))
	check(t, os.WriteFile(filepath.Join(parent, "kept.txt"), []byte("original"), 0o600))
	check(t, os.Symlink(filepath.Join(parent, "outside"), filepath.Join(out, "folder-link")))
	check(t, os.Symlink(filepath.Join(parent, "kept.txt"), filepath.Join(out, "file-link")))
	return parent, out
}

// escapes are paths that start like out, and end up beyond it.
func escapes(out string) []string {
	return []string{out + "/../dots.txt", out + "/folder-link/linked.txt", out + "/file-link", out + "side/prefix.txt"}
}

func TestWritesStayInTheAllowedFolder(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		parent, out := confinement(t)
		c := connectTS(t, s, hosted(npmServer(t, "server-filesystem", parent), "--policy=testdata/confine.rego", "--set=root="+out))

		c.callTool("write_file", object{"path": out + "/report.txt", "content": "résumé"}).wantText(t, "Successfully wrote")
		for _, path := range escapes(out) {
			c.callTool("write_file", object{"path": path, "content": "escaped"}).
				wantRefusal(t, refusal{Code: "denied", Outcome: "not_run", Reasons: []string{"writes must stay in " + out}})
		}
		for _, arguments := range []object{
			{"Path": parent + "/cased.txt", "content": "escaped"},
			{"Path": parent + "/cased.txt", "path": out + "/decoy.txt", "content": "escaped"},
		} {
			result := c.callTool("write_file", arguments)
			result.wantRefusal(t, refusal{Code: "invalid", Outcome: "not_run"})
			wantContains(t, "the refusal", result.text(), `"Path"`)
		}
		c.finish()
		wantFiles(t, parent, map[string]string{"kept.txt": "original", "out/report.txt": "résumé"})
	})
}

func TestDocumentedPolicyHoldsAgainstEveryWritingTool(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/reference/rego.md")
	check(t, err)
	parent, out := confinement(t)
	example := string(regexp.MustCompile("(?s)```rego\n(.*?)```").FindSubmatch(page)[1])
	c := connectTS(t, ts1, hosted(npmServer(t, "server-filesystem", parent), policyFlag(t, strings.ReplaceAll(example, "/srv/out", out))))
	c.callTool("write_file", object{"path": out + "/a", "content": "a"}).wantText(t, "Successfully")
	c.callTool("move_file", object{"source": out + "/a", "destination": out + "/b"}).wantText(t, "Successfully")
	c.callTool("read_text_file", object{"path": parent + "/kept.txt"}).wantText(t, "original")
	for name, tool := range c.listTools() {
		if !tool.Annotations.ReadOnlyHint {
			c.callTool(name, object{"path": parent + "/kept.txt", "source": out + "/b", "destination": parent + "/c"}).
				wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
		}
	}
	c.finish()
	wantFiles(t, parent, map[string]string{"kept.txt": "original", "out/b": "a"})
}

// This shows that the test above owes nothing to the server's own checks.
func TestEscapesLandWithoutMcphost(t *testing.T) {
	t.Parallel()
	parent, out := confinement(t)
	c := connectTS(t, ts1, npmServer(t, "server-filesystem", parent))
	for _, path := range escapes(out) {
		c.callTool("write_file", object{"path": path, "content": "escaped"}).wantText(t, "Successfully wrote")
	}
	c.finish()
	wantFiles(t, parent, map[string]string{
		"dots.txt": "escaped", "outside/linked.txt": "escaped", "kept.txt": "escaped", "outside/prefix.txt": "escaped",
	})
}

func TestHiddenToolsAreNeitherListedNorRun(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		dir := realTempDir(t)
		server := npmServer(t, "server-filesystem", dir)
		readers := connectTS(t, s, server).listTools()
		maps.DeleteFunc(readers, func(_ string, tool listedTool) bool { return !tool.Annotations.ReadOnlyHint })

		for _, test := range []struct{ flags, want []string }{
			{[]string{"--policy=builtin:read-only"}, slices.Sorted(maps.Keys(readers))},
			{[]string{"--policy=builtin:allow-tools", `--set=tools=["list_allowed_directories"]`}, []string{"list_allowed_directories"}},
		} {
			c := connectTS(t, s, hosted(server, test.flags...))
			write := object{"path": dir + "/new.txt", "content": "written"}
			denied := refusal{Code: "denied", Outcome: "not_run"}
			c.callTool("write_file", write).wantRefusal(t, denied) // before the client has seen any list
			if got := slices.Sorted(maps.Keys(c.listTools())); !slices.Equal(got, test.want) {
				t.Errorf("with %s the tools are %q, want %q", test.flags, got, test.want)
			}
			c.callTool("write_file", write).wantRefusal(t, denied)
			c.callTool("list_allowed_directories", nil).wantText(t, dir)
			c.finish()
		}
		wantFiles(t, dir, nil)
	})
}
