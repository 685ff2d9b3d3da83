package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mcphost": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "capture": capture},
		Setup: func(env *testscript.Env) error {
			env.Setenv("MCPHOST_HOME", env.WorkDir+"/home")
			return nil
		},
	})
}

// exits runs a command and checks its exit status: exits STATUS COMMAND [ARG...].
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// capture sets a variable from the last command's output: capture NAME REGEXP.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("the output does not match %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func TestDocumentedCommandsRun(t *testing.T) {
	top, _ := filepath.Glob("../../docs/*.md")
	below, _ := filepath.Glob("../../docs/*/*.md")
	ran := 0
	for _, page := range append(top, below...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?m)^mcphost .* -- mcphost demo-server\n(mcphost .*\n)*").FindAllString(string(text), -1) {
			commands := regexp.MustCompile("(?m)^.+$").ReplaceAllString(block, "exec $0\nstdout .")
			ran++
			script := filepath.Join(t.TempDir(), "example.txtar")
			if err := os.WriteFile(script, []byte("env MCPHOST_HOME=$WORK/home\n"+commands), 0o600); err != nil {
				t.Fatal(err)
			}
			testscript.Run(t, testscript.Params{Files: []string{script}})
		}
	}
	if ran == 0 {
		t.Error("found no example")
	}
}
