package wasm

import (
	"errors"
	"fmt"
)

var errCutShort = errors.New("it ends too early, so it is damaged; build or download it again")

// A reader keeps its first error and yields zeros from then on, so callers
// check once, at the end.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) damaged(format string, args ...any) {
	r.fail(fmt.Errorf("%s, so it is damaged; build or download it again", fmt.Sprintf(format, args...)))
}

func (r *reader) unsupported(feature string) {
	r.fail(fmt.Errorf("it uses %s, which is beyond WebAssembly 2.0; build it without that feature", feature))
}

func (r *reader) atMost(n, limit uint64, what string) {
	if n > limit {
		r.fail(fmt.Errorf("it has %d %s, and a plugin may have %d; make it smaller", n, what, limit))
	}
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errCutShort)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if len(r.rest) == 0 {
		r.fail(errCutShort)
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

// number reads a LEB128 number of at most width bytes, as if unsigned.
func (r *reader) number(width int) (value uint64, signBit bool) {
	for i := range width {
		b := r.byte()
		value |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return value, b&0x40 != 0
		}
	}
	r.damaged("a number is too long")
	return 0, false
}

func (r *reader) u32() uint32 {
	value, _ := r.number(5)
	if value>>32 != 0 {
		r.damaged("a number is too large")
		return 0
	}
	return uint32(value)
}

// sized reads bytes that follow their length.
func (r *reader) sized() []byte { return r.take(r.u32()) }

// each reads a vector. It fails unless all the promised items are there.
func (r *reader) each(item func()) {
	for n := r.u32(); n > 0 && r.err == nil; n-- {
		item()
	}
}

// within hands data to read, which must use it up.
func (r *reader) within(data []byte, read func(*reader)) {
	inner := reader{rest: data}
	read(&inner)
	if len(inner.rest) > 0 {
		inner.damaged("a section is longer than its contents")
	}
	if inner.err != nil {
		r.fail(inner.err)
	}
}

func (r *reader) valueType() ValueType {
	t := ValueType(r.byte())
	if !t.known() {
		r.unsupported(fmt.Sprintf("the type %#x (garbage collection, typed references or exceptions)", byte(t)))
	}
	return t
}
