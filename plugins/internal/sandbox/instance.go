package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcphost/mcphost/plugins/internal/meter"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// ErrMemory reports that a guest went past its limit on memory.
var ErrMemory = errors.New("out of memory")

// A Trap is a guest's crash.
type Trap struct {
	Reason string
	Stack  string // one function a line, innermost first
}

func (t *Trap) Error() string {
	return fmt.Sprintf("it crashed (%s); see its log, and fix it or tell its author", t.Reason)
}

// An Instance is a program with its own memory. It is for one goroutine at a
// time, and after any error it is good only for Close.
type Instance struct {
	module      api.Module
	release     func()
	limit       int64
	stop, stack api.MutableGlobal
	functions   map[string]api.Function // each has a native stack, worth reusing
	args        [4]uint64
}

// Instantiate runs none of the guest's code; see [Instance.Start].
func (p *Program) Instantiate(ctx context.Context) (*Instance, error) {
	room, most := int64(math.MaxInt64), int64(maxPages*wasm.PageSize)
	if p.limit > 0 {
		room, most = p.limit-p.initialBytes, min(most, p.limit)
	}
	ctx, release := withReservedMemory(ctx, int64(p.initialPages)*wasm.PageSize, most)
	module, err := p.runtime.InstantiateModule(ctx, p.code, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		release()
		return nil, fmt.Errorf("it cannot be instantiated (%q); build it again", err.Error())
	}
	global := func(name string) api.MutableGlobal { return module.ExportedGlobal(name).(api.MutableGlobal) }
	global(meter.Room).Set(uint64(room))
	return &Instance{
		module: module, release: release, limit: p.limit,
		stop: global(meter.Stop), stack: global(meter.Stack), functions: map[string]api.Function{},
	}, nil
}

// Run lets work call the guest, and stops the guest once ctx is done. It then
// returns the context's cause, even if work got to its end.
func (i *Instance) Run(ctx context.Context, work func() error) error {
	disarm := context.AfterFunc(ctx, func() { i.stop.Set(1) })
	err := work()
	if disarm(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Start calls the module's start function, if it has one. Use it within Run.
func (i *Instance) Start(ctx context.Context) (err error) {
	if i.function(meter.Start) != nil {
		_, err = i.Call(ctx, meter.Start)
	}
	return err
}

// Call calls an export that takes up to four i32 and returns at most one. Use
// it within Run, with the same context.
func (i *Instance) Call(ctx context.Context, name string, args ...uint32) (uint32, error) {
	for n, arg := range args {
		i.args[n] = uint64(arg)
	}
	i.stack.Set(meter.StackBytes)
	if err := i.function(name).CallWithStack(ctx, i.args[:]); err != nil {
		return 0, i.explain(err)
	}
	return uint32(i.args[0]), nil
}

func (i *Instance) function(name string) api.Function {
	f, ok := i.functions[name]
	if !ok {
		f = i.module.ExportedFunction(name)
		i.functions[name] = f
	}
	return f
}

func (i *Instance) explain(err error) error {
	if host, ok := errors.AsType[hostError](err); ok {
		return host.error
	}
	reason, stack, _ := strings.Cut(strings.TrimPrefix(err.Error(), "wasm error: "), "\nwasm stack trace:\n")
	switch uint32(i.module.ExportedGlobal(meter.Fault).Get()) {
	case meter.OutOfRoom:
		return fmt.Errorf("%w: it needs more than %s; raise plugin_memory", ErrMemory, size(i.limit))
	case meter.TableTooLarge:
		return fmt.Errorf("%w: it grew a table past %d elements; fix it or tell its author", ErrMemory, wasm.MaxTableElements)
	case meter.OutOfStack:
		reason = "stack overflow"
	}
	return &Trap{reason, stack}
}

// Memory returns the linear memory.
func (i *Instance) Memory() Memory { return memoryOf(i.module) }

// Close frees the memory at once.
func (i *Instance) Close() {
	_ = i.module.Close(context.Background()) // it could fail only to close files, and has none
	i.release()
}

func size(bytes int64) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", bytes>>10)
	default:
		return fmt.Sprintf("%d bytes", bytes)
	}
}
