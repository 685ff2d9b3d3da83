package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mcphost/mcphost/plugins/internal/cache"
	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

const (
	maxCacheBytes = 512 << 20
	meteredName   = "metered.wasm"
	// patience is how long compiling may take before the user is told of it.
	patience = 2 * time.Second
)

// compileCached lets no trouble with the cache fail a load. An entry holds the
// metered module, and the engine's machine code for it.
func compileCached(ctx context.Context, m *wasm.Module, c Config) (*native, error) {
	var store *cache.Cache
	var cacheErr error
	if c.CacheDir != "" {
		store, cacheErr = cache.Open(c.CacheDir, maxCacheBytes)
	}
	key := cacheKey(c.Digest)
	if store != nil {
		if dir, ok := store.Find(key); ok {
			// An entry may be evicted while it is being read.
			if n, err := loadFolder(ctx, dir); err == nil {
				return n, nil
			}
		}
	}

	if c.CompileTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.CompileTimeout, compileTimeoutError(c.CompileTimeout))
		defer cancel()
	}
	var noticing sync.Mutex
	if notice := c.Notice; notice != nil {
		c.Notice = func(text string) {
			noticing.Lock()
			defer noticing.Unlock()
			notice(text)
		}
	}
	defer c.noticeIfSlow(store != nil)()
	var n *native
	err := errNotHere
	if store != nil {
		cacheErr = store.Add(key, func(dir string) error {
			n, err = compileInto(ctx, m, c, dir)
			return err
		})
	}
	if errors.Is(err, errNotHere) {
		n, err = compileUncached(ctx, m, c)
	}
	if err != nil {
		return nil, err
	}
	if cacheErr != nil {
		c.notice("compiled code is not cached, so each start is slower: %v; repair or remove %s", cacheErr, c.CacheDir)
	}
	return n, nil
}

// noticeIfSlow explains the wait after a while. No notice comes once stop has returned.
func (c Config) noticeIfSlow(cached bool) (stop func()) {
	said := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(said)
		if cached {
			c.notice("compiling; the result is cached, so later starts are quick")
		} else {
			c.notice("compiling")
		}
	})
	return func() {
		if !timer.Stop() {
			<-said
		}
	}
}

func (c Config) notice(format string, args ...any) {
	if c.Notice != nil {
		c.Notice(fmt.Sprintf(format, args...))
	}
}

// compileUncached compiles in this process, where memory cannot be bounded, only if there
// is no folder or no child to do it with.
func compileUncached(ctx context.Context, m *wasm.Module, c Config) (*native, error) {
	dir, err := os.MkdirTemp("", "mcphost-plugin-")
	if err == nil {
		defer os.RemoveAll(dir)
		var n *native
		if n, err = compileInto(ctx, m, c, dir); !errors.Is(err, errNotHere) {
			return n, err
		}
	}
	if c.CompileMemory > 0 {
		c.notice("compile_memory does not apply, since %v", err)
	}
	return unlessCancelled(ctx, func() (*native, error) {
		metered, err := validateAndMeter(ctx, m)
		if err != nil {
			return nil, err
		}
		return compile(ctx, metered, "")
	})
}

// compileInto fills dir, and loads the code from there.
func compileInto(ctx context.Context, m *wasm.Module, c Config, dir string) (*native, error) {
	if err := runCompiler(ctx, m, c.CompileMemory, dir); err != nil {
		return nil, err
	}
	n, err := loadFolder(ctx, dir)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("%w: %w", errNotHere, err)
	}
	return n, err
}

func loadFolder(ctx context.Context, dir string) (*native, error) {
	metered, err := os.ReadFile(filepath.Join(dir, meteredName))
	if err != nil {
		return nil, err
	}
	return unlessCancelled(ctx, func() (*native, error) { return compile(ctx, metered, dir) })
}

// unlessCancelled leaves work behind once ctx is done. The engine looks at a context
// only between functions.
func unlessCancelled(ctx context.Context, work func() (*native, error)) (*native, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	type outcome struct {
		code *native
		err  error
	}
	done := make(chan outcome)
	go func() {
		code, err := work()
		select {
		case done <- outcome{code, err}:
		case <-ctx.Done():
			if code != nil {
				_ = code.Close() // nobody is left to tell
			}
		}
	}()
	select {
	case o := <-done:
		if o.err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return o.code, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// cacheKey has no limits in it, because they are set on each instance.
func cacheKey(digest string) string {
	var engine string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == "github.com/tetratelabs/wazero" {
				engine = dependency.Version
			}
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, digest, meter.Version, engine, runtime.GOOS, runtime.GOARCH)))
}
