// Package wasmtest builds tiny plugins for tests, so that none is committed
// as a binary.
package wasmtest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// The functions of every Guest: its imports, and then its own.
const (
	Output uint32 = iota
	Log
	FdWrite
	PollOneoff
	RandomGet
	ProcExit
	Facts
	Marker
	StateGet
	StateSet
	Arguments
	Helper // (i32) -> (), and the first element of the table
	Alloc
	Filter
	Initialize
	Configure
	Start
)

// Counter is a Guest's only global: a mutable i32.
const Counter = 0

// InputAddress is where the default Alloc puts input.
const InputAddress = 8192

// A Guest describes a plugin. The zero value passes every message.
type Guest struct {
	// Bodies, without their final end. Configure, Initialize and Start exist
	// only if they are given.
	Alloc, Filter, Configure, Initialize, Start, Helper wasm.Code

	Pages, Elements uint32 // the initial sizes of memory and table; 1 by default
	Data            string // at address 0
	// Exports adds exports or replaces them; nil removes one.
	Exports map[string]*wasm.Export
}

const i32 = wasm.I32

var imports = []wasm.Import{
	{Module: "mcphost_v1", Name: "output", Signature: wasm.Takes(i32, i32)},
	{Module: "mcphost_v1", Name: "log", Signature: wasm.Takes(i32, i32)},
	{Module: "wasi_snapshot_preview1", Name: "fd_write", Signature: wasm.Takes(i32, i32, i32, i32).Returns(i32)},
	{Module: "wasi_snapshot_preview1", Name: "poll_oneoff", Signature: wasm.Takes(i32, i32, i32, i32).Returns(i32)},
	{Module: "wasi_snapshot_preview1", Name: "random_get", Signature: wasm.Takes(i32, i32).Returns(i32)},
	{Module: "wasi_snapshot_preview1", Name: "proc_exit", Signature: wasm.Takes(i32)},
	{Module: "mcphost_v1", Name: "facts", Signature: wasm.Takes(i32, i32)},
	{Module: "mcphost_v1", Name: "marker", Signature: wasm.Takes(i32, i32, i32, i32, i32, i32).Returns(i32)},
	{Module: "mcphost_v1", Name: "state_get", Signature: wasm.Takes(i32, i32, i32, i32).Returns(i32)},
	{Module: "mcphost_v1", Name: "state_set", Signature: wasm.Takes(i32, i32, i32, i32)},
	{Module: "mcphost_v1", Name: "arguments", Signature: wasm.Takes(i32, i32).Returns(i32)},
}

// Encode returns the binary module.
func (g Guest) Encode() []byte { return g.Sections().Encode() }

// Sections returns the module in a form that a test can still damage. The
// index of each function is also that of its type.
func (g Guest) Sections() *wasm.Sections {
	s := new(wasm.Sections)
	for _, in := range imports {
		AddImport(s, in)
	}
	exports := map[string]*wasm.Export{"memory": {Kind: wasm.KindMemory}}
	define := func(index uint32, name string, signature wasm.Signature, code, otherwise wasm.Code) {
		if name != "" && (code != nil || index <= Filter) {
			exports[name] = &wasm.Export{Index: index}
		}
		if code == nil {
			code = otherwise
		}
		s.Add(wasm.TypeSection, signature.Encode())
		s.Add(wasm.FunctionSection, wasm.AppendNumber(nil, index))
		s.Add(wasm.CodeSection, wasm.Function{Code: slices.Clone(code).Op(wasm.End)}.Encode())
	}
	define(Helper, "", wasm.Takes(i32), g.Helper, nil)
	define(Alloc, "mcphost_v1_alloc", wasm.Takes(i32).Returns(i32), g.Alloc, I32(InputAddress))
	define(Filter, "mcphost_v1_filter", wasm.Takes(i32, i32, i32, i32).Returns(i32), g.Filter, I32(0))
	define(Initialize, "_initialize", wasm.Takes(), g.Initialize, nil)
	define(Configure, "mcphost_v1_configure", wasm.Takes(i32, i32).Returns(i32), g.Configure, I32(0))
	define(Start, "", wasm.Takes(), g.Start, nil)
	if g.Start != nil {
		s[wasm.StartSection] = wasm.AppendNumber(nil, Start)
	}

	maps.Copy(exports, g.Exports)
	for _, name := range slices.Sorted(maps.Keys(exports)) {
		if export := exports[name]; export != nil {
			s.Add(wasm.ExportSection, export.Encode(name))
		}
	}
	const noMaximum, mutable, active = 0, 1, 0
	zero := I32(0).Op(wasm.End)
	s.Add(wasm.TableSection, wasm.AppendNumber([]byte{byte(wasm.FuncRef), noMaximum}, cmp.Or(g.Elements, 1)))
	s.Add(wasm.MemorySection, wasm.AppendNumber([]byte{noMaximum}, cmp.Or(g.Pages, 1)))
	s.Add(wasm.GlobalSection, append([]byte{byte(i32), mutable}, zero...))
	s.Add(wasm.ElementSection, slices.Concat([]byte{active}, zero, []byte{1, byte(Helper)}))
	s.Add(wasm.DataSection, wasm.AppendSized(append([]byte{active}, zero...), g.Data))
	return s
}

// AddImport appends an import and its type. On a finished Guest it shifts the
// guest's own functions, so it suits only modules that are to be refused.
func AddImport(s *wasm.Sections, in wasm.Import) {
	var typeIndex byte
	if types := s[wasm.TypeSection]; types != nil {
		typeIndex = types[0]
	}
	s.Add(wasm.TypeSection, in.Signature.Encode())
	s.Add(wasm.ImportSection, append(wasm.AppendSized(wasm.AppendSized(nil, in.Module), in.Name), byte(wasm.KindFunction), typeIndex))
}

// I32 returns code that pushes constants.
func I32(values ...int32) wasm.Code {
	code := wasm.Code{}
	for _, value := range values {
		code = code.I32(value)
	}
	return code
}

// Forever returns code that repeats body without end.
func Forever(body wasm.Code) wasm.Code {
	return wasm.Code{}.Op(wasm.Loop).Then(body).Op(wasm.Br, 0).Op(wasm.End)
}
