// Package sandbox compiles and runs wasm under limits. It knows nothing of
// the plugin ABI.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// maxPages is one short of 4 GiB, since the engine holds the size in 32 bits.
const maxPages = 1<<16 - 1

// A Config is what Compile needs besides the module.
type Config struct {
	Imports  Imports
	Memory   int64  // for linear memory and tables together; 0 for no limit
	CacheDir string // "" for no cache
	Digest   string // of the module's file; its key in the cache
	// These bound compiling; 0 for no limit.
	CompileTimeout time.Duration
	CompileMemory  int64
	// Notice is told why Compile is slow, one text at a time. It may be nil.
	Notice func(string)
}

// A Program is a compiled module.
type Program struct {
	*native
	limit        int64
	initialPages uint32
	initialBytes int64 // tables included
}

// Compile validates, meters and compiles a module, or finds that done in the cache.
func Compile(ctx context.Context, m *wasm.Module, c Config) (*Program, error) {
	p := &Program{limit: c.Memory}
	for _, pages := range m.Memories {
		p.initialPages = pages
		p.initialBytes += int64(pages) * wasm.PageSize
	}
	for _, table := range m.Tables {
		p.initialBytes += int64(table.Minimum) * meter.ElementBytes
	}
	if p.limit > 0 && p.initialBytes > p.limit {
		return nil, fmt.Errorf("%w: it starts with %s and may use %s; raise plugin_memory", ErrMemory, size(p.initialBytes), size(p.limit))
	}
	var err error
	if p.native, err = compileCached(ctx, m, c); err != nil {
		return nil, err
	}
	if err := link(ctx, p.runtime, m.Imports, c.Imports); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Validate checks a module as its author wrote it. Once metered, an index
// that is out of range might name one of the meter's additions.
func Validate(ctx context.Context, m *wasm.Module) error {
	// The engine cannot only validate, but its interpreter does little more.
	checked, err := compileWith(ctx, wazero.NewRuntimeConfigInterpreter(), m.Sections.Encode(), nil)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("it is not valid WebAssembly 2.0 (%q); build it again, without newer features", reason)
	}
	return checked.Close()
}

func validateAndMeter(ctx context.Context, m *wasm.Module) ([]byte, error) {
	// Decoding comes first because its errors name the feature at fault.
	var scratch []wasm.Instruction
	for _, f := range m.Functions {
		var err error
		if scratch, err = wasm.Decode(scratch[:0], f.Code); err != nil {
			return nil, err
		}
	}
	if err := Validate(ctx, m); err != nil {
		return nil, err
	}
	return meter.Rewrite(m)
}

// native is machine code and the runtime that holds it.
type native struct {
	runtime wazero.Runtime
	cache   wazero.CompilationCache // may be nil
	code    wazero.CompiledModule
}

// compile reads or writes machine code under dir, unless that is "".
func compile(ctx context.Context, metered []byte, dir string) (_ *native, err error) {
	var cache wazero.CompilationCache
	if dir != "" {
		if cache, err = wazero.NewCompilationCacheWithDir(dir); err != nil {
			return nil, err
		}
	}
	// A single worker would not notice cancellation.
	ctx = experimental.WithCompilationWorkers(ctx, min(max(runtime.GOMAXPROCS(0), 2), 8))
	return compileWith(ctx, wazero.NewRuntimeConfig(), metered, cache)
}

func compileWith(ctx context.Context, config wazero.RuntimeConfig, binary []byte, cache wazero.CompilationCache) (_ *native, err error) {
	config = config.WithCoreFeatures(api.CoreFeaturesV2).WithMemoryLimitPages(maxPages).WithDebugInfoEnabled(false).WithCompilationCache(cache)
	n := &native{runtime: wazero.NewRuntimeWithConfig(ctx, config), cache: cache}
	defer func() {
		if reason := recover(); reason != nil { // some malformed code makes the validator panic
			err = fmt.Errorf("%v", reason)
		}
		if err != nil {
			err = errors.Join(err, n.Close())
		}
	}()
	if n.code, err = n.runtime.CompileModule(ctx, binary); err != nil {
		return nil, err
	}
	return n, nil
}

// Close frees the code. No instance may be running.
func (n *native) Close() error {
	err := n.runtime.Close(context.Background())
	if n.cache != nil {
		err = errors.Join(err, n.cache.Close(context.Background()))
	}
	return err
}
