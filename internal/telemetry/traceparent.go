package telemetry

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file reads and writes W3C Trace Context in a request's _meta.

const (
	keyParent = "traceparent"
	keyState  = "tracestate"
)

type (
	traceID [16]byte
	spanID  [8]byte
)

type traceContext struct {
	trace   traceID
	span    spanID
	sampled bool
}

func newSpanID() (id spanID) {
	binary.BigEndian.PutUint64(id[:], max(rand.Uint64(), 1))
	return id
}

func newTraceID() (id traceID) {
	binary.BigEndian.PutUint64(id[:8], max(rand.Uint64(), 1))
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// within reports whether a trace is among that share of all traces.
func (id traceID) within(ratio float64) bool {
	return float64(binary.BigEndian.Uint64(id[8:])>>11) < ratio*(1<<53)
}

// parseTraceparent takes VERSION-TRACE-SPAN-FLAGS. A later version may have more after that.
func parseTraceparent(text string) (c traceContext, ok bool) {
	const size = 55
	if len(text) < size || text[2] != '-' || text[35] != '-' || text[52] != '-' || strings.ContainsAny(text[:size], "ABCDEF") {
		return c, false
	}
	var version, flags [1]byte
	decodes := func(into []byte, start int) bool {
		_, err := hex.Decode(into, []byte(text[start:start+2*len(into)]))
		return err == nil
	}
	ok = decodes(version[:], 0) && decodes(c.trace[:], 3) && decodes(c.span[:], 36) && decodes(flags[:], 53)
	c.sampled = flags[0]&1 == 1
	endsWell := len(text) == size || version[0] > 0 && text[size] == '-'
	return c, ok && endsWell && version[0] != 0xff && c.trace != traceID{} && c.span != spanID{}
}

// quoted returns the traceparent as a JSON string.
func (c traceContext) quoted() []byte {
	text := append(make([]byte, 0, 57), `"00-`...)
	text = append(hex.AppendEncode(text, c.trace[:]), '-')
	text = hex.AppendEncode(text, c.span[:])
	if c.sampled {
		return append(text, `-01"`...)
	}
	return append(text, `-00"`...)
}

// inject returns the edit that makes c the parent of a request, or none if its params have no
// place for that. A tracestate is kept only within the trace that it came with.
func (c traceContext) inject(request *wire.Message, continues bool) []wire.Edit {
	parent := wire.Member{Name: keyParent, JSON: c.quoted()}
	meta := request.Params.Get("_meta")
	switch {
	case meta.IsObject() && !continues && meta.Get(keyState).Exists():
		return []wire.Edit{meta.Replace(meta.With(parent, wire.Member{Name: keyState}))}
	case meta.IsObject():
		return set(meta, parent)
	case meta.Exists():
		return nil
	case request.Params.IsObject():
		return set(request.Params, wire.Member{Name: "_meta", JSON: wire.Object(parent)})
	case !request.Params.Exists():
		return set(request.Root, wire.Member{Name: "params", JSON: wire.Object(wire.Member{Name: "_meta", JSON: wire.Object(parent)})})
	}
	return nil
}

func set(object wire.Value, m wire.Member) []wire.Edit {
	for range object.Members() {
		return []wire.Edit{object.Set(m.Name, m.JSON)}
	}
	return []wire.Edit{object.Replace(wire.Object(m))}
}
