package plugins_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

func TestVerdicts(t *testing.T) {
	answers := func(text string, answer int32) guest {
		return guest{Data: text, Filter: outputs(len(text)).I32(answer)}
	}
	for name, c := range map[string]struct {
		guest  guest
		action plugins.Action
		output string
	}{
		"pass":                 {answers("ignored, however long", pass), plugins.Pass, ""},
		"replace":              {answers("8 bytes!", replace), plugins.Replace, "8 bytes!"},
		"deny":                 {answers("longer than MaxOutput", deny), plugins.Deny, "longer than MaxOutput"},
		"ask":                  {answers("why", ask), plugins.Ask, "why"},
		"no reason":            {guest{Filter: i32(deny)}, plugins.Deny, ""},
		"reason not UTF-8":     {answers("a\xffb", deny), plugins.Deny, "a?b"},
		"reason cut at a word": {answers("key "+strings.Repeat("x", 5000), deny), plugins.Deny, "key ..."},
		"last output wins":     {guest{Data: "abc", Filter: outputs(100).Then(outputs(2)).I32(replace)}, plugins.Replace, "ab"},
		"output is copied":     {guest{Data: "abc", Filter: outputs(3).Then(i32(0, 'x', 3)).Op(wasm.MemoryFill, 0).I32(replace)}, plugins.Replace, "abc"},
		"output of alloc":      {guest{Data: "abc", Alloc: outputs(3).I32(100), Filter: i32(deny)}, plugins.Deny, ""},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, load(t, c.guest, plugins.Options{MaxOutput: 8}), "{}", c.action, c.output)
		})
	}
}

func TestBadAnswerFailsAlone(t *testing.T) {
	allocFailsWith := func(address int32) guest {
		const harmless = len(`{"point":"call","from":"","kind":"","method":"","server":"","tool":""}{}`)
		return guest{Filter: onBang(nil), Alloc: i32(int32(harmless)).Op(wasm.LocalGet, 0).Op(wasm.I32Ne).
			Op(wasm.If).I32(address).Op(wasm.Return).Op(wasm.End).I32(wasmtest.InputAddress)}
	}
	for want, g := range map[string]guest{
		"answered 4":                     {Filter: onBang(i32(4).Op(wasm.Return))},
		"answered -1":                    {Filter: onBang(i32(-1).Op(wasm.Return))},
		"gave no message":                {Filter: onBang(i32(replace).Op(wasm.Return))},
		"has 9 bytes, and the most is 8": {Filter: onBang(outputs(9).I32(replace).Op(wasm.Return))},
		"mcphost_v1_alloc has no room":   allocFailsWith(0),
		"alloc returned an address":      allocFailsWith(-1),
		"outside the plugin's memory":    allocFailsWith(wasm.PageSize - 1),
	} {
		t.Run(want, func(t *testing.T) { mentions(t, failsAlone(t, load(t, g, plugins.Options{MaxOutput: 8})), want) })
	}
}

func TestOnlyCallsMayAsk(t *testing.T) {
	p := load(t, guest{Filter: i32(ask)}, plugins.Options{})
	for _, point := range []string{"result", "message"} {
		_, err := p.Filter(t.Context(), plugins.Meta{Point: point}, []byte("{}"))
		mentions(t, err, "answered ask", point)
	}
}

func TestGuestSeesMetaThenMessage(t *testing.T) {
	echoAll := i32().Op(wasm.LocalGet, 0).Op(wasm.LocalGet, 2).Op(wasm.LocalGet, 0).Op(wasm.I32Sub).
		Op(wasm.LocalGet, 3).Op(wasm.I32Add).Op(wasm.Call, wasmtest.Output).I32(replace)
	p := load(t, guest{Filter: echoAll}, plugins.Options{})
	meta := plugins.Meta{Point: "call", From: "client", Kind: "request", Method: "tools/call", Server: "fs", Tool: "a\"\n\xff"}
	got, err := p.Filter(t.Context(), meta, []byte("[1]"))
	if _, err := p.Filter(t.Context(), call, []byte("must not overwrite the first verdict")); err != nil {
		t.Fatal(err)
	}
	want := `{"point":"call","from":"client","kind":"request","method":"tools/call","server":"fs","tool":"a\"\n` + "\ufffd" + `"}[1]`
	if err != nil || string(got.Output) != want {
		t.Errorf("got %s and %v, want %s", got.Output, err, want)
	}
}

func TestCallersTakeTurnsOnOneInstance(t *testing.T) {
	p := load(t, guest{Filter: onBang(nil)}, plugins.Options{})
	seen := make([]int, 100)
	var callers sync.WaitGroup
	for i := range seen {
		callers.Go(func() { seen[i] = callsSeen(t, p) })
	}
	callers.Wait()
	if slices.Sort(seen); len(slices.Compact(seen)) != 100 {
		t.Errorf("some calls saw the same count: %v", seen)
	}
	if p.Reset(); callsSeen(t, p) != 1 {
		t.Error("Reset kept the instance")
	}
}

func TestWaitingCallerCanLeaveAndCloseStopsTheGuest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := load(t, endless()["sleep"].inFilter(), plugins.Options{})
		asleep := make(chan error)
		go func() {
			_, err := p.Filter(t.Context(), call, []byte("!"))
			asleep <- err
		}()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := p.Filter(ctx, call, []byte("{}")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the waiting caller got %v", err)
		}
		if err := p.Close(); err != nil {
			t.Error(err)
		}
		mentions(t, <-asleep, "closed")
		p.Reset()
		_, err := p.Filter(t.Context(), call, []byte("{}"))
		mentions(t, err, "closed")
	})
}

func TestFailedRestartFailsAlone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	onLog := func() {}
	g := guest{Filter: onBang(nil), Initialize: i32(0, 1).Op(wasm.Call, wasmtest.Log).Then(i32(0, 1)).Op(wasm.Call, wasmtest.Log)}
	p := load(t, g, plugins.Options{Log: tripwire(func() { onLog() })})
	p.Reset()
	onLog = cancel
	_, err := p.Filter(ctx, call, []byte("{}"))
	mentions(t, err, "while starting", "canceled")
	if n := callsSeen(t, p); n != 1 {
		t.Errorf("the next call was number %d of its instance", n)
	}
}

func TestOnlyBloatedIdleInstanceIsDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := load(t, guest{Filter: onBang(i32(large/wasm.PageSize).Op(wasm.MemoryGrow, 0).Op(wasm.Drop))}, plugins.Options{})
		after := func(idle time.Duration, want int) {
			t.Helper()
			if time.Sleep(idle); callsSeen(t, p) != want {
				t.Errorf("the call after %v was not number %d of its instance", idle, want)
			}
		}
		after(0, 1)
		after(time.Hour, 2)
		expect(t, p, "!", plugins.Replace, `{"p`)
		after(20*time.Second, 4)
		after(20*time.Second, 5)
		after(time.Minute, 1)
	})
}

func TestMemoryLimitIsExact(t *testing.T) {
	grows := guest{Filter: onBang(i32(1).Op(wasm.MemoryGrow, 0).Op(wasm.Drop))}
	const oneElement = 16
	expect(t, load(t, grows, plugins.Options{Memory: 2*wasm.PageSize + oneElement}), "!", plugins.Replace, "{")
	if err := failsAlone(t, load(t, grows, plugins.Options{Memory: 2*wasm.PageSize + oneElement - 1})); !errors.Is(err, plugins.ErrMemory) {
		t.Errorf("got %v, want ErrMemory", err)
	}
}
