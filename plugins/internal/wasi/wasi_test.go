package wasi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

func TestSignaturesMatchTheEngines(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	wasi_snapshot_preview1.MustInstantiate(t.Context(), runtime)
	ours, theirs := Functions(nil, nil), runtime.Module(Module).ExportedFunctionDefinitions()
	for name, f := range theirs {
		if want := (wasm.Signature{Params: string(f.ParamTypes()), Results: string(f.ResultTypes())}); ours[name].Signature != want {
			t.Errorf("%s is %v, want %v", name, ours[name].Signature, want)
		}
	}
	if len(ours) != len(theirs) {
		t.Errorf("there are %d functions, want %d", len(ours), len(theirs))
	}
}

func TestWildArgumentsGetAnErrorNumber(t *testing.T) {
	values := []uint64{0, 1, 255, 1 << 29, math.MaxUint64}
	memory := make([]byte, 256)
	for name, f := range Functions(io.Discard, io.Discard) {
		for n := range 5 * 5 * 5 * 5 {
			clear(memory)
			args := []uint64{values[n%5], values[n/5%5], values[n/25%5], values[n/125], 0, 0, 0, 0, 0}
			errno, err := f.Call(t.Context(), memory, args)
			if (err != nil) != (name == "proc_exit") || errno > notSeekable {
				t.Fatalf("%s%v gave %d and %v", name, args, errno, err)
			}
		}
	}
}

func TestPollWaitsForTheSoonest(t *testing.T) {
	const monotonic, absolute = 1, 1
	onClock := func(tag byte, wait time.Duration, flags byte) []byte {
		encoded := [subscriptionSize]byte{0: tag, 16: monotonic, 40: flags}
		binary.LittleEndian.PutUint64(encoded[24:], uint64(wait))
		return encoded[:]
	}
	onInput := (&[subscriptionSize]byte{0: 'i', 8: 1})[:]
	for _, c := range []struct {
		in   []byte
		wait time.Duration
		tags string
	}{
		{slices.Concat(onClock('a', time.Hour, 0), onClock('b', time.Minute, 0), onClock('c', time.Minute, 0)), time.Minute, "bc"},
		{onClock('a', time.Hour+time.Minute, absolute), time.Minute, "a"},
		{onClock('a', time.Minute, absolute), 0, "a"},
		{slices.Concat(onClock('a', time.Hour, 0), onInput), 0, "i"},
	} {
		synctest.Test(t, func(t *testing.T) {
			const out, count = 200, 400
			poll, memory := Functions(nil, nil)["poll_oneoff"], slices.Concat(c.in, make([]byte, 500))
			time.Sleep(time.Hour)
			start := time.Now()
			errno, err := poll.Call(t.Context(), memory, []uint64{0, out, uint64(len(c.in) / subscriptionSize), count})
			var tags []byte
			for i := range int(memory[count]) {
				tags = append(tags, memory[out+i*eventSize])
			}
			if waited := time.Since(start).Round(time.Second); errno != success || err != nil || waited != c.wait || string(tags) != c.tags {
				t.Errorf("got %q after %v (%d, %v), want %q after %v", tags, waited, errno, err, c.tags, c.wait)
			}
		})
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestHugeCallsStopEarly(t *testing.T) {
	const size = 8 << 20
	ctx, cancel := context.WithCancel(t.Context())
	functions, memory := Functions(cancelOnWrite(cancel), nil), make([]byte, size)
	binary.LittleEndian.PutUint32(memory[4:], size)
	if _, err := functions["fd_write"].Call(ctx, memory, []uint64{stdout, 0, 1, 8}); !errors.Is(err, context.Canceled) {
		t.Errorf("fd_write gave %v", err)
	}
	clear(memory)
	if _, err := functions["random_get"].Call(ctx, memory, []uint64{0, size}); !errors.Is(err, context.Canceled) || !bytes.Equal(memory, make([]byte, size)) {
		t.Errorf("random_get went on, and gave %v", err)
	}
}
