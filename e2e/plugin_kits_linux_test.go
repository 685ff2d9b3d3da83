//go:build interop

package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A workshop is a folder in which an author runs commands, with mcphost and the toolchains on PATH.
type workshop struct {
	t   *testing.T
	dir string
	env []string
}

// toolsFlag gives an isolated test the folder in which .ci/run installs programs.
const toolsFlag = "ci-tools"

var toolsFolder = flag.String(toolsFlag, "", "the folder in which .ci/run has installed Rust and oras")

func ciTools() string {
	cache, _ := os.UserCacheDir() // without one, only PATH is left
	return cmp.Or(*toolsFolder, filepath.Join(cache, "mcphost-ci"))
}

// isolateWorkshop is isolate for a test that needs those programs.
func isolateWorkshop(t *testing.T, flags ...string) bool {
	t.Helper()
	return isolate(t, append(flags, "-"+toolsFlag+"="+ciTools())...)
}

func newWorkshop(t *testing.T) *workshop {
	t.Helper()
	check(t, noteInputs())
	// Compiling wasm under the race detector takes minutes, so this is the plain binary.
	path := []string{filepath.Dir(binaries.plain), filepath.Join(ciTools(), "plugin-tools", "bin"), os.Getenv("PATH")}
	return &workshop{t, realTempDir(t), append(os.Environ(),
		"PATH="+strings.Join(path, ":"), "MCPHOST_HOME="+t.TempDir(), "CARGO_HOME="+t.TempDir(),
		"CARGO_NET_OFFLINE=true", "GOPROXY=off", "GOFLAGS=", "GOWORK=off", "npm_config_offline=true")}
}

// try runs a shell command, whose arguments are $1 and so on, and returns all its output.
func (w *workshop) try(script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 10*time.Minute) // for compilers on a busy machine
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, time.Second
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (w *workshop) run(script string, args ...string) string {
	w.t.Helper()
	output, err := w.try(script, args...)
	if err != nil {
		w.t.Fatalf("$ %s\n%s(%v)", script, output, err)
	}
	return output
}

func (w *workshop) wantFailure(cause, script string, args ...string) {
	w.t.Helper()
	if output, err := w.try(script, args...); err == nil || !strings.Contains(output, cause) {
		w.t.Errorf("$ %s\n%s(%v)\nwant a failure with %q", script, output, err, cause)
	}
}

// inRepository returns an absolute path. Go's test cache sees only the files that the test itself looks at, so it looks.
func inRepository(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", name))
	check(t, err)
	for _, pattern := range []string{"", "/*", "/*/*"} {
		files, _ := filepath.Glob(path + pattern) // the pattern is valid
		for _, file := range files {
			_, _ = os.Stat(file)
		}
	}
	return path
}

func TestStartersInEachLanguage(t *testing.T) {
	t.Parallel()
	for language, c := range map[string]struct{ source, build string }{
		"go":             {"main.go", "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm"},
		"rust":           {"src/lib.rs", "cargo build --release --target wasm32-unknown-unknown"},
		"assemblyscript": {"assembly/index.ts", "npm run build"},
		"c":              {"plugin.c", "make CFLAGS='-O2 -Wall -Wextra -Werror'"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t)
			module := w.buildStarter(language)
			w.run(`mcphost plugin run "$1" --expect "$2/expected.txt" < "$2/messages.jsonl"`, module, inRepository(t, "cmd/mcphost/internal/scaffold/starter"))
			w.wantStarterToWork(module)

			script := inRepository(t, "sdk/testdata/conformance")
			w.run(`cp "$1/manifest.json" . && cp "$1/$2" "$3" && `+c.build, script, filepath.Base(c.source), c.source)
			w.wantToConform(module, script)
			if language != "go" {
				wantContains(t, "the points", w.run(`mcphost plugin check "$1"='{"with": "", "calls_only": true}'`, module), " call\n")
			}
		})
	}
}

// buildStarter does what "plugin new" says, and returns the module's path.
func (w *workshop) buildStarter(language string) string {
	w.t.Helper()
	steps := strings.Split(strings.TrimSpace(w.run("mcphost plugin new starter --lang "+language)), "\n  ")[1:]
	w.dir = filepath.Join(w.dir, "starter")
	var output string
	for _, step := range steps {
		if step == "npm install" { // the copy that .ci/run has installed, so as to need no network
			step += ` --no-audit --ignore-scripts "$1"`
		}
		output = w.run(step, inRepository(w.t, "e2e/toolchains/node_modules/assemblyscript"))
		if strings.Contains(strings.ToLower(output), "warning") {
			w.t.Errorf("$ %s\n%s", step, output)
		}
	}
	wantContains(w.t, "the manifest", output, "Hides a word")
	return strings.TrimPrefix(steps[len(steps)-1], "mcphost plugin check ")
}

// wantStarterToWork puts the starter before the filesystem server, with a policy that reads its facts.
func (w *workshop) wantStarterToWork(module string) {
	w.t.Helper()
	w.run(`mkdir files && echo 'It ships in May' > files/once && echo 'May, May' > files/twice && printf %s "$1" > policy.rego`,
		"package mcphost.result\n\ndeny contains \"too much to hide\" if input.facts.starter.hidden > 2\n")
	server := inRepository(w.t, "e2e/peers/node_modules/.bin/mcp-server-filesystem")
	call := func(tool string, arguments object) string {
		return fmt.Sprintf(`mcphost call %s '%s' --plugin "$1"='{"word": "May"}' --policy policy.rego -- "$2" files`, tool, marshal(arguments))
	}
	read := w.run(call("read_text_file", object{"path": w.dir + "/files/once"}), module, server)
	hidden := regexp.MustCompile(`It ships in \[REDACTED:plugin\.hidden:\w+\]`).FindString(read)
	if hidden == "" {
		w.t.Fatalf("the file was read as:\n%s", read)
	}
	w.wantFailure("marker", call("write_file", object{"path": w.dir + "/files/once", "content": hidden}), module, server)
	w.wantFailure("too much to hide", call("read_text_file", object{"path": w.dir + "/files/twice"}), module, server)
	wantToHold(w.t, w.dir, map[string]string{"files/once": "It ships in May\n"})
}

// wantToConform runs the command in the script's README, and checks what that does not show.
func (w *workshop) wantToConform(module, script string) {
	w.t.Helper()
	readme, err := os.ReadFile(script + "/README.md")
	check(w.t, err)
	command := regexp.MustCompile(`(?m)^mcphost plugin run .*`).Find(readme)
	log := w.run(`cp "$1"/*.jsonl "$1"/*.txt . && `+strings.Replace(string(command), "plugin.wasm", module, 1), script)
	wantContains(w.t, "the log", log, `plugin.wasm: a "fact"`)
	wantContains(w.t, "the outcome", log, "as expected")
	w.wantFailure("with is missing", `mcphost plugin check "$1"`, module)
	w.wantFailure("width", `mcphost plugin check "$1"='{"width": ""}'`, module)

	// A long text, many short ones and deep ones, each of which would show time or memory that is not linear.
	const count = 30_000
	structured := `["` + strings.Repeat(`yes \u00e9\n`, count) + `",` + strings.Repeat(`{"k":["a yes"]},`, count) + strings.Repeat("[", 90) + `"yes"` + strings.Repeat("]", 90) + `]`
	result := `{"jsonrpc":"2.0","id":1,"result":{"structuredContent":` + structured + `}}`
	check(w.t, os.WriteFile(w.dir+"/large.jsonl", []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}`+"\n"+result), 0o600))
	got := w.run(`mcphost plugin run "$1"='{"with": "no"}' --limit plugin_memory=128MiB --limit plugin_timeout=1m < large.jsonl`, module)
	if !strings.Contains(got, "\n   "+strings.ReplaceAll(result, "yes", "no")+"\n") {
		w.t.Errorf("the large result became: %.500s", got)
	}
}

func TestRustUnitTestsAndLints(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	for _, crate := range []string{"sdk/rust", "examples/plugins/shrink"} {
		w.run(`export CARGO_TARGET_DIR=$PWD; cd "$1"; cargo fmt --check; cargo test --locked
			cargo clippy --locked --target wasm32-unknown-unknown -- -D warnings`, inRepository(t, crate))
	}
}
