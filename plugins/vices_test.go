package plugins_test

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

const (
	memoryLimit = 64 << 20
	large       = 48 << 20
)

// A vice is bad code, which can be put in any function of its guest.
type vice struct {
	guest
	code wasm.Code
	want string
}

func (v vice) inFilter() guest {
	v.Filter = onBang(v.code)
	return v.guest
}

func (v vice) inEachStep() map[string]guest {
	start, initialize, configure, alloc := v.guest, v.guest, v.guest, v.guest
	start.Start, initialize.Initialize = v.code, v.code
	configure.Configure = i32().Then(v.code).I32(0)
	alloc.Alloc, alloc.Configure = i32().Then(v.code).I32(wasmtest.InputAddress), i32(0)
	return map[string]guest{"start": start, "_initialize": initialize, "configure": configure, "alloc": alloc}
}

func words(values ...uint32) string {
	encoded, _ := binary.Append(nil, binary.LittleEndian, values)
	return string(encoded)
}

// endless holds the ways to never return.
func endless() map[string]vice {
	roomy := guest{Pages: large / wasm.PageSize}
	descend := i32().Op(wasm.LocalGet, 0).I32(1).Op(wasm.I32Sub).Op(wasm.Call, wasmtest.Helper)
	return map[string]vice{
		"loop":      {code: forever(nil)},
		"long loop": {code: forever(bytes.Repeat(i32(0).Op(wasm.MemoryGrow, 0).Op(wasm.Drop), 200))},
		"branching recursion": {
			guest: guest{Helper: i32().Op(wasm.LocalGet, 0).Op(wasm.If).Then(descend).Then(descend).Op(wasm.End)},
			code:  i32(100).Op(wasm.Call, wasmtest.Helper),
		},
		"memory.fill": {guest: roomy, code: forever(i32(0, 1, large).Op(wasm.MemoryFill, 0))},
		"memory.copy": {guest: roomy, code: forever(i32(1, 0, large-1).Op(wasm.MemoryCopy, 0, 0))},
		"table.copy":  {guest: guest{Elements: 1 << 20}, code: forever(i32(1, 0, 1<<20-1).Op(wasm.TableCopy, 0, 0))},
		"random_get":  {guest: roomy, code: forever(i32(0, large).Op(wasm.Call, wasmtest.RandomGet).Op(wasm.Drop))},
		"output":      {guest: roomy, code: forever(outputs(large))},
		"log":         {code: forever(i32(0, 100).Op(wasm.Call, wasmtest.Log))},
		"fd_write": {
			guest: guest{Pages: roomy.Pages, Data: strings.Repeat(words(0, large), 1000)},
			code:  forever(i32(1, 0, large/8, large-4).Op(wasm.Call, wasmtest.FdWrite).Op(wasm.Drop)),
		},
		"sleep": {
			guest: guest{Data: words(0, 0, 0, 0, 1, 0, 1<<32-1, 1<<32-1)},
			code:  i32(0, 100, 1, 200).Op(wasm.Call, wasmtest.PollOneoff).Op(wasm.Drop),
		},
		"many subscriptions": {guest: roomy, code: forever(i32(0, 0, large/48, 0).Op(wasm.Call, wasmtest.PollOneoff).Op(wasm.Drop))},
	}
}

// fatal holds the ways to fail before time is up.
func fatal() map[string]vice {
	growTable := func(by int32) wasm.Code {
		return i32().Op(wasm.RefFunc, wasmtest.Helper).I32(by).Op(wasm.TableGrow, 0).Op(wasm.Drop)
	}
	recurse := i32(0).Op(wasm.Call, wasmtest.Helper)
	recurseByTable := i32(0, 0).Op(wasm.CallIndirect, wasmtest.Helper, 0)
	return map[string]vice{
		"recursion":          {guest{Helper: recurse}, recurse, "stack overflow"},
		"indirect recursion": {guest{Helper: recurseByTable}, recurseByTable, "stack overflow"},
		"memory hog":         {code: forever(i32(1).Op(wasm.MemoryGrow, 0).Op(wasm.Drop)), want: "out of memory: it needs more than 64 MiB"},
		"huge memory.grow":   {code: i32(-1).Op(wasm.MemoryGrow, 0).Op(wasm.Drop), want: "out of memory"},
		"table hog":          {code: forever(growTable(10_000)), want: "out of memory: it grew a table"},
		"huge table.grow":    {code: growTable(1 << 26), want: "out of memory"},
		"table then memory":  {code: growTable(1<<20-1).I32(800).Op(wasm.MemoryGrow, 0).Op(wasm.Drop), want: "out of memory"},
		"memory then table":  {code: i32(800).Op(wasm.MemoryGrow, 0).Op(wasm.Drop).Then(growTable(1<<20 - 1)), want: "out of memory"},
		"trap":               {code: i32().Op(wasm.Unreachable), want: "crashed (unreachable)"},
		"exit 0":             {code: i32(0).Op(wasm.Call, wasmtest.ProcExit), want: "exited with status 0"},
		"exit 3":             {code: i32(3).Op(wasm.Call, wasmtest.ProcExit), want: "exited with status 3"},
		"wild load":          {code: i32(-1).Op(wasm.I32Load8U, 0, 0).Op(wasm.Drop), want: "out of bounds"},
		"wild fill":          {code: i32(0, 0, -1).Op(wasm.MemoryFill, 0), want: "out of bounds"},
		"wild output":        {code: i32(-1, 2).Op(wasm.Call, wasmtest.Output), want: "output was given an address outside"},
		"wild log":           {code: i32(2, -1).Op(wasm.Call, wasmtest.Log), want: "log was given an address outside"},
	}
}
