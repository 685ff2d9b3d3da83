package plugins_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/mcphost/mcphost/plugins"
)

// unmetered runs a module as it was built, on the engine alone and with the
// engine's WASI. It is the reference for behaviour and for speed.
func unmetered(t testing.TB, config wazero.RuntimeConfig, path string) func(tool string, message []byte) plugins.Verdict {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, config)
	t.Cleanup(func() { runtime.Close(ctx) })
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	var output []byte
	_, err := runtime.NewHostModuleBuilder("mcphost_v1").NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, address, size uint32) {
		data, _ := m.Memory().Read(address, size)
		output = bytes.Clone(data)
	}).Export("output").Instantiate(ctx)
	check(err)
	binary, err := os.ReadFile(path)
	check(err)
	module, err := runtime.InstantiateWithConfig(ctx, binary, wazero.NewModuleConfig().WithStartFunctions("_initialize").WithSysNanotime())
	check(err)
	alloc, filter := module.ExportedFunction("mcphost_v1_alloc"), module.ExportedFunction("mcphost_v1_filter")

	return func(tool string, message []byte) plugins.Verdict {
		output = nil
		meta := fmt.Sprintf(`{"point":"","from":"","kind":"","method":"","server":"","tool":%q}`, tool)
		address, err := alloc.Call(ctx, uint64(len(meta)+len(message)))
		check(err)
		messageAddress := address[0] + uint64(len(meta))
		module.Memory().WriteString(uint32(address[0]), meta)
		module.Memory().Write(uint32(messageAddress), message)
		answer, err := filter.Call(ctx, address[0], uint64(len(meta)), messageAddress, uint64(len(message)))
		check(err)
		return plugins.Verdict{Action: []plugins.Action{plugins.Pass, plugins.Replace, plugins.Deny}[answer[0]], Output: output}
	}
}

// compare uses the interpreter as its reference, which needs no time to compile.
func compare(t *testing.T, o plugins.Options, tools, messages []string) {
	t.Helper()
	p, reference := open(t, o), unmetered(t, wazero.NewRuntimeConfigInterpreter(), o.Path)
	for _, tool := range tools {
		for _, message := range messages {
			got, err := p.Filter(t.Context(), plugins.Meta{Tool: tool}, []byte(message))
			if want := reference(tool, []byte(message)); err != nil || got.Action != want.Action || !bytes.Equal(got.Output, want.Output) {
				t.Errorf("%s of %.40q: got %d, %.80q and %v; want %d and %.80q", tool, message, got.Action, got.Output, err, want.Action, want.Output)
			}
		}
	}
}

// document returns a message of the given size.
func document(size int) string {
	var text strings.Builder
	text.WriteString(`{"jsonrpc":"2.0","id":1,"result":{"rows":[`)
	for n := 0; text.Len() < size-80; n++ {
		fmt.Fprintf(&text, `{"id":%d,"name":"row \"%x\"","tags":[true,%d.5]},`, n, n*7919, n%97)
	}
	const end = `""]}}`
	return text.String() + end[:1] + strings.Repeat("x", size-text.Len()-len(end)) + end[1:]
}
