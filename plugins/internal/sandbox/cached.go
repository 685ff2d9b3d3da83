package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/mcphost/mcphost/plugins/internal/cache"
	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

const (
	maxCacheBytes = 512 << 20
	meteredName   = "metered.wasm"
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
		if n := fromCache(ctx, store, key); n != nil {
			return n, nil
		}
	}
	metered, err := validateAndMeter(ctx, m)
	if err != nil {
		return nil, err
	}
	var n *native
	if store != nil {
		cacheErr = store.Add(key, func(dir string) (err error) {
			if err = os.WriteFile(filepath.Join(dir, meteredName), metered, 0o600); err == nil {
				n, err = compile(ctx, metered, dir)
			}
			return err
		})
	}
	if n == nil {
		if n, err = compile(ctx, metered, ""); err != nil {
			return nil, fmt.Errorf("compiling: %w", err)
		}
	}
	if cacheErr != nil {
		c.CacheFailed(cacheErr)
	}
	return n, nil
}

// fromCache returns nil for an entry that is missing, damaged, or evicted
// while it is being read.
func fromCache(ctx context.Context, store *cache.Cache, key string) *native {
	dir, ok := store.Find(key)
	if !ok {
		return nil
	}
	metered, err := os.ReadFile(filepath.Join(dir, meteredName))
	if err != nil {
		return nil
	}
	n, _ := compile(ctx, metered, dir)
	return n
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
