package plugins_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcphost/mcphost/plugins"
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

func failsAlone(t *testing.T, p *plugins.Plugin) error {
	t.Helper()
	callsSeen(t, p)
	verdict, err := p.Filter(t.Context(), call, []byte("!"))
	if err == nil || verdict.Action != plugins.Deny || verdict.Output != nil {
		t.Errorf("got %+v and error %v, want the zero verdict and an error", verdict, err)
	}
	if n := callsSeen(t, p); n != 1 {
		t.Errorf("the next call was number %d of its instance, want a new instance", n)
	}
	return err
}

func TestEndlessGuestTimesOut(t *testing.T) {
	check := func(t *testing.T, err error) {
		t.Helper()
		if mentions(t, err, "plugin_timeout"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want DeadlineExceeded", err)
		}
	}
	for name, v := range endless() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, failsAlone(t, load(t, v.inFilter(), plugins.Options{Timeout: 500 * time.Millisecond, Memory: memoryLimit})))
			for step, g := range v.inEachStep() {
				t.Run(step, func(t *testing.T) {
					check(t, loadError(t, g.Encode(), plugins.Options{Timeout: 20 * time.Millisecond, Memory: memoryLimit}))
				})
			}
		})
	}
}

// A guest that kept its processor would hang this test, and the whole process.
func TestCollectorRunsBesideEndlessGuest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, v := range endless() {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			collectThenCancel := sync.OnceFunc(func() {
				go func() {
					runtime.GC()
					cancel()
				}()
			})
			v.code = i32(0, 1).Op(wasm.Call, wasmtest.Log).Then(v.code)
			p := load(t, v.inFilter(), plugins.Options{Log: tripwire(collectThenCancel)})
			if _, err := p.Filter(ctx, call, []byte("!")); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want Canceled", err)
			}
			callsSeen(t, p)
		})
	}
}

func TestFatalGuestFailsAlone(t *testing.T) {
	o := plugins.Options{Memory: memoryLimit}
	for name, v := range fatal() {
		check := func(t *testing.T, err error) {
			t.Helper()
			if mentions(t, err, v.want); errors.Is(err, plugins.ErrMemory) != strings.HasPrefix(v.want, "out of memory") {
				t.Errorf("errors.Is(%v, ErrMemory) is wrong", err)
			}
		}
		t.Run(name, func(t *testing.T) {
			check(t, failsAlone(t, load(t, v.inFilter(), o)))
			for step, g := range v.inEachStep() {
				t.Run(step, func(t *testing.T) { check(t, loadError(t, g.Encode(), o)) })
			}
		})
	}
}

func TestGuestCannotFillTheHostsHeap(t *testing.T) {
	// Five million passes would leave the engine with 250 MB of references.
	makeReferences := i32().Op(wasm.Loop).Op(wasm.RefFunc, wasmtest.Helper).Op(wasm.Drop).
		Op(wasm.GlobalGet, wasmtest.Counter).I32(1).Op(wasm.I32Add).Op(wasm.GlobalSet, wasmtest.Counter).
		Op(wasm.GlobalGet, wasmtest.Counter).I32(5_000_000).Op(wasm.I32LtS).Op(wasm.BrIf, 0).Op(wasm.End).Op(wasm.Unreachable)
	for name, v := range map[string]vice{"native stack": fatal()["recursion"], "ref.func": {code: makeReferences}} {
		p := load(t, v.inFilter(), plugins.Options{})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mentions(t, failsAlone(t, p), "crashed")
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
			t.Errorf("%s: the host allocated %d MiB", name, allocated>>20)
		}
	}
}
