package plugins_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// branching has one function whose cost to compile grows faster than its size.
func branching(branches int) guest {
	var code wasm.Code
	for range branches {
		code = code.Op(wasm.LocalGet, 0).Op(wasm.If).Op(wasm.LocalGet, 1).I32(1).Op(wasm.I32Add).Op(wasm.LocalSet, 1).Op(wasm.End)
	}
	return guest{Filter: code.Op(wasm.LocalGet, 1)}
}

func TestCompilingIsBounded(t *testing.T) {
	module := branching(200_000).Encode()
	for _, cache := range []string{t.TempDir(), ""} {
		err := loadError(t, module, plugins.Options{CacheDir: cache, CompileTimeout: 200 * time.Millisecond})
		if mentions(t, err, "more than 200ms", "compile_timeout"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v does not wrap DeadlineExceeded", err)
		}
		err = loadError(t, module, plugins.Options{CacheDir: cache, CompileMemory: 32 << 20})
		if mentions(t, err, "more than 32 MiB", "compile_memory"); !errors.Is(err, plugins.ErrMemory) {
			t.Errorf("%v does not wrap ErrMemory", err)
		}
		if left, _ := filepath.Glob(filepath.Join(cache, "compiled", "*")); len(left) > 0 {
			t.Errorf("the cache holds %q", left)
		}
	}
}

func TestSlowCompilingSaysSoAndCanBeCancelled(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for the notice")
	}
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	var log recorder
	o := plugins.Options{Path: write(t, branching(100_000).Encode()), Log: io.MultiWriter(&log, tripwire(cancel))}
	if _, err := plugins.Load(ctx, o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want Canceled", err)
	}
	if got := log.take(); len(got) != 1 || !strings.HasPrefix(got[0], "compiling") {
		t.Errorf("the log has %q", got)
	}
}

func TestCompilingNeedsNoFolder(t *testing.T) {
	var log recorder
	o := plugins.Options{Path: write(t, denying("works").Encode()), CompileMemory: 1 << 30, Log: &log}
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, o.Path)
	}
	expect(t, open(t, o), "{}", plugins.Deny, "works")
	if got := log.take(); len(got) != 1 || !strings.Contains(got[0], "compile_memory does not apply") {
		t.Errorf("the log has %q", got)
	}
}
