package wasm

// An Op is an opcode, with its prefix, if it has one, in the high byte.
type Op uint16

const (
	miscPrefix   = 0xfc
	vectorPrefix = 0xfd
)

// The opcodes that are needed by name.
const (
	Unreachable   Op = 0x00
	Block         Op = 0x02
	Loop          Op = 0x03
	If            Op = 0x04
	Else          Op = 0x05
	End           Op = 0x0b
	Br            Op = 0x0c
	BrIf          Op = 0x0d
	brTable       Op = 0x0e
	Return        Op = 0x0f
	Call          Op = 0x10
	CallIndirect  Op = 0x11
	Drop          Op = 0x1a
	typedSelect   Op = 0x1c
	LocalGet      Op = 0x20
	LocalSet      Op = 0x21
	LocalTee      Op = 0x22
	GlobalGet     Op = 0x23
	GlobalSet     Op = 0x24
	I32Load8U     Op = 0x2d
	MemorySize    Op = 0x3f
	MemoryGrow    Op = 0x40
	I32Const      Op = 0x41
	I64Const      Op = 0x42
	f32Const      Op = 0x43
	f64Const      Op = 0x44
	I32Eq         Op = 0x46
	I32Ne         Op = 0x47
	I32LtS        Op = 0x48
	I32GtU        Op = 0x4b
	I64GtU        Op = 0x56
	I64LeU        Op = 0x58
	I32Add        Op = 0x6a
	I32Sub        Op = 0x6b
	I32And        Op = 0x71
	I32Or         Op = 0x72
	I32ShrU       Op = 0x76
	I64Add        Op = 0x7c
	I64Sub        Op = 0x7d
	I64Mul        Op = 0x7e
	I64ExtendI32U Op = 0xad
	RefNull       Op = 0xd0
	RefFunc       Op = 0xd2
	MemoryInit    Op = 0xfc08
	MemoryCopy    Op = 0xfc0a
	MemoryFill    Op = 0xfc0b
	TableInit     Op = 0xfc0c
	TableCopy     Op = 0xfc0e
	TableGrow     Op = 0xfc0f
	TableSize     Op = 0xfc10
	TableFill     Op = 0xfc11
	v128Const     Op = 0xfd0c
)

// featureOf names the proposal that an opcode beyond WebAssembly 2.0 is from.
func featureOf(op Op) string {
	switch op {
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		return "exception handling"
	case 0x12, 0x13:
		return "tail calls"
	case 0x14, 0x15, 0xd3, 0xd4, 0xd5, 0xd6, 0xfb:
		return "garbage collection or typed references"
	case 0xfe:
		return "atomics (threads)"
	default:
		return "an unknown instruction"
	}
}
