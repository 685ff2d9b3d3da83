// Package meter rewrites a module so that it can be stopped and cannot outgrow
// its limits.
//
// Compiled wasm is opaque to Go's scheduler: while it runs, a collection waits,
// and so does the whole process. The engine's own remedy returns to Go on every
// turn of a loop, which is ten times slower, and misses recursion. Here the
// code burns fuel instead, and returns to Go only when the tank is empty.
//
// Everything added goes after the module's own types, functions, globals and
// locals. No index changes, and a valid module cannot name the additions.
package meter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mcphost/mcphost/plugins/internal/wasm"
)

// Version changes with the output of Rewrite, which is cached under it.
const Version = "1"

// The exports through which the host controls a rewritten module.
const (
	reserved = "mcphost:"

	Stop  = reserved + "stop"  // i32: set it, from any goroutine, and the code traps
	Stack = reserved + "stack" // i32: set it to StackBytes before each call
	Room  = reserved + "room"  // i64: the bytes by which memory and tables may still grow
	Fault = reserved + "fault" // i32: after a trap, the limit that caused it, if any
	Start = reserved + "start" // the start function, if any, which no longer runs by itself
)

// The values of Fault.
const (
	OutOfStack = iota + 1
	OutOfRoom
	TableTooLarge
)

const (
	// StackBytes bounds the sum of the estimated sizes of all frames.
	StackBytes = 8 << 20
	// ElementBytes is the price of a table's element: a pointer, and as much
	// again for the copy that growing makes.
	ElementBytes = 16
	// tank is the fuel between two returns to Go, in instructions.
	tank = 1 << 20
)

type rewriter struct {
	module   *wasm.Module
	sections wasm.Sections

	fuel, stack, stop, fault, room uint32 // globals
	addedGlobals                   [][]byte
	references                     map[uint32]uint32 // from a function to the global that refers to it

	refuel, fill, copy, growMemory uint32 // functions
	growTable                      []uint32
	addedFunctions                 []wasm.Function

	instructions []wasm.Instruction // of the function at hand
}

// Rewrite returns the metered form of a module, which must be valid.
func Rewrite(m *wasm.Module) ([]byte, error) {
	if len(m.Memories) == 0 {
		return nil, errors.New("it has no memory; link it with one")
	}
	for name := range m.Exports {
		if strings.HasPrefix(name, reserved) {
			return nil, fmt.Errorf("it exports %q, but names that start with %q are the host's; rename it", name, reserved)
		}
	}
	w := &rewriter{module: m, sections: m.Sections, references: map[uint32]uint32{}}
	w.addControls()
	w.addHelpers()

	var types, functions, bodies [][]byte
	for _, f := range m.Functions {
		metered, err := w.meter(f)
		if err != nil {
			return nil, err
		}
		bodies = append(bodies, metered.Encode())
	}
	for i, f := range w.addedFunctions {
		types = append(types, f.Signature.Encode())
		functions = append(functions, wasm.AppendNumber(nil, uint32(len(m.Types)+i)))
		bodies = append(bodies, f.Encode())
	}
	w.sections.Add(wasm.TypeSection, types...)
	w.sections.Add(wasm.FunctionSection, functions...)
	w.sections.Add(wasm.GlobalSection, w.addedGlobals...)
	w.sections[wasm.CodeSection] = wasm.Vector(nil).With(bodies...)
	return w.sections.Encode(), nil
}

func (w *rewriter) addControls() {
	const mutable = 1
	w.fuel = w.addGlobal(wasm.I32, mutable, wasm.Code{}.I32(tank))
	w.stack = w.addGlobal(wasm.I32, mutable, wasm.Code{}.I32(StackBytes))
	w.stop = w.addGlobal(wasm.I32, mutable, wasm.Code{}.I32(0))
	w.fault = w.addGlobal(wasm.I32, mutable, wasm.Code{}.I32(0))
	w.room = w.addGlobal(wasm.I64, mutable, wasm.Code{}.I64(0))
	w.export(Stack, wasm.KindGlobal, w.stack)
	w.export(Stop, wasm.KindGlobal, w.stop)
	w.export(Fault, wasm.KindGlobal, w.fault)
	w.export(Room, wasm.KindGlobal, w.room)

	// A start function would run before the host could reach Stop.
	if start := w.module.Start; start != nil {
		w.sections[wasm.StartSection] = nil
		w.export(Start, wasm.KindFunction, w.addFunction(wasm.Takes(), wasm.Code{}.Op(wasm.Call, *start)))
	}
}

// reference returns a global that stands in for ref.func, for which the engine
// allocates each time and frees nothing.
func (w *rewriter) reference(function uint32) uint32 {
	const constant = 0
	global, ok := w.references[function]
	if !ok {
		global = w.addGlobal(wasm.FuncRef, constant, wasm.Code{}.Op(wasm.RefFunc, function))
		w.references[function] = global
	}
	return global
}

func (w *rewriter) addGlobal(t wasm.ValueType, mutability byte, value wasm.Code) uint32 {
	w.addedGlobals = append(w.addedGlobals, append([]byte{byte(t), mutability}, value.Op(wasm.End)...))
	return w.module.Globals + uint32(len(w.addedGlobals)-1)
}

func (w *rewriter) addFunction(signature wasm.Signature, code wasm.Code) uint32 {
	w.addedFunctions = append(w.addedFunctions, wasm.Function{Signature: signature, Declarations: withSpareLocals(nil), Code: code.Op(wasm.End)})
	return uint32(len(w.module.Imports) + len(w.module.Functions) + len(w.addedFunctions) - 1)
}

func (w *rewriter) export(name string, kind wasm.Kind, index uint32) {
	w.sections.Add(wasm.ExportSection, wasm.Export{Kind: kind, Index: index}.Encode(name))
}

// withSpareLocals declares two more locals, both i32.
func withSpareLocals(declarations wasm.Vector) wasm.Vector {
	return declarations.With([]byte{2, byte(wasm.I32)})
}
