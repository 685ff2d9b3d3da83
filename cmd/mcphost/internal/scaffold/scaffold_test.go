package scaffold

import (
	"errors"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNothingIsWrittenIfAFileExists(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "main_test.go")
	if err := os.WriteFile(mine, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Languages()[0].Write(dir); err == nil || !strings.Contains(err.Error(), "main_test.go exists") {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if content, _ := os.ReadFile(mine); len(entries) != 1 || string(content) != "mine" {
		t.Errorf("the folder holds %v, and the file %q", entries, content)
	}
}

func TestTheSDKImportsOnlyTheStandardLibrary(t *testing.T) {
	files, err := Languages()[0].project("p")
	if err != nil || files["sdk/plugins/guest/abi_wasm.go"] == nil {
		t.Fatalf("the SDK is incomplete: %v", err)
	}
	for name, content := range files {
		if !strings.HasPrefix(name, "sdk/plugins/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, content, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range file.Imports {
			if strings.Contains(imported.Path.Value, ".") {
				t.Errorf("%s imports %s", name, imported.Path.Value)
			}
		}
	}
}

func TestProjectsAskForTheGoThatTheSDKIsWrittenIn(t *testing.T) {
	ours, err := os.ReadFile("../../../../go.mod")
	if err != nil || !strings.Contains(strings.ReplaceAll(string(ours), "\r", ""), "module "+sdkModule+"\n\n"+goVersion) {
		t.Errorf("go.mod does not start with module %s and %s (%v)", sdkModule, goVersion, err)
	}
}

func TestAProjectJoinsARepository(t *testing.T) {
	for _, l := range Languages() {
		dir := t.TempDir()
		ignore := filepath.Join(dir, ".gitignore")
		if err := errors.Join(os.WriteFile(ignore, []byte("mine"), 0o600), l.Write(dir)); err != nil {
			t.Fatal(err)
		}
		if content, _ := os.ReadFile(ignore); string(content) != "mine" {
			t.Errorf("%s: .gitignore holds %q", l.Name, content)
		}
		if _, err := os.Stat(filepath.Join(dir, l.Source)); err != nil {
			t.Error(err)
		}
	}
}

func TestAPluginIsNamedAfterItsFolder(t *testing.T) {
	for folder, want := range map[string]string{
		"head": "head", "my-plugin": "my_plugin", `2 "Cafés".v1`: "Caf_s_v1", "/": "plugin", "插件": "plugin", strings.Repeat("a", 99): strings.Repeat("a", 64),
	} {
		if got := pluginName(folder); got != want {
			t.Errorf("%s: got %s, want %s", folder, got, want)
		}
	}
}
