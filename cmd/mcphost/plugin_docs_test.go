//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// filesystemServer is set by the interop tag. Without it, the commands that need
// more than Go are left out.
var filesystemServer string

var (
	// A fence that names a file after its language gives that file's content.
	fenced = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")
	// varying matches the figures that differ from one build or run to the next.
	varying = regexp.MustCompile(timing.String() + `|mcphost: \S+: compiling.*\n|sha256 .*|(?::|%3A)(?:[0-9a-f]{16}|…)[]@]|size .*|\t[\d.]+s`)
)

func TestThePluginReferenceRunsAsWritten(t *testing.T) {
	followPages(t, "reference/plugin-sdks.md", "reference/plugins.md")
}

// followPages saves the files of some pages and runs their commands, all in one folder.
func followPages(t *testing.T, names ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds plugins from source")
	}
	t.Parallel()
	var page []byte
	for _, name := range names {
		text, err := os.ReadFile("../../docs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		page = append(page, text...)
	}
	a := newAuthor(t)
	if cache, err := os.UserCacheDir(); err == nil { // where .ci/run installs Rust
		a.env = append(a.env, "PATH="+filepath.Join(cache, "mcphost-ci", "plugin-tools", "bin")+":"+os.Getenv("PATH"))
	}
	ran := 0
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		language, file, body := block[1], block[2], block[3]
		if file != "" {
			a.write(t, file, body)
		}
		if language != "console" {
			continue
		}
		for _, step := range strings.Split("\n"+strings.ReplaceAll(body, "\\\n", ""), "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			a.follow(t, command, want)
			ran++
		}
	}
	if ran == 0 {
		t.Error("found no command")
	}
}

// follow runs one command of the page, and expects the output that it shows.
func (a *author) follow(t *testing.T, command, want string) {
	t.Helper()
	const npx = "npx -y @modelcontextprotocol/server-filesystem"
	if folder, ok := strings.CutPrefix(command, "cd "); ok {
		a.dir = filepath.Join(a.dir, folder)
		// The later sections are for a checkout, of which they need only this.
		for _, folder := range []string{"examples/plugins", "sdk/c", "sdk/rust"} {
			if err := os.CopyFS(filepath.Join(a.dir, folder), os.DirFS("../../"+folder)); err != nil {
				t.Fatal(err)
			}
		}
		return
	}
	if filesystemServer == "" && (strings.Contains(command, npx) || strings.Contains(command, "invisible") || strings.Contains(command, "shrink")) {
		return
	}
	if strings.Contains(command, npx) {
		command = strings.Replace(command, npx, "'"+filesystemServer+"'", 1) + " 2>/dev/null"
	}
	output, err := a.command("sh", "-c", command).CombinedOutput()
	steady := func(text string) string { return strings.TrimSpace(varying.ReplaceAllString(text, "")) }
	if steady(string(output)) != steady(want) || err != nil && !strings.HasPrefix(want, "mcphost: ") {
		t.Fatalf("$ %s\n%s(%v)\nThe page shows:\n%s", command, output, err, want)
	}
}
