// The tests here build each example from source, and run it in the sandbox.
package plugins_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/plugins"
)

// A module is a built plugin, with a cache that spares compiling it again.
type module struct{ path, cache string }

// compile runs a compiler, to which it adds -o and the source.
func compile(t testing.TB, source string, compiler ...string) module {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a plugin from source")
	}
	// Go's test cache sees only the files that the test itself looks at.
	for _, pattern := range []string{"*/*.*", "testdata/*/*.go", "../../plugins/guest/*.go", "../../sdk/c/*"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			_, _ = os.Stat(file)
		}
	}
	m := module{filepath.Join(t.TempDir(), "plugin.wasm"), t.TempDir()}
	cmd := exec.Command(compiler[0], append(compiler[1:], "-o", m.path, source)...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return m
}

func buildGo(t testing.TB, folder string) module {
	t.Helper()
	m := compile(t, "./"+folder, "go", "build", "-buildvcs=false", "-buildmode=c-shared")
	if err := mcptest.Precompile(m.path, m.cache); err != nil {
		t.Fatal(err)
	}
	return m
}

// load gives the plugin the memory of the strict preset.
func (m module) load(t testing.TB, settings string) (*plugins.Plugin, error) {
	p, err := plugins.Load(t.Context(), plugins.Options{
		Path: m.path, Settings: []byte(settings), CacheDir: m.cache, Timeout: time.Minute, Memory: 128 << 20,
	})
	if err == nil {
		t.Cleanup(func() { p.Close() })
	}
	return p, err
}

func (m module) start(t testing.TB, settings string, points ...string) *plugins.Plugin {
	t.Helper()
	p, err := m.load(t, settings)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(p.Points(), points) {
		t.Errorf("it asks for %q, want %q", p.Points(), points)
	}
	return p
}

func (m module) wantRefused(t *testing.T, settings, cause string) {
	t.Helper()
	if _, err := m.load(t, settings); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("settings %s: got %v, want %s", settings, err, cause)
	}
}

func wantVerdict(t testing.TB, p *plugins.Plugin, meta plugins.Meta, message string, action plugins.Action, output string) {
	t.Helper()
	short := plugins.Services{Marker: func(label, _ string) string { return "<" + label + ">" }}
	got, err := p.FilterWith(t.Context(), short, meta, []byte(message))
	if err != nil || got.Action != action || string(got.Output) != output {
		t.Errorf("%.200s\ngot %v %.200s, %v\nwant %v %.200s", message, got.Action, got.Output, err, action, output)
	}
}

var (
	onCall   = plugins.Meta{Point: "call", From: "client", Kind: "request", Method: "tools/call", Server: "s", Tool: "run"}
	onResult = plugins.Meta{Point: "result", From: "server", Kind: "response", Method: "tools/call", Server: "s", Tool: "run"}
)

func call(arguments string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":` + arguments + `}}`
}

// result returns a response with this inside of a JSON string as its text.
func result(text string) string {
	return `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + text + `"}]}}`
}

// fill repeats unit to about size bytes.
func fill(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }

func benchmark(b *testing.B, name string, p *plugins.Plugin, meta plugins.Meta, message string) {
	b.Run(name, func(b *testing.B) {
		raw := []byte(message)
		b.SetBytes(int64(len(raw)))
		for b.Loop() {
			if _, err := p.Filter(b.Context(), meta, raw); err != nil {
				b.Fatal(err)
			}
		}
	})
}
