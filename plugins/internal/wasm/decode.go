package wasm

import "fmt"

// An Instruction is one step of a function.
type Instruction struct {
	Op    Op
	Index uint32 // the function, local, global or table that it names, if any
	Size  uint32 // in bytes, immediates included
}

// Decode appends the instructions of code to list.
//
// Bytes that two decoders split differently could hide a loop from one of
// them, so it refuses every encoding that the engine reads in its own way,
// even if the specification allows it. No compiler is known to write those.
func Decode(list []Instruction, code Code) ([]Instruction, error) {
	r := reader{rest: code}
	for len(r.rest) > 0 {
		list = append(list, r.instruction())
	}
	return list, r.err
}

func (r *reader) instruction() Instruction {
	before := len(r.rest)
	in := Instruction{Op: r.opcode()}
	switch op := in.Op; {
	case LocalGet <= op && op <= 0x26, // locals, globals, table.get and table.set
		op == Br, op == BrIf, op == Call, op == RefFunc,
		op == 0xfc09, op == 0xfc0d, // data.drop, elem.drop
		TableGrow <= op && op <= TableFill:
		in.Index = r.u32()
	case op == I32Const:
		r.number(5)
	case op == I64Const:
		r.number(10)
	case 0x45 <= op && op <= 0xc4, 0xfc00 <= op && op <= 0xfc07, // arithmetic and conversions
		op <= 0x01, op == Else, op == End, op == Return, op == Drop,
		op == 0x1b, op == 0xd1: // select, ref.is_null
	case 0x28 <= op && op <= 0x3e: // loads and stores
		r.address()
	case Block <= op && op <= If:
		r.blockType()
	case op == brTable:
		r.each(func() { r.u32() })
		r.u32()
	case op == CallIndirect, op == TableInit, op == TableCopy:
		r.u32()
		r.u32()
	case op == typedSelect:
		if r.byte() != 1 {
			r.damaged("a select has several types")
		}
		r.valueType()
	case op == MemorySize, op == MemoryGrow, op == MemoryFill:
		r.memoryIndex()
	case op == MemoryCopy:
		r.memoryIndex()
		r.memoryIndex()
	case op == MemoryInit:
		r.u32()
		r.memoryIndex()
	case op == f32Const:
		r.take(4)
	case op == f64Const:
		r.take(8)
	case op == RefNull:
		r.valueType()
	case op>>8 == vectorPrefix:
		r.vectorImmediates(byte(op))
	default:
		r.unsupported(fmt.Sprintf("%s (opcode %#x)", featureOf(op), uint16(op)))
	}
	in.Size = uint32(before - len(r.rest))
	return in
}

func (r *reader) opcode() Op {
	prefix := r.byte()
	if prefix != miscPrefix && prefix != vectorPrefix {
		return Op(prefix)
	}
	// The engine takes one byte as the opcode of a vector instruction, and
	// the second byte of a longer one, normally 0x01, as a nop.
	code := r.byte()
	if code >= 0x80 && r.byte() != 0x01 {
		r.unsupported("relaxed SIMD or a padded opcode")
	}
	return Op(prefix)<<8 | Op(code)
}

func (r *reader) vectorImmediates(code byte) {
	switch {
	case code <= 0x0b, code == 0x5c, code == 0x5d: // loads and stores
		r.address()
	case code <= 0x0d: // a constant or a shuffle
		r.take(16)
	case 0x15 <= code && code <= 0x22: // one lane
		r.byte()
	case 0x54 <= code && code <= 0x5b: // loads and stores of one lane
		r.address()
		r.byte()
	}
}

func (r *reader) address() {
	const hasMemoryIndex = 1 << 6
	if alignment := r.u32(); alignment >= hasMemoryIndex {
		r.unsupported("several memories")
	}
	r.u32()
}

func (r *reader) memoryIndex() {
	if r.byte() != 0 {
		r.unsupported("several memories")
	}
}

func (r *reader) blockType() {
	if len(r.rest) > 0 && (r.rest[0] == noResult || ValueType(r.rest[0]).known()) {
		r.byte()
	} else if _, negative := r.number(5); negative {
		r.unsupported("a block of a reference type")
	}
}
