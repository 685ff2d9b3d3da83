package wasm

import (
	"encoding/binary"
	"slices"
)

const (
	header       = "\x00asm\x01\x00\x00\x00"
	signatureTag = 0x60
	noResult     = 0x40
)

// A SectionID names a section.
type SectionID byte

// The sections.
const (
	CustomSection SectionID = iota
	TypeSection
	ImportSection
	FunctionSection
	TableSection
	MemorySection
	GlobalSection
	ExportSection
	StartSection
	ElementSection
	CodeSection
	DataSection
	DataCountSection
	tagSection
)

var sectionOrder = [...]SectionID{
	TypeSection, ImportSection, FunctionSection, TableSection, MemorySection, GlobalSection,
	ExportSection, StartSection, ElementSection, DataCountSection, CodeSection, DataSection, CustomSection,
}

// Sections holds the contents of each section, or nil.
type Sections [tagSection][]byte

// Add appends encoded items to a section that is a vector.
func (s *Sections) Add(id SectionID, items ...[]byte) { s[id] = Vector(s[id]).With(items...) }

// Encode returns the binary module.
func (s *Sections) Encode() []byte {
	module := []byte(header)
	for _, id := range sectionOrder {
		if s[id] != nil {
			module = AppendSized(append(module, byte(id)), s[id])
		}
	}
	return module
}

// A Vector is a count and then that many items. Nil counts as empty.
type Vector []byte

// With returns a copy of v that has more items.
func (v Vector) With(items ...[]byte) Vector {
	count, width := binary.Uvarint(v)
	head := [][]byte{binary.AppendUvarint(nil, count+uint64(len(items))), v[width:]}
	return slices.Concat(append(head, items...)...)
}

// AppendNumber appends an index, a count or a size.
func AppendNumber(to []byte, n uint32) []byte { return binary.AppendUvarint(to, uint64(n)) }

// AppendSized appends data after its length.
func AppendSized[T ~string | ~[]byte](to []byte, data T) []byte {
	return append(AppendNumber(to, uint32(len(data))), data...)
}

// Encode returns an item of the type section.
func (s Signature) Encode() []byte {
	return AppendSized(AppendSized([]byte{signatureTag}, s.Params), s.Results)
}

// Encode returns an item of the export section.
func (e Export) Encode(name string) []byte {
	return AppendNumber(append(AppendSized(nil, name), byte(e.Kind)), e.Index)
}

// Encode returns an item of the code section.
func (f Function) Encode() []byte {
	return AppendSized(nil, append(f.Declarations.With(), f.Code...))
}

// Code is a sequence of instructions. Its methods append to it.
type Code []byte

// Op appends an instruction. Block, Loop and If get no result.
func (c Code) Op(op Op, immediates ...uint32) Code {
	if op > 0xff {
		c = AppendNumber(append(c, byte(op>>8)), uint32(op&0xff))
	} else {
		c = append(c, byte(op))
	}
	if Block <= op && op <= If {
		c = append(c, noResult)
	}
	for _, immediate := range immediates {
		c = AppendNumber(c, immediate)
	}
	return c
}

// I32 appends a constant.
func (c Code) I32(n int32) Code { return c.Op(I32Const).signed(int64(n)) }

// I64 appends a constant.
func (c Code) I64(n int64) Code { return c.Op(I64Const).signed(n) }

// Then appends other code.
func (c Code) Then(more Code) Code { return append(c, more...) }

func (c Code) signed(n int64) Code {
	for ; n < -64 || n > 63; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}
