// Package plugins loads WebAssembly filters and calls them in a sandbox.
package plugins

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// ErrMemory reports that a plugin ran out of [Options.Memory].
var ErrMemory = errors.New("out of memory")

// Options say which module to load and under which limits.
type Options struct {
	Path      string
	Settings  json.RawMessage
	Timeout   time.Duration
	Memory    int64
	MaxOutput int
	CacheDir  string
	Log       io.Writer
}

// A Plugin is a loaded filter.
type Plugin struct {
	mu      sync.Mutex
	o       Options
	digest  string
	points  []string
	runtime wazero.Runtime
	code    wazero.CompiledModule
	module  api.Module
	output  []byte
}

// Load checks, compiles, instantiates and configures a module.
func Load(ctx context.Context, o Options) (*Plugin, error) {
	binary, err := os.ReadFile(o.Path)
	if err != nil {
		return nil, err
	}
	if o.Settings == nil {
		o.Settings = []byte("{}")
	}
	if o.Log == nil {
		o.Log = io.Discard
	}
	p := &Plugin{o: o, digest: fmt.Sprintf("%x", sha256.Sum256(binary)), points: []string{"call", "result", "message"}}
	p.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCloseOnContextDone(true))
	wasi_snapshot_preview1.MustInstantiate(ctx, p.runtime)
	_, err = p.runtime.NewHostModuleBuilder("mcphost_v1").
		NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, at, n uint32) {
		b, _ := m.Memory().Read(at, n)
		p.output = bytes.Clone(b)
	}).Export("output").
		NewFunctionBuilder().WithFunc(func(_ context.Context, m api.Module, at, n uint32) {
		b, _ := m.Memory().Read(at, n)
		fmt.Fprintf(o.Log, "%s\n", b)
	}).Export("log").Instantiate(ctx)
	if err == nil {
		p.code, err = p.runtime.CompileModule(ctx, binary)
	}
	if err == nil {
		err = p.start(ctx)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	return p, nil
}

func (p *Plugin) start(ctx context.Context) (err error) {
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize").WithSysWalltime().WithSysNanotime().WithStdout(p.o.Log).WithStderr(p.o.Log)
	if p.module, err = p.runtime.InstantiateModule(ctx, p.code, config); err != nil {
		return err
	}
	if p.module.ExportedFunction("mcphost_v1_configure") == nil {
		return nil
	}
	status, err := p.call(ctx, "mcphost_v1_configure", p.o.Settings)
	if err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("it refuses its settings: %s", p.output)
	}
	var wish struct{ On []string }
	if json.Unmarshal(p.output, &wish) == nil && wish.On != nil {
		p.points = wish.On
	}
	return nil
}

func (p *Plugin) call(ctx context.Context, name string, inputs ...[]byte) (uint64, error) {
	p.output = nil
	all := bytes.Join(inputs, nil)
	alloc, function := p.module.ExportedFunction("mcphost_v1_alloc"), p.module.ExportedFunction(name)
	if alloc == nil || function == nil {
		return 0, fmt.Errorf("it must export mcphost_v1_alloc and %s", name)
	}
	results, err := alloc.Call(ctx, uint64(len(all)))
	if err != nil {
		return 0, err
	}
	at := results[0]
	if at == 0 || !p.module.Memory().Write(uint32(at), all) {
		return 0, errors.New("mcphost_v1_alloc failed")
	}
	var args []uint64
	for _, input := range inputs {
		args = append(args, at, uint64(len(input)))
		at += uint64(len(input))
	}
	if results, err = function.Call(ctx, args...); err != nil {
		return 0, err
	}
	return results[0], nil
}

// Points returns the points that the plugin wants to see.
func (p *Plugin) Points() []string { return p.points }

// SHA256 returns the hexadecimal digest of the file as loaded.
func (p *Plugin) SHA256() string { return p.digest }

// Filter asks the plugin about one message.
func (p *Plugin) Filter(ctx context.Context, meta Meta, message []byte) (Verdict, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.module == nil {
		if err := p.start(ctx); err != nil {
			p.module = nil
			return Verdict{}, err
		}
	}
	if p.o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.o.Timeout)
		defer cancel()
	}
	encoded, _ := json.Marshal(map[string]string{"point": meta.Point, "from": meta.From, "kind": meta.Kind, "method": meta.Method, "server": meta.Server, "tool": meta.Tool})
	status, err := p.call(ctx, "mcphost_v1_filter", encoded, message)
	if err == nil && status > 3 {
		err = fmt.Errorf("unknown verdict %d", status)
	}
	if err != nil {
		p.module.Close(ctx)
		p.module = nil
		return Verdict{}, err
	}
	return Verdict{[]Action{Pass, Replace, Deny, Ask}[status], p.output}, nil
}

// Reset discards the instance.
func (p *Plugin) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.module != nil {
		p.module.Close(context.Background())
		p.module = nil
	}
}

// Close frees the plugin.
func (p *Plugin) Close() error { return p.runtime.Close(context.Background()) }
