//go:build unix

package suggest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newHome makes a home with these files, and with folders for the names that end in a slash.
func newHome(t *testing.T, names ...string) string {
	t.Helper()
	home, err := os.MkdirTemp("", "home") //nolint:usetesting // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	home = resolved(home)
	t.Setenv("HOME", home)
	t.Setenv("MCPHOST_HOME", filepath.Join(home, "tools", "mcphost"))
	for _, name := range names {
		folder, file := filepath.Split(name)
		must(t, os.MkdirAll(filepath.Join(home, folder), 0o700))
		if file != "" {
			must(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
		}
	}
	return home
}

func under(home, names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(home, name)
		}
		paths = append(paths, name)
	}
	return paths
}

func summary(s Suggestion) string {
	var parts []string
	for _, path := range s.Read {
		parts = append(parts, "r:"+path)
	}
	for _, path := range s.Write {
		parts = append(parts, "w:"+path)
	}
	for _, w := range s.Withheld {
		parts = append(parts, "not:"+w.Value)
	}
	return strings.Join(append(parts, s.Net...), " ")
}

func TestFolding(t *testing.T) {
	home := newHome(t, strings.Fields(`notes/a.md notes/b.md notes/old/c.md a.txt b.txt c.txt .gitconfig .bashrc .ssh/config .ssh/id_x
		.aws/credentials .config/a/x .config/b/x .config/c/x .config/gh/hosts.yml .npm/_cacache/x .cache/uv/x .cache/ms-playwright/c1/chrome
		Documents/a Documents/b code/package.json code/app/.git/HEAD code/app/.git/index code/app/.env code/app/main.go code/lib/node_modules/x/i.js
		tools/a tools/b tools/mcphost/state/key.json data/a/x data/b/x data/c/x daemon/a daemon/b dotfiles/kube/config other/.ssh/ other/a other/b`)...)
	must(t, os.Symlink(filepath.Join(home, ".ssh"), filepath.Join(home, "notes", "keys")))
	must(t, os.Symlink(home, filepath.Join(home, "notes", "up")))
	must(t, os.Symlink(filepath.Join(home, "dotfiles", "kube"), filepath.Join(home, ".kube")))
	daemon, err := net.Listen("unix", filepath.Join(home, "daemon", "api"))
	must(t, err)
	defer daemon.Close()

	for _, c := range []struct{ name, read, write, want string }{
		{"one file", "code/package.json", "", "r:~/code/package.json"},
		{"two files", "notes/a.md notes/b.md notes/old/c.md", "", "r:~/notes"},
		{"two folders", "data/a data/b", "", "r:~/data/a r:~/data/b"},
		{"three folders", "data/a/x data/b/x data/c/x data/a data/b data/c", "", "r:~/data"},
		{"a written file", "notes/b.md", "notes/a.md", "w:~/notes"},
		{"a file that is gone", "gone/x", "notes/tmp/x.tmp", "w:~/notes"},
		{"files in the home", "a.txt b.txt c.txt .gitconfig", "", "r:~/.gitconfig r:~/a.txt r:~/b.txt r:~/c.txt"},
		{"writing in the home", "", "a.txt gone.txt", "w:~/a.txt not:~/gone.txt"},
		{"the home and above", ". / notes/up", ".", "not:/ not:~ not:~"},
		{"credentials", ".ssh .ssh/config .aws/credentials .config/gh/hosts.yml", "", "not:~/.aws/credentials not:~/.config/gh/hosts.yml not:~/.ssh not:~/.ssh/config"},
		{"a link to credentials", "notes/keys/id_x", "", "not:~/.ssh/id_x"},
		{"credentials kept elsewhere", "dotfiles dotfiles/kube/config", "", "not:~/dotfiles not:~/dotfiles/kube/config"},
		{"another home", "other/a other/b", "", "r:~/other/a r:~/other/b"},
		{"shared folders", ".config .config/a .config/b .config/c", "", "r:~/.config/a r:~/.config/b r:~/.config/c not:~/.config"},
		{"personal folders", "Documents/a Documents/b", "", "r:~/Documents/a r:~/Documents/b"},
		{"caches", ".npm/_cacache/x .cache/ms-playwright/c1/chrome", ".npm/_logs/x .cache/uv/x", "r:~/.cache/ms-playwright"},
		{"start-up files", "", ".bashrc .gitconfig", "not:~/.bashrc not:~/.gitconfig"},
		{"a repository", "code/app/.git/HEAD code/app/.env", "code/app/.git/index.lock", "r:~/code/app w:~/code/app/.git"},
		{"packages", "code/lib/node_modules/x/i.js", "", "r:~/code/lib/node_modules"},
		{"data among packages", "", "code/lib/node_modules/x/memory.tmp", "w:~/code/lib/node_modules/x"},
		{"mcphost's own", "tools/a tools/b tools/mcphost/state/key.json", "", "r:~/tools/a r:~/tools/b not:~/tools/mcphost/state/key.json"},
		{"a socket", "", "daemon/api daemon/a daemon/b stopped.sock", "w:~/daemon/a w:~/daemon/b not:~/daemon/api not:~/stopped.sock"},
		{"a socket's folder", "", "daemon", "not:~/daemon"},
		{"processes", "", "/proc/123/uid_map /proc/456/gid_map", "w:/proc"},
		{"a variable", "", "notes/${HOME}", "not:~/notes/${HOME}"},
	} {
		record := Record{Read: under(home, c.read), Write: under(home, c.write)}
		if got := summary(record.Suggest()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestHosts(t *testing.T) {
	newHome(t)
	record := Record{Net: strings.Fields("b.example.com a.example.com c.example.com localhost:5432 * ask 10.0.0.0/8 169.254.7.7 localhost:2375")}
	want := "not:* not:10.0.0.0/8 not:169.254.7.7 not:ask not:localhost:2375 a.example.com b.example.com c.example.com localhost:5432"
	if got := summary(record.Suggest()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestLargeTreeIsStoredFolded(t *testing.T) {
	home := newHome(t, "notes/", "z/")
	uses := []use{{Write, filepath.Join(home, "z", "a")}, {Write, filepath.Join(home, ".bashrc")}}
	for i := range maxEntries {
		uses = append(uses, use{Write, filepath.Join(home, "notes", fmt.Sprint(i))})
	}
	var record Record
	record.add(uses)
	if !slices.Equal(record.Write, under(home, ".bashrc notes z")) || record.Incomplete {
		t.Errorf("got %.200q", record.Write)
	}
}
