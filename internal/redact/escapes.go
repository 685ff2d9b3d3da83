package redact

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mcphost/mcphost/internal/wire"
)

// interior returns what stands between a string's quotes.
func interior(s wire.Value) []byte { return s.Raw()[1 : len(s.Raw())-1] }

var simpleEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapeAt decodes the JSON escape that text starts with, and returns its length.
// A backslash that starts none stands for itself, so any text can be decoded.
func escapeAt(text []byte) (rune, int) {
	if len(text) > 1 && simpleEscapes[text[1]] != 0 {
		return rune(simpleEscapes[text[1]]), 2
	}
	r, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	low, _ := codeUnit(text[6:])
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		return pair, 12
	}
	return utf8.RuneError, 6
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

// unescape decodes the escapes in raw. Without any, it returns raw itself.
func unescape(raw []byte) []byte {
	i := bytes.IndexByte(raw, '\\')
	if i < 0 {
		return raw
	}
	text := make([]byte, 0, len(raw))
	for ; i >= 0; i = bytes.IndexByte(raw, '\\') {
		text, raw = append(text, raw[:i]...), raw[i:]
		for len(raw) > 0 && raw[0] == '\\' {
			r, n := escapeAt(raw)
			text, raw = utf8.AppendRune(text, r), raw[n:]
		}
	}
	return append(text, raw...)
}

// A ruler converts offsets between raw text and its decoding. It only moves on.
type ruler struct {
	text         []byte
	raw, decoded int
}

// skipPlain moves over at most n bytes, and reports whether an escape stopped it.
func (r *ruler) skipPlain(n int) bool {
	i := bytes.IndexByte(r.text[r.raw:r.raw+n], '\\')
	if i >= 0 {
		n = i
	}
	r.raw, r.decoded = r.raw+n, r.decoded+n
	return i >= 0
}

func (r *ruler) skipEscape() {
	c, n := escapeAt(r.text[r.raw:])
	r.raw, r.decoded = r.raw+n, r.decoded+utf8.RuneLen(c)
}

func (r *ruler) toRaw(offset int) int {
	for r.decoded < offset && r.skipPlain(offset-r.decoded) {
		r.skipEscape()
	}
	return r.raw
}

// toDecoded moves an offset inside an escape to its start, or with roundUp to its end.
func (r *ruler) toDecoded(offset int, roundUp bool) int {
	for r.raw < offset && r.skipPlain(offset-r.raw) {
		if _, n := escapeAt(r.text[r.raw:]); r.raw+n > offset && !roundUp {
			break
		}
		r.skipEscape()
	}
	return r.decoded
}

// encoded moves sorted spans from the decoding of raw to raw, which starts at base.
func encoded(raw []byte, base int, spans []span) []span {
	r := ruler{text: raw}
	for i, s := range spans {
		spans[i].start, spans[i].end = base+r.toRaw(s.start), base+r.toRaw(s.end)
	}
	return spans
}
