package plugins_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

type guest = wasmtest.Guest

var (
	i32     = wasmtest.I32
	forever = wasmtest.Forever
	call    = plugins.Meta{Point: "call"}
)

// The ABI's answers.
const (
	pass = iota
	replace
	deny
	ask
)

// shared is a folder for what is too slow to make in each test.
var shared string

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "plugins"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared)
	m.Run()
}

func write(t testing.TB, module []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "guest.wasm")
	if err := os.WriteFile(path, module, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func open(t testing.TB, o plugins.Options) *plugins.Plugin {
	t.Helper()
	p, err := plugins.Load(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

func load(t testing.TB, g guest, o plugins.Options) *plugins.Plugin {
	t.Helper()
	o.Path = write(t, g.Encode())
	return open(t, o)
}

func loadError(t *testing.T, module []byte, o plugins.Options) error {
	t.Helper()
	o.Path = write(t, module)
	p, err := plugins.Load(t.Context(), o)
	if err == nil {
		p.Close()
		t.Fatal("the module was loaded")
	}
	mentions(t, err, o.Path)
	return err
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func expect(t testing.TB, p *plugins.Plugin, message string, action plugins.Action, output string) {
	t.Helper()
	got, err := p.Filter(context.Background(), call, []byte(message))
	if err != nil || got.Action != action || string(got.Output) != output {
		t.Errorf("got action %d, output %.80q and error %v; want %d and %.80q", got.Action, got.Output, err, action, output)
	}
}

// outputs returns code that outputs the first bytes of memory.
func outputs(size int) wasm.Code { return i32(0, int32(size)).Op(wasm.Call, wasmtest.Output) }

// onBang returns a filter that runs code for a message that starts with "!".
// It answers the others with as many bytes as this instance has had calls.
func onBang(code wasm.Code) wasm.Code {
	const message = 2
	return i32(1).Op(wasm.GlobalGet, wasmtest.Counter).Op(wasm.I32Add).Op(wasm.GlobalSet, wasmtest.Counter).
		Op(wasm.LocalGet, message).Op(wasm.I32Load8U, 0, 0).I32('!').Op(wasm.I32Eq).Op(wasm.If).Then(code).Op(wasm.End).
		I32(wasmtest.InputAddress).Op(wasm.GlobalGet, wasmtest.Counter).Op(wasm.Call, wasmtest.Output).I32(replace)
}

// callsSeen makes one more call of an onBang filter, and returns its count.
func callsSeen(t *testing.T, p *plugins.Plugin) int {
	t.Helper()
	verdict, err := p.Filter(t.Context(), call, []byte("{}"))
	if err != nil {
		t.Errorf("a harmless message failed: %v", err)
	}
	return len(verdict.Output)
}

// A recorder is a log that keeps each write.
type recorder struct {
	mu     sync.Mutex
	writes []string
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, string(p))
	return len(p), nil
}

func (r *recorder) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	writes := slices.Clone(r.writes)
	r.writes = nil
	return writes
}

// A tripwire is a log that calls a function for each write.
type tripwire func()

func (f tripwire) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

var buildGoGuest = sync.OnceValues(func() (string, error) {
	path := filepath.Join(shared, "go.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", path, "./testdata/goguest")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, mcptest.Precompile(path, shared)
})

// goGuest fills in the path of testdata/goguest, and a cache that all tests share.
func goGuest(t testing.TB, o plugins.Options) plugins.Options {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a plugin with the Go toolchain")
	}
	var err error
	if o.Path, err = buildGoGuest(); err != nil {
		t.Fatal(err)
	}
	o.CacheDir = shared
	return o
}
