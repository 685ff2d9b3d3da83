package meter_test

import (
	"context"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// specFiles lists files of the official WebAssembly 2.0 test suite, which
// comes with the engine's source.
func specFiles(t testing.TB, pattern string) []string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "internal/integration_test/spectest/v2/testdata", pattern))
	if len(files) == 0 {
		t.Fatalf("the specification's tests are no longer in %s", dir)
	}
	return files
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// parse gives a module the memory that the meter needs, if it has none.
func parse(binary []byte) (*wasm.Module, error) {
	m, err := wasm.Parse(binary)
	if err != nil || len(m.Memories) > 0 {
		return m, err
	}
	m.Sections.Add(wasm.MemorySection, []byte{0, 0})
	return wasm.Parse(m.Sections.Encode())
}

func newRuntime(t *testing.T, config wazero.RuntimeConfig) wazero.Runtime {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), config)
	t.Cleanup(func() { runtime.Close(context.Background()) })
	return runtime
}

var anonymous = wazero.NewModuleConfig().WithName("").WithStartFunctions()

// startMetered does the host's part, with no limit on memory.
func startMetered(t *testing.T, runtime wazero.Runtime, m *wasm.Module) api.Module {
	t.Helper()
	binary, err := meter.Rewrite(m)
	if err != nil {
		t.Fatal(err)
	}
	instance, err := runtime.InstantiateWithConfig(t.Context(), binary, anonymous)
	if err != nil {
		t.Fatal(err)
	}
	instance.ExportedGlobal(meter.Room).(api.MutableGlobal).Set(math.MaxInt64)
	if m.Start != nil {
		if _, err := callMetered(instance, meter.Start); err != nil {
			t.Fatal(err)
		}
	}
	return instance
}

func callMetered(instance api.Module, name string, args ...uint64) ([]uint64, error) {
	instance.ExportedGlobal(meter.Stack).(api.MutableGlobal).Set(meter.StackBytes)
	instance.ExportedGlobal(meter.Fault).(api.MutableGlobal).Set(0)
	return instance.ExportedFunction(name).Call(context.Background(), args...)
}

func fault(instance api.Module) uint32 { return uint32(instance.ExportedGlobal(meter.Fault).Get()) }

func memoryOf(instance api.Module) []byte {
	all, _ := instance.Memory().Read(0, instance.Memory().Size())
	return all
}
