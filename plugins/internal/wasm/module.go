// Package wasm reads and writes the WebAssembly 2.0 binary format.
//
// It checks form and size, not types. That must come before the engine's own
// decoder, which allocates whatever a count in the file claims.
package wasm

import "strings"

// PageSize is the unit of linear memory, in bytes.
const PageSize = 1 << 16

// A ValueType is the type of a parameter, result, local or global.
type ValueType byte

// The value types.
const (
	I32       ValueType = 0x7f
	I64       ValueType = 0x7e
	F32       ValueType = 0x7d
	F64       ValueType = 0x7c
	V128      ValueType = 0x7b
	FuncRef   ValueType = 0x70
	ExternRef ValueType = 0x6f
)

func (t ValueType) known() bool { return V128 <= t && t <= I32 || t == FuncRef || t == ExternRef }

func (t ValueType) String() string {
	return map[ValueType]string{I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", FuncRef: "funcref", ExternRef: "externref"}[t]
}

// A Signature is the type of a function. It is comparable: each byte of its
// strings is a ValueType.
type Signature struct{ Params, Results string }

// Takes returns the signature with these parameters and no results.
func Takes(params ...ValueType) Signature { return Signature{Params: pack(params)} }

// Returns returns s with these results.
func (s Signature) Returns(results ...ValueType) Signature { return Signature{s.Params, pack(results)} }

func pack(types []ValueType) string {
	packed := make([]byte, len(types))
	for i, t := range types {
		packed[i] = byte(t)
	}
	return string(packed)
}

func (s Signature) String() string {
	list := func(types string) string {
		var names []string
		for _, t := range []byte(types) {
			names = append(names, ValueType(t).String())
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(s.Params) + " -> " + list(s.Results)
}

// A Kind says what is imported or exported.
type Kind byte

// The kinds.
const (
	KindFunction Kind = iota
	KindTable
	KindMemory
	KindGlobal
)

// An Import is an imported function. Parse refuses other imports.
type Import struct {
	Module, Name string
	Signature    Signature
}

// An Export is what a module offers under a name.
type Export struct {
	Kind  Kind
	Index uint32
}

// A Table is a table as declared.
type Table struct {
	Type    ValueType
	Minimum uint32
}

// A Function is defined by the module. Its index is its position plus the
// number of imports.
type Function struct {
	Signature Signature
	Locals    uint32 // parameters included
	// Declarations lists the locals, as encoded.
	Declarations Vector
	Code         Code
}

// A Module is a parsed binary. It shares that binary's bytes.
type Module struct {
	Sections  Sections
	Types     []Signature
	Imports   []Import
	Functions []Function
	Tables    []Table
	Memories  []uint32 // the initial pages of each
	Globals   uint32
	Exports   map[string]Export
	Start     *uint32
	Custom    map[string][]byte // those that Parse was asked for
}
