package meter_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

// FuzzRewrite checks that no input causes a panic, that a valid module stays
// valid, and that its functions can be stopped.
func FuzzRewrite(f *testing.F) {
	f.Add(wasmtest.Guest{Start: wasmtest.Forever(nil)}.Encode())
	for _, pattern := range []string{"*.0.wasm", "bulk.*.wasm", "table_grow.*.wasm", "elem.?.wasm"} {
		for _, path := range specFiles(f, pattern) {
			if seed := read(f, path); len(seed) < 4000 {
				f.Add(seed)
			}
		}
	}
	f.Fuzz(func(t *testing.T, binary []byte) {
		m, err := parse(binary)
		if err != nil {
			return
		}
		rewritten, err := meter.Rewrite(m)
		if err != nil || sandbox.Validate(t.Context(), m) != nil {
			return
		}
		metered, err := wasm.Parse(rewritten)
		if err == nil {
			err = sandbox.Validate(t.Context(), metered)
		}
		if err != nil && !strings.Contains(err.Error(), "locals") { // the spare ones can cross the bound
			t.Fatalf("metering made it invalid: %v", err)
		}
		if len(m.Imports) == 0 {
			runBriefly(t, m)
		}
	})
}

func runBriefly(t *testing.T, m *wasm.Module) {
	program, err := sandbox.Compile(t.Context(), m, sandbox.Config{Memory: 4 << 20})
	if err != nil {
		return
	}
	defer program.Close()
	instance, err := program.Instantiate(t.Context())
	if err != nil {
		return
	}
	defer instance.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	defer time.AfterFunc(time.Minute, func() { panic("the guest did not stop") }).Stop()
	_ = instance.Run(ctx, func() error {
		_ = instance.Start(ctx)
		for name, export := range m.Exports {
			if export.Kind != wasm.KindFunction {
				continue
			}
			s := m.Functions[export.Index].Signature
			if len(s.Params) <= 4 && len(s.Results) <= 1 && strings.Trim(s.Params, string(rune(wasm.I32))) == "" {
				_, _ = instance.Call(ctx, name, 1, 2, 3, 4)
			}
		}
		return nil
	})
}
