//go:build interop

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestTutorial runs each sh block, and expects the lines of a text block in what
// came before. From the install on, a client stays connected to the wrapped entry.
func TestTutorial(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	page, err := os.ReadFile("../docs/tutorial.md")
	check(t, err)
	folder, bin, home := t.TempDir(), t.TempDir(), t.TempDir()
	script := npmServer(t, "server-filesystem").args[1]
	npx := fmt.Sprintf("#!/bin/sh\nexec node '%s' \"$3\"\n", script)
	// The real npx keeps the package in the server's own home.
	packages, _, _ := strings.Cut(script, "node_modules")
	grant := object{"mcphost": object{"sandbox": object{"mode": "off", "read": []string{packages}}}}
	check(t, os.WriteFile(filepath.Join(home, "config.jsonc"), []byte(marshal(grant)), 0o600))
	check(t, os.WriteFile(filepath.Join(bin, "npx"), []byte(npx), 0o700))
	check(t, os.Symlink(binaries.plain, filepath.Join(bin, "mcphost")))
	env := []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "MCPHOST_HOME=" + home}

	var client *goClient
	readList := func() string {
		return client.callTool("read_text_file", object{"path": filepath.Join(folder, "notes", "todo.txt")}).text()
	}
	var output string
	for _, block := range regexp.MustCompile("(?s)```(sh|text)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "text" {
			for line := range strings.Lines(block[2]) {
				if !strings.Contains(output+"\n", line) {
					t.Fatalf("%q is not in:\n%s", line, output)
				}
			}
			continue
		}
		shell := exec.Command("sh", "-ec", block[2])
		shell.Dir, shell.Env = folder, append(os.Environ(), env...)
		text, err := shell.CombinedOutput()
		output = string(text)
		if mustFail := regexp.MustCompile(`policy check|call move_file`).MatchString(block[2]); mustFail != (err != nil) {
			t.Fatalf("%s ended with %v:\n%s", block[2], err, output)
		}
		switch {
		case client == nil && strings.HasPrefix(block[2], "mcphost install"):
			client = negotiate(t, command{installedCommand(t, filepath.Join(folder, ".mcp.json")), env}, handshakeEra)
			wantSame(t, "the list", readList(), "buy milk\n")
		case strings.HasPrefix(block[2], "mv "):
			client.awaitLog("reloaded")
			output = readList()
			client.finish()
		}
	}
	if !strings.Contains(output, "files, network") {
		t.Errorf("the tutorial ended with %q", output)
	}
}

func installedCommand(t *testing.T, file string) []string {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	type entry struct {
		Command string
		Args    []string
	}
	files := decode[struct{ McpServers map[string]entry }](t, string(text)).McpServers["files"]
	return append([]string{files.Command}, files.Args...)
}
