package plugins_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

func TestLogGetsWholeLines(t *testing.T) {
	const stdout, stderr = 1, 2
	writes := func(fd, vector int32) wasm.Code {
		return i32(fd, 8*vector, 1, 100).Op(wasm.Call, wasmtest.FdWrite).Op(wasm.Drop)
	}
	g := guest{
		Data:   words(24, 2, 26, 3, 29, 1) + "abc\nde" + "x\ny\n",
		Filter: writes(stdout, 0).Then(writes(stderr, 2)).Then(writes(stdout, 1)).Then(i32(30, 4)).Op(wasm.Call, wasmtest.Log).I32(pass),
	}
	var log recorder
	expect(t, load(t, g, plugins.Options{Log: &log}), "{}", plugins.Pass, "")
	if got, want := log.take(), []string{"abc\n", "x\n", "y\n", "d\n", "e\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLogFloodIsBoundedInEachCall(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		lines int
	}{
		"short lines": {strings.Repeat("x\n", 1000), 256},
		"long lines":  {strings.Repeat(strings.Repeat("x", 1023)+"\n", 100), 64},
		"one line":    {strings.Repeat("x", 100_000), 0},
	} {
		t.Run(name, func(t *testing.T) {
			flood := i32(0, int32(len(c.text)), 0, int32(len(c.text))).Op(wasm.Call, wasmtest.Log).Op(wasm.Call, wasmtest.Log)
			var log recorder
			check := func() {
				t.Helper()
				if got := log.take(); len(got) != c.lines+1 || !strings.Contains(got[c.lines], "dropped") {
					t.Errorf("got %d writes, want %d lines and a notice", len(got), c.lines)
				}
			}
			g := guest{Pages: 3, Data: c.text, Alloc: i32(2 * wasm.PageSize), Initialize: flood, Filter: i32().Then(flood).I32(pass)}
			p := load(t, g, plugins.Options{Log: &log})
			check()
			for range 2 {
				expect(t, p, "{}", plugins.Pass, "")
				check()
			}
		})
	}
}
