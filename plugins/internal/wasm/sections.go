package wasm

import "fmt"

// Bounds on what a few bytes of a file can make the engine allocate.
const (
	MaxTableElements = 1 << 20
	maxTables        = 64
	maxDeclared      = 1 << 18 // of types, imports, functions and exports, each
	maxArity         = 1000
	maxLocals        = 50_000
	maxModuleLocals  = 1 << 23
)

func (m *Module) readSection(id SectionID, r *reader) {
	if id == TypeSection || id == ImportSection || id == FunctionSection || id == ExportSection {
		// A count that the section cannot hold is reported as damage.
		if count := (&reader{rest: r.rest}).u32(); uint64(count) <= uint64(len(r.rest)) {
			r.atMost(uint64(count), maxDeclared, "types, imports, functions or exports")
		}
	}
	switch id {
	case TypeSection:
		r.each(func() { m.Types = append(m.Types, r.signature()) })
	case ImportSection:
		r.each(func() { m.readImport(r) })
	case FunctionSection:
		r.each(func() { m.Functions = append(m.Functions, Function{Signature: m.readTypeIndex(r)}) })
	case TableSection:
		r.each(func() {
			table := Table{r.valueType(), r.limits()}
			m.Tables = append(m.Tables, table)
			r.atMost(uint64(table.Minimum), MaxTableElements, "elements in a table")
			r.atMost(uint64(len(m.Tables)), maxTables, "tables")
		})
	case MemorySection:
		r.each(func() { m.Memories = append(m.Memories, r.limits()) })
		if len(m.Memories) > 1 {
			r.unsupported("several memories")
		}
	case GlobalSection:
		r.each(func() {
			r.valueType()
			r.byte()
			r.expression()
			m.Globals++
		})
	case ExportSection:
		r.each(func() {
			name := string(r.sized())
			m.Exports[name] = Export{Kind(r.byte()), r.u32()}
		})
	case StartSection:
		m.Start = new(r.u32())
	case ElementSection:
		r.each(r.elementSegment)
	case CodeSection:
		m.readCode(r)
	case DataSection:
		r.each(r.dataSegment)
	default: // the number of data segments
		r.u32()
	}
}

func (r *reader) signature() Signature {
	if r.byte() != signatureTag {
		r.unsupported("garbage-collected types")
	}
	list := func() string {
		types := r.sized()
		r.atMost(uint64(len(types)), maxArity, "parameters or results in a function")
		r.within(types, func(r *reader) {
			for len(r.rest) > 0 {
				r.valueType()
			}
		})
		return string(types)
	}
	return Signature{list(), list()}
}

func (m *Module) readTypeIndex(r *reader) Signature {
	index := r.u32()
	if uint64(index) >= uint64(len(m.Types)) {
		r.damaged("type %d does not exist", index)
		return Signature{}
	}
	return m.Types[index]
}

func (m *Module) readImport(r *reader) {
	module, name := string(r.sized()), string(r.sized())
	if Kind(r.byte()) != KindFunction {
		r.fail(fmt.Errorf("it imports %q, which is not a function; a plugin defines its own memory, tables and globals, so link without --import-memory, --import-table and -shared", module+"."+name))
	}
	m.Imports = append(m.Imports, Import{module, name, m.readTypeIndex(r)})
}

// limits returns the minimum.
func (r *reader) limits() uint32 {
	flags := r.byte()
	if flags > 1 {
		r.unsupported("shared memory (threads) or 64-bit addresses")
	}
	minimum := r.u32()
	if flags == 1 {
		r.u32()
	}
	return minimum
}

func (r *reader) expression() {
	for r.err == nil {
		switch r.instruction().Op {
		case End:
			return
		case I32Const, I64Const, f32Const, f64Const, v128Const, GlobalGet, RefNull, RefFunc:
		default:
			r.unsupported("extended constant expressions")
		}
	}
}

func (r *reader) elementSegment() {
	const inactive, explicit, expressions = 1, 2, 4
	flags := r.u32()
	if flags&inactive == 0 {
		if flags&explicit != 0 {
			r.u32()
		}
		r.expression()
	}
	typed := flags&(inactive|explicit) != 0
	if flags&expressions != 0 {
		if typed {
			r.valueType()
		}
		r.each(r.expression)
		return
	}
	if typed {
		r.byte()
	}
	r.each(func() { r.u32() })
}

func (r *reader) dataSegment() {
	const passive, explicit = 1, 2
	flags := r.u32()
	if flags == explicit {
		r.u32()
	}
	if flags != passive {
		r.expression()
	}
	r.sized()
}

func (m *Module) readCode(r *reader) {
	if uint64(r.u32()) != uint64(len(m.Functions)) {
		r.damaged("its functions and their bodies differ in number")
	}
	var total uint64
	for i := range m.Functions {
		f := &m.Functions[i]
		body := r.sized()
		r.within(body, func(r *reader) {
			locals := uint64(len(f.Signature.Params))
			r.each(func() {
				locals += uint64(r.u32())
				r.valueType()
				r.atMost(locals, maxLocals, "locals in a function")
			})
			f.Locals, f.Declarations = uint32(locals), body[:len(body)-len(r.rest)]
			f.Code, r.rest = r.rest, nil
			total += locals
		})
	}
	r.atMost(total, maxModuleLocals, "locals")
}
