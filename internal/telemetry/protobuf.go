package telemetry

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// An encoder writes Protocol Buffers. The field numbers in this package are those of
// opentelemetry-proto, which are stable; the tests decode with the collector's own types.
type encoder struct{ buffer []byte }

// The wire types.
const (
	varint  = 0
	fixed64 = 1
	sized   = 2
)

// tag takes a field number below 16, which all of ours are.
func (w *encoder) tag(field, wireType byte) { w.buffer = append(w.buffer, field<<3|wireType) }

func (w *encoder) integer(field byte, n uint64) {
	w.tag(field, varint)
	w.buffer = binary.AppendUvarint(w.buffer, n)
}

func (w *encoder) fixed(field byte, n uint64) {
	w.tag(field, fixed64)
	w.element(n)
}

// element writes one of a packed list.
func (w *encoder) element(n uint64) { w.buffer = binary.LittleEndian.AppendUint64(w.buffer, n) }

func (w *encoder) float(field byte, f float64) { w.fixed(field, math.Float64bits(f)) }

func (w *encoder) time(field byte, t time.Time) { w.fixed(field, uint64(t.UnixNano())) }

func (w *encoder) bytes(field byte, b []byte) {
	w.tag(field, sized)
	w.buffer = append(binary.AppendUvarint(w.buffer, uint64(len(b))), b...)
}

// text repairs invalid UTF-8, for which a collector would reject the whole request.
func (w *encoder) text(field byte, s string) {
	s = strings.ToValidUTF8(s, "\uFFFD")
	w.tag(field, sized)
	w.buffer = append(binary.AppendUvarint(w.buffer, uint64(len(s))), s...)
}

// begin starts a nested message or a packed list, and returns what end needs.
func (w *encoder) begin(field byte) (start int) {
	w.tag(field, sized)
	w.buffer = append(w.buffer, 0)
	return len(w.buffer)
}

func (w *encoder) end(start int) {
	var room [binary.MaxVarintLen64]byte
	size := binary.AppendUvarint(room[:0], uint64(len(w.buffer)-start))
	w.buffer[start-1] = size[0]
	if len(size) > 1 {
		w.buffer = slices.Insert(w.buffer, start, size[1:]...)
	}
}

// attribute writes a KeyValue, unless its text is empty.
func (w *encoder) attribute(field byte, key, text string) {
	if text == "" {
		return
	}
	pair, value := w.beginAttribute(field, key)
	w.text(1, text) // string_value
	w.end(value)
	w.end(pair)
}

func (w *encoder) numberAttribute(field byte, key string, n int) {
	if n == 0 {
		return
	}
	pair, value := w.beginAttribute(field, key)
	w.integer(3, uint64(n)) // int_value
	w.end(value)
	w.end(pair)
}

func (w *encoder) beginAttribute(field byte, key string) (pair, value int) {
	pair = w.begin(field)
	w.text(1, key)
	return pair, w.begin(2)
}

func encodeResource(attributes map[string]string) []byte {
	var w encoder
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		w.attribute(1, key, attributes[key])
	}
	return w.buffer
}

// request returns an export request. Those for traces and for metrics have the same shape around
// their items, which are each in field 2.
func (e *Exporter) request(sizeHint int, items func(*encoder)) []byte {
	w := &encoder{make([]byte, 0, sizeHint)}
	ofResource := w.begin(1)
	w.bytes(1, e.resource)
	ofScope := w.begin(2)
	scope := w.begin(1)
	w.text(1, "mcphost")
	w.text(2, e.version)
	w.end(scope)
	items(w)
	w.end(ofScope)
	w.end(ofResource)
	return w.buffer
}
