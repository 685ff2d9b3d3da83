package meter_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

// single returns a module whose function 0, "f", takes three i32.
func single(t *testing.T, pages uint32, code wasm.Code) *wasm.Module {
	t.Helper()
	var s wasm.Sections
	s.Add(wasm.TypeSection, wasm.Takes(wasm.I32, wasm.I32, wasm.I32).Encode())
	s.Add(wasm.FunctionSection, []byte{0})
	s.Add(wasm.MemorySection, wasm.AppendNumber([]byte{0}, pages))
	s.Add(wasm.ExportSection, wasm.Export{}.Encode("f"))
	s.Add(wasm.CodeSection, wasm.Function{Code: code.Op(wasm.End)}.Encode())
	m, err := wasm.Parse(s.Encode())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func arguments() wasm.Code {
	return wasm.Code{}.Op(wasm.LocalGet, 0).Op(wasm.LocalGet, 1).Op(wasm.LocalGet, 2)
}

func TestLongBulkOperationsAreUnchanged(t *testing.T) {
	const mib, size = 1 << 20, 4 << 20
	runtime := newRuntime(t, wazero.NewRuntimeConfig())
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for name, operation := range map[string]wasm.Code{"fill": arguments().Op(wasm.MemoryFill, 0), "copy": arguments().Op(wasm.MemoryCopy, 0, 0)} {
		m := single(t, size/wasm.PageSize, operation)
		original, err := runtime.InstantiateWithConfig(t.Context(), m.Sections.Encode(), anonymous)
		if err != nil {
			t.Fatal(err)
		}
		metered := startMetered(t, runtime, m)
		places := []uint64{0, 1, mib + 3, 1<<32 - 1}
		for _, target := range places {
			for _, source := range places {
				for _, length := range []uint64{mib, mib + 1, 2 * mib, 3*mib - 3, 3*mib - 2, size} {
					copy(memoryOf(original), noise)
					copy(memoryOf(metered), noise)
					_, want := original.ExportedFunction("f").Call(t.Context(), target, source, length)
					_, got := callMetered(metered, "f", target, source, length)
					if outcome("", nil, got) != outcome("", nil, want) || !bytes.Equal(memoryOf(original), memoryOf(metered)) {
						t.Errorf("%s(%d, %d, %d) differs: got %v, want %v", name, target, source, length, got, want)
					}
				}
			}
		}
	}
}

// With Stop set, a guest runs until its first refuelling. These are all finite,
// so they succeed unless the meter counts their work.
func TestWorkBurnsFuelByItsSize(t *testing.T) {
	work := bytes.Repeat(wasmtest.I32(0).Op(wasm.Drop), 5000)
	countDown := wasm.Code{}.Op(wasm.LocalGet, 2).I32(1).Op(wasm.I32Sub).Op(wasm.LocalTee, 2)
	for name, c := range map[string]struct {
		code  wasm.Code
		count uint64
	}{
		"long loop":     {wasm.Code{}.Op(wasm.Loop).Then(work).Then(countDown).Op(wasm.BrIf, 0).Op(wasm.End), 200},
		"long function": {slices.Clone(countDown).Op(wasm.If).Then(arguments()).Op(wasm.Call, 0).Op(wasm.End).Then(work), 200},
		"short fills":   {wasm.Code{}.Op(wasm.Loop).Then(wasmtest.I32(0, 0, 1<<20)).Op(wasm.MemoryFill, 0).Then(countDown).Op(wasm.BrIf, 0).Op(wasm.End), 10},
		"one long fill": {arguments().Op(wasm.MemoryFill, 0), 2 << 20},
		"one long copy": {arguments().Op(wasm.MemoryCopy, 0, 0), 2 << 20},
	} {
		instance := startMetered(t, newRuntime(t, wazero.NewRuntimeConfig()), single(t, 32, c.code))
		if _, err := callMetered(instance, "f", 0, 0, c.count); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		instance.ExportedGlobal(meter.Stop).(api.MutableGlobal).Set(1)
		if _, err := callMetered(instance, "f", 0, 0, c.count); err == nil {
			t.Errorf("%s ran to its end", name)
		}
	}
}

func TestLongFunctionsRecurseLessDeeply(t *testing.T) {
	for padding, want := range map[int]uint32{0: 0, 5000: meter.OutOfStack} {
		code := wasm.Code{}.Op(wasm.LocalGet, 2).I32(1).Op(wasm.I32Sub).Op(wasm.LocalTee, 2).Op(wasm.If).
			Then(arguments()).Op(wasm.Call, 0).Op(wasm.End).Then(bytes.Repeat(wasmtest.I32(0).Op(wasm.Drop), padding))
		instance := startMetered(t, newRuntime(t, wazero.NewRuntimeConfig()), single(t, 0, code))
		if _, err := callMetered(instance, "f", 0, 0, 50_000); fault(instance) != want || (err == nil) != (want == 0) {
			t.Errorf("with padding %d: fault %d and error %v", padding, fault(instance), err)
		}
	}
}

// A cache would go on serving what an older Rewrite made.
func TestVersionChangesWithTheOutput(t *testing.T) {
	const want = "1 eeb4832296bafdf5"
	code := wasmtest.I32(0, 0, 0).Op(wasm.MemoryFill, 0).Then(wasmtest.I32(0, 0, 0)).Op(wasm.MemoryCopy, 0, 0).
		Then(wasmtest.I32(0, 0, 0)).Op(wasm.TableCopy, 0, 0).Op(wasm.RefFunc, wasmtest.Helper).I32(1).Op(wasm.TableGrow, 0).
		Op(wasm.MemoryGrow, 0).Op(wasm.Call, wasmtest.Helper)
	leaf := bytes.Repeat(wasmtest.I32(0).Op(wasm.Drop), 50)
	m, err := wasm.Parse(wasmtest.Guest{Start: wasmtest.Forever(code), Helper: leaf}.Encode())
	if err != nil {
		t.Fatal(err)
	}
	binary, err := meter.Rewrite(m)
	if got := fmt.Sprintf("%s %.8x", meter.Version, sha256.Sum256(binary)); err != nil || got != want {
		t.Errorf("got %q and %v, want %q: raise Version, then update this test", got, err, want)
	}
}
