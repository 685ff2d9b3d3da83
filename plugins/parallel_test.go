package plugins_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
	"github.com/mcphost/mcphost/plugins/internal/wasmtest"
)

var logs = i32(0, 1).Op(wasm.Call, wasmtest.Log)

// A gate is a log that holds each plugin that writes to it, until it is opened.
type gate struct {
	held atomic.Int32
	open chan struct{}
}

func (g *gate) Write(p []byte) (int, error) {
	g.held.Add(1)
	<-g.open
	return len(p), nil
}

func loadGated(t *testing.T, g guest, manifest string, o plugins.Options) (*plugins.Plugin, *gate) {
	t.Helper()
	log := &gate{open: make(chan struct{})}
	g.Data = "x"
	o.Path, o.Log = write(t, withManifest(g, manifest)), log
	return open(t, o), log
}

func TestOnlyAParallelPluginGetsSpares(t *testing.T) {
	for manifest, want := range map[string]int32{`{"name": "a"}`: 1, `{"name": "a", "parallel": false}`: 1, `{"name": "a", "parallel": true}`: 4} {
		synctest.Test(t, func(t *testing.T) {
			p, log := loadGated(t, guest{Filter: onBang(logs)}, manifest, plugins.Options{})
			var calls sync.WaitGroup
			for range 9 {
				calls.Go(func() {
					if _, err := p.Filter(t.Context(), call, []byte("!")); err != nil {
						t.Error(err)
					}
				})
			}
			if synctest.Wait(); log.held.Load() != want {
				t.Errorf("%s: %d calls ran at once, want %d", manifest, log.held.Load(), want)
			}
			close(log.open)
			calls.Wait()
		})
	}
}

func TestASpareIsKeptOnlyWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, log := loadGated(t, guest{Filter: onBang(logs)}, `{"name": "a", "parallel": true}`, plugins.Options{})
		var slow sync.WaitGroup
		slow.Go(func() { _, _ = p.Filter(t.Context(), call, []byte("!")) })
		synctest.Wait()
		counts := []int{callsSeen(t, p), callsSeen(t, p)}
		time.Sleep(time.Minute)
		counts = append(counts, callsSeen(t, p))
		p.Reset() // which must not wait for the slow call
		close(log.open)
		slow.Wait()
		if counts = append(counts, callsSeen(t, p)); fmt.Sprint(counts) != "[1 2 1 1]" {
			t.Errorf("counted %v, want [1 2 1 1]", counts)
		}
	})
}

func TestOnlyACallThatUsesTheStateWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		usesState := i32(0, 1, 0, 1).Op(wasm.Call, wasmtest.StateSet).Then(logs)
		p, log := loadGated(t, guest{Filter: onBang(usesState)}, `{"name": "a", "parallel": true}`, plugins.Options{Timeout: time.Second})
		var first, second error
		var calls sync.WaitGroup
		for _, err := range []*error{&first, &second} {
			calls.Go(func() { _, *err = p.Filter(t.Context(), call, []byte("!")) })
			synctest.Wait()
		}
		callsSeen(t, p)
		time.Sleep(time.Minute)
		if log.held.Load() != 1 {
			t.Errorf("%d calls have the state at once", log.held.Load())
		}
		close(log.open)
		calls.Wait()
		if !errors.Is(first, context.DeadlineExceeded) || second != nil {
			t.Errorf("the slow call got %v, and the one that only waited %v", first, second)
		}
	})
}

func TestDraftsAreCommittedTogetherOrNotAtAll(t *testing.T) {
	p := load(t, counting(), plugins.Options{})
	count := func(s *plugins.State, want int) {
		t.Helper()
		if verdict, err := p.FilterWith(t.Context(), plugins.Services{State: s}, call, []byte("{}")); err != nil || len(verdict.Output) != want {
			t.Errorf("counted %d with error %v, want %d", len(verdict.Output), err, want)
		}
	}
	var a, b plugins.State
	count(&a, 1)
	draftA, draftB := a.Draft(), b.Draft()
	count(draftA, 2)
	count(draftA, 3)
	count(draftB, 1)
	count(&b, 1)
	if plugins.CommitDrafts(t.Context(), draftA, draftB) {
		t.Error("a draft was committed over a later write")
	}
	count(a.Draft(), 2)
	count(&b, 2)

	_, err := p.FilterWith(t.Context(), plugins.Services{State: draftA}, call, []byte("!"))
	mentions(t, err, "crashed")
	for range 2 {
		if !plugins.CommitDrafts(t.Context(), draftA, b.Draft()) {
			t.Error("a draft was refused, though nothing came between")
		}
	}
	count(&a, 4)
}
