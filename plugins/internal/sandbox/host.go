package sandbox

import (
	"context"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// A HostFunction is something that a guest may import.
type HostFunction struct {
	Signature wasm.Signature
	// Call must return soon after ctx is done, and keep no part of memory.
	// An error ends the guest's call.
	Call func(ctx context.Context, memory Memory, args []uint64) (result uint32, err error)
}

// Imports holds host functions by module and then by name.
type Imports map[string]map[string]HostFunction

// Memory is a guest's linear memory. It is valid until the guest runs again.
type Memory []byte

// Slice returns the bytes at a guest's address, unless some lie outside.
func (m Memory) Slice(address uint32, size uint64) ([]byte, bool) {
	end := uint64(address) + size
	if end > uint64(len(m)) {
		return nil, false
	}
	return m[address:end:end], true
}

// InChunks hands data to work piece by piece, until ctx is done.
func InChunks(ctx context.Context, data []byte, work func([]byte)) error {
	const chunk = 1 << 20
	for len(data) > 0 && ctx.Err() == nil {
		n := min(len(data), chunk)
		work(data[:n])
		data = data[n:]
	}
	return ctx.Err()
}

// hostError carries a host function's error through the engine.
type hostError struct{ error }

// link offers the runtime just the functions that the module imports: each
// one has to be compiled.
func link(ctx context.Context, runtime wazero.Runtime, wanted []wasm.Import, offered Imports) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, in := range wanted {
		f, ok := offered[in.Module][in.Name]
		if !ok {
			continue // instantiation reports it
		}
		if builders[in.Module] == nil {
			builders[in.Module] = runtime.NewHostModuleBuilder(in.Module)
		}
		builders[in.Module].NewFunctionBuilder().
			WithGoModuleFunction(api.GoModuleFunc(f.call), []byte(f.Signature.Params), []byte(f.Signature.Results)).
			Export(in.Name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f HostFunction) call(ctx context.Context, module api.Module, stack []uint64) {
	// Time spent in the host burns no fuel, so each call checks for itself.
	var result uint32
	err := ctx.Err()
	if err == nil {
		result, err = f.Call(ctx, memoryOf(module), stack)
	}
	if err != nil {
		panic(hostError{err}) // the engine's only way to unwind a guest
	}
	if f.Signature.Results != "" {
		stack[0] = uint64(result)
	}
}

func memoryOf(module api.Module) Memory {
	memory := module.Memory()
	all, _ := memory.Read(0, memory.Size())
	return all
}
