//go:build unix

package opa

import (
	"errors"
	"os"
	"testing"
)

func TestPathsFollowLinksAndTellFilesFromFolders(t *testing.T) {
	dir := writeFiles(t, map[string]string{".env": "", "secrets": "", "pkg/secrets/a.go": "", "venv/.env/a.py": "", "plain": ""})
	if err := errors.Join(os.Symlink(".env", dir+"/notes"), os.Symlink("plain", dir+"/a.pem"), os.Symlink("loop", dir+"/loop")); err != nil {
		t.Fatal(err)
	}
	set := mustLoad(t, Options{Sources: []string{"builtin:protect-secret-files"}, Settings: fields{"base_path": quote(t, dir)}.raw()})
	for name, want := range map[string]bool{
		"plain": true, "pkg/secrets": true, "venv/.env": true, "secrets": false, "notes": false, "a.pem": false, "loop": false,
	} {
		for _, arguments := range []string{`{"path":"` + name + `"}`, `{"command":"python ` + name + `"}`} {
			if got := mustDecide(t, set, Call, callOf("t", arguments, "")); got.Allowed != want {
				t.Errorf("%s: got %+v", arguments, got)
			}
		}
	}
}

func TestTargetsExampleDoesWhatItSays(t *testing.T) {
	set := loadRules(t, regoBlocks(t, "../../docs/reference/targets.md")[0])
	for arguments, want := range map[string]bool{
		`{"path":"/nobody/.gitignore"}`: true, `{"command":"git status"}`: true,
		`{"path":"/nobody/.GIT/config"}`: false, `{"path":"a"}`: false, `{"command":"echo a >/nobody/.git/config"}`: false,
	} {
		if got := mustDecide(t, set, Call, fields{"tool": `{"input_schema":{}}`, "arguments": arguments}); got.Allowed != want {
			t.Errorf("%s: got %+v", arguments, got)
		}
	}
}

func TestFindersRefuseBadOptions(t *testing.T) {
	for options, want := range map[string]string{
		`{"base":"/a"}`: "there is no option", `{"base_path":"a"}`: "base_path must be an absolute path",
		`{"include":"a"}`: "include must be a list", `{"exclude":[1]}`: "exclude must be a list", `{"schema":1}`: "must be an object", `[]`: "not an object",
	} {
		set := loadRules(t, "allow if count(mcphost.paths({}, input.arguments.options)) == 0")
		_, err := set.Decide(t.Context(), Call, fields{"arguments": `{"options":` + options + `}`}.raw())
		wantError(t, err, "mcphost.paths: ", want)
	}
}
