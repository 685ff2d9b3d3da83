package main

import (
	"bytes"
	"compress/gzip"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// The generator is a test so that it can read the command tree without being
// part of the binary. .goreleaser.yaml runs it with this flag.
var manualFolder = flag.String("manual", "", "keep the man pages and completion scripts in this `folder`")

var completionFiles = map[string]string{"bash": "mcphost.bash", "zsh": "_mcphost", "fish": "mcphost.fish", "powershell": "mcphost.ps1"}

func TestManual(t *testing.T) {
	folder := *manualFolder
	if folder == "" {
		folder = t.TempDir()
	}
	pages, scripts := map[string][]byte{}, map[string][]byte{}
	for _, cmd := range allCommands() {
		if cmd.IsAvailableCommand() {
			pages[manName(cmd)+".1.gz"] = gzipped(t, manPage(cmd))
		}
	}
	for shell, name := range completionFiles {
		var script bytes.Buffer
		root := rootCommand()
		root.SetOut(&script)
		root.SetArgs([]string{"completion", shell})
		if err := root.Execute(); err != nil || !strings.Contains(script.String(), cobra.ShellCompRequestCmd) {
			t.Fatalf("no script for %s: %v", shell, err)
		}
		scripts[name] = script.Bytes()
	}
	if pages["mcphost.1.gz"] == nil || pages["mcphost-audit-show.1.gz"] == nil || pages["mcphost-demo-server.1.gz"] != nil {
		t.Error("there should be a page for each command that is not hidden")
	}
	replaceFolder(t, filepath.Join(folder, "man"), pages)
	replaceFolder(t, filepath.Join(folder, "completions"), scripts)
}

func TestManPageKeepsTextAsText(t *testing.T) {
	cmd := &cobra.Command{Use: "x FILE", Short: "Do it", Long: ".hidden files\n'quoted'\n\n  a \\\n  b", Example: "  x --in -"}
	cmd.Flags().String("in", "a.txt", "read a `FILE`")
	page := manPage(cmd)
	for _, want := range []string{
		"\n\\&.hidden files\n\\&\\(aqquoted\\(aq\n",
		".EX\n\\&  a \\e\n\\&  b\n.EE\n",
		".TP\n.B \\-\\-in FILE\n\\&read a FILE (default a.txt)\n",
		"x \\-\\-in \\-\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not in:\n%s", want, page)
		}
	}
}

// allCommands lists the tree, with the commands and flags that cobra adds as it runs.
func allCommands() []*cobra.Command {
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	all := []*cobra.Command{root}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // Close repeats its error
	stopOn(t, w.Close())
	return packed.Bytes()
}

func replaceFolder(t *testing.T, folder string, files map[string][]byte) {
	stopOn(t, os.RemoveAll(folder))
	stopOn(t, os.MkdirAll(folder, 0o755))
	for name, content := range files {
		path := filepath.Join(folder, name)
		stopOn(t, os.WriteFile(path, content, 0o644))
		stopOn(t, os.Chmod(path, 0o644)) // packages keep the mode, so the umask must not count
	}
}

func stopOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
