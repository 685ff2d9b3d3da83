package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// An author works in a folder outside this checkout, offline, with no modules.
type author struct {
	dir string
	env []string
}

func newAuthor(t *testing.T) *author {
	return &author{t.TempDir(), append(os.Environ(),
		"MCPHOST_HOME="+t.TempDir(), "GOMODCACHE="+t.TempDir(), "GOPROXY=off", "GOFLAGS=", "GOWORK=off")}
}

func (a *author) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = a.dir, a.env
	return cmd
}

// run returns stdout and stderr together.
func (a *author) run(t *testing.T, status int, stdin string, args ...string) string {
	t.Helper()
	cmd := a.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, want status %d\n%s", cmd, err, status, output)
	}
	return string(output)
}

func (a *author) write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(a.dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

var timing = regexp.MustCompile(` \([\d.]+[µm]?s\)|"microseconds":\d+,?`)

// probe does what the name of the tool says.
const probe = `package main

import "github.com/mcphost/mcphost/plugins/guest"

func filter(_ struct{}, m guest.Message) guest.Verdict {
	switch m.Tool {
	case "ask":
		return guest.Ask("sure?")
	case "shout":
		if m.Point == guest.OnResult { // its own reason
			return guest.Pass()
		}
		println("\x1b[2Jlogged\a")
		return guest.Deny("\x1b[2Jon " + m.Server + "\u009b\n9: pass")
	case "edit":
		return m.Rewrite(func(string) string { return "<\u009b>" })
	case "forge":
		return guest.Replace("{\"jsonrpc\":\"2.0\",\"id\":99,\"method\":\"tools/call\"}")
	case "count":
		guest.SetState("seen", guest.State("seen")+"x")
		guest.Facts(map[string]string{"seen": guest.State("seen"), "server": m.Server})
	case "tell":
		var text string
		m.Decode("/result/content/0/text", &text)
		println(text)
		guest.Facts(map[string]any{"masked": len(text) > 0 && text[0] == '[', "text": text})
		return m.Rewrite(func(text string) string { return text + "!" })
	case "spin":
		for {
		}
	}
	return guest.Pass()
}

func init() { guest.Register(filter, struct{}{}, guest.OnCall, guest.OnResult) }
func main() {}
`

func toolCall(id int, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"a":"b"}}}`+"\n", id, tool)
}

func TestPluginCommands(t *testing.T) {
	if testing.Short() {
		t.Skip("builds plugins with the Go toolchain")
	}
	t.Parallel()
	a := newAuthor(t)
	a.run(t, 0, "", "mcphost", "plugin", "new", ".")
	a.run(t, 0, "", "go", "test", "-mod=mod")
	a.write(t, "main.go", probe)
	a.env = append(a.env, "GOOS=wasip1", "GOARCH=wasm")
	a.run(t, 0, "", "go", "build", "-buildmode=c-shared", "-o", "p.wasm")
	a.run(t, 0, "", "mcphost", "plugin", "check", "p.wasm") // which may say that it is compiling

	t.Run("check", func(t *testing.T) {
		module, _ := os.ReadFile(filepath.Join(a.dir, "p.wasm"))
		var got struct {
			SHA256 string
			Size   int
			Points []string
		}
		err := json.Unmarshal([]byte(a.run(t, 0, "", "mcphost", "plugin", "check", "--json", "p.wasm")), &got)
		if want := fmt.Sprintf("{%x %d [call result]}", sha256.Sum256(module), len(module)); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	})

	t.Run("run", func(t *testing.T) { testPluginRun(t, a) })

	for name, c := range map[string]struct {
		flags, stdin string
		status       int
		want         string
	}{
		"its text stays text": {"--name files", toolCall(1, "shout") + "\r\n" + toolCall(2, "edit"), 0, `mcphost: p.wasm: logged\a
1: deny  call from the client: tools/call shout
   on files\u009b
   9: pass
3: replace  call from the client: tools/call edit
   {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"edit","arguments":{"a":"<\u009b>"}}}
`},
		"json": {"--json", toolCall(1, "ask") + "[" + strings.TrimSpace(toolCall(2, "edit")) + `,{"jsonrpc":"2.0","id":3,"method":"ping"}]`, 0,
			`{"line":1,"verdict":"ask","point":"call","from":"client","kind":"request","method":"tools/call","tool":"ask","reason":"sure?"}
{"line":2,"verdict":"replace","point":"call","from":"client","kind":"request","method":"tools/call","tool":"edit","message":{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"edit","arguments":{"a":"<\u009b>"}}}}
{"line":2,"verdict":"skip","point":"message","from":"client","kind":"request","method":"ping"}
`},
		"a bad line fails alone": {"--limit nodes=20", "hello\n" + toolCall(1, "forge") + `{"jsonrpc":"2.0","id":7,"result":{}}
{"jsonrpc":"2.0","method":"m","params":[1,2,3,4,5,6,7,8,9,10,11,12,13,14]}
` + toolCall(2, "t"), 1, `1: error
   not given to the plugin, because it is not valid JSON; write each message on one line
mcphost: server: p.wasm failed: its replacement was refused because it changes the id
2: error  call from the client: tools/call forge
   the plugin p.wasm failed: its replacement was refused because it changes the id
3: error
   not given to the plugin, because it answers no request; put one with the same id on an earlier line
4: error
   not given to the plugin, because it has too many values and keys
5: pass  call from the client: tools/call t
`},
		"timeout": {"--limit plugin_timeout=1s", toolCall(1, "spin"), 1, `mcphost: server: p.wasm failed: it ran for more than 1s; raise plugin_timeout, or make it faster
1: error  call from the client: tools/call spin
   the plugin p.wasm took longer than plugin_timeout=1s; the operator can change that with --limit plugin_timeout=VALUE
`},
	} {
		t.Run(name, func(t *testing.T) {
			output := a.run(t, c.status, c.stdin, strings.Fields("mcphost plugin run p.wasm "+c.flags)...)
			if got := timing.ReplaceAllString(output, ""); got != c.want || got == output {
				t.Errorf("got:\n%s\nwant, with timings:\n%s", output, c.want)
			}
		})
	}
}
