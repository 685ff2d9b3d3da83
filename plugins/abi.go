package plugins

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
	"github.com/mcphost/mcphost/plugins/internal/wasi"
	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// The names of ABI 1.
const (
	hostModule       = "mcphost_v1"
	memoryExport     = "memory"
	initializeExport = "_initialize"
	allocExport      = "mcphost_v1_alloc"
	configureExport  = "mcphost_v1_configure"
	filterExport     = "mcphost_v1_filter"
	manifestName     = "mcphost_v1_manifest" // of a custom section, or of an export
	factsImport      = "facts"
)

func exports(m *wasm.Module, name string) bool {
	_, ok := m.Exports[name]
	return ok
}

func hasImport(m *wasm.Module, name string) bool {
	return slices.ContainsFunc(m.Imports, func(in wasm.Import) bool { return in.Module == hostModule && in.Name == name })
}

func checkImports(m *wasm.Module, offered sandbox.Imports) error {
	for _, in := range m.Imports {
		name := in.Module + "." + in.Name
		f, ok := offered[in.Module][in.Name]
		switch {
		case ok && f.Signature == in.Signature:
		case ok:
			return fmt.Errorf("it imports %s as %v; declare it as %v", name, in.Signature, f.Signature)
		case in.Module == "gojs":
			return fmt.Errorf("it imports %q, so it was built for a browser; build it with GOOS=wasip1", name)
		case in.Module != hostModule && strings.HasPrefix(in.Module, "mcphost_v"):
			return fmt.Errorf("it imports %q, and this mcphost has only %s; upgrade mcphost, or build the plugin for ABI 1", name, hostModule)
		case in.Module == hostModule:
			return fmt.Errorf("it imports %q, and this mcphost has only %s there; check the name, or upgrade mcphost", name, strings.Join(slices.Sorted(maps.Keys(offered[hostModule])), ", "))
		default:
			return fmt.Errorf("it imports %q, but a plugin may import only the functions of %s and %s; remove what needs it, or link that in", name, hostModule, wasi.Module)
		}
	}
	return nil
}

func checkExports(m *wasm.Module) error {
	if exports(m, "_start") && !exports(m, initializeExport) {
		return errors.New("it is a command, with _start but no _initialize; build it as a library: -buildmode=c-shared in Go, -mexec-model=reactor in C, a cdylib in Rust")
	}
	const i32 = wasm.I32
	for _, want := range []struct {
		name      string
		signature wasm.Signature
		required  bool
	}{
		{filterExport, wasm.Takes(i32, i32, i32, i32).Returns(i32), true},
		{allocExport, wasm.Takes(i32).Returns(i32), true},
		{configureExport, wasm.Takes(i32, i32).Returns(i32), false},
		{initializeExport, wasm.Takes(), false},
		{manifestName, wasm.Takes(), false},
	} {
		export, ok := m.Exports[want.name]
		own := int64(export.Index) - int64(len(m.Imports))
		switch {
		case !ok && !want.required:
		case !ok:
			return fmt.Errorf("it does not export %s; export it as %v, or start from `mcphost plugin new`", want.name, want.signature)
		case export.Kind != wasm.KindFunction || own < 0 || own >= int64(len(m.Functions)):
			return fmt.Errorf("its export %s is not a function of its own; define it as %v", want.name, want.signature)
		case m.Functions[own].Signature != want.signature:
			return fmt.Errorf("it exports %s as %v; declare it as %v", want.name, m.Functions[own].Signature, want.signature)
		}
	}
	if m.Exports[memoryExport].Kind != wasm.KindMemory {
		return fmt.Errorf("it does not export its memory; export it as %q", memoryExport)
	}
	return nil
}
