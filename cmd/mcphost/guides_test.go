//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestGuidesRunAsWritten saves each block that names a file, and runs each command of a console
// block. Each line under a command must be in its output. A command that shows none must succeed.
func TestGuidesRunAsWritten(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$")
	for _, name := range []string{
		"README.md", "docs/guides/approvals.md", "docs/guides/install.md", "docs/guides/many-servers.md",
		"docs/guides/troubleshooting.md", "docs/guides/write-policies.md",
	} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile("../../" + name)
			stopOn(t, err)
			folder, home := t.TempDir(), t.TempDir()
			ran := 0
			for _, block := range blocks.FindAllStringSubmatch(string(page), -1) {
				language, file, body := block[1], block[2], block[3]
				if file != "" {
					stopOn(t, os.WriteFile(filepath.Join(folder, file), []byte(body), 0o600))
				}
				if language != "console" {
					continue
				}
				for _, step := range strings.Split("\n"+strings.ReplaceAll(body, "\\\n", ""), "\n$ ")[1:] {
					followStep(t, folder, home, step)
					ran++
				}
			}
			if ran == 0 {
				t.Error("found no command")
			}
		})
	}
}

func followStep(t *testing.T, folder, home, step string) {
	t.Helper()
	command, want, _ := strings.Cut(strings.TrimSpace(step), "\n")
	shell := exec.Command("sh", "-c", command)
	shell.Dir, shell.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	output, err := shell.CombinedOutput()
	if want == "" && err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, piece := range strings.FieldsFunc(want, func(r rune) bool { return r == '\n' || r == '…' }) {
		if !strings.Contains(string(output), strings.TrimSpace(piece)) {
			t.Fatalf("%s\ndoes not print %q:\n%s", command, piece, output)
		}
	}
}
