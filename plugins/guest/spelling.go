package guest

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escapes yields each escape in the inside of a JSON string, with its meaning.
func escapes(spelt string) iter.Seq2[span, rune] {
	return func(yield func(span, rune) bool) {
		for i := 0; ; {
			skip := strings.IndexByte(spelt[i:], '\\')
			if i += skip; skip < 0 || i+1 == len(spelt) {
				return
			}
			r, size := readEscape(spelt[i:])
			if !yield(span{i, i + size}, r) {
				return
			}
			i += size
		}
	}
}

var controls = [256]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f'}

func readEscape(text string) (r rune, size int) {
	if c := text[1]; c != 'u' {
		return rune(cmp.Or(controls[c], c)), 2
	}
	r, ok := codeUnit(text)
	if !ok {
		return rune(text[1]), 2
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

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// unescape returns the text that the inside of a JSON string stands for.
func unescape(spelt string) string {
	skip := strings.IndexByte(spelt, '\\')
	if skip < 0 {
		return spelt
	}
	text := make([]byte, 0, len(spelt))
	for ; skip >= 0 && skip+1 < len(spelt); skip = strings.IndexByte(spelt, '\\') {
		if c := spelt[skip+1]; c != 'u' { // calls are dear in wasm, and nearly all escapes are these
			text = append(text, spelt[:skip+1]...)
			text[len(text)-1], spelt = cmp.Or(controls[c], c), spelt[skip+2:]
			continue
		}
		r, size := readEscape(spelt[skip:])
		text, spelt = utf8.AppendRune(append(text, spelt[:skip]...), r), spelt[skip+size:]
	}
	return string(append(text, spelt...))
}

// A spelling holds the escapes that a string's sender chose. Using them again
// keeps the bytes of those parts that an edit left alone.
type spelling struct {
	escapes map[rune]string
	special [256]byte // 1 for each byte that may not stand for itself, to spare most look-ups
}

// alwaysSpecial is spelling.special for a string without escapes.
var alwaysSpecial = func() (special [256]byte) {
	for c := range special {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			special[c] = 1
		}
	}
	return special
}()

func spellingOf(spelt string) *spelling {
	s := &spelling{escapes: map[rune]string{}, special: alwaysSpecial}
	var seen [utf8.RuneSelf]bool
	for escape, r := range escapes(spelt) {
		if r < utf8.RuneSelf {
			if seen[r] {
				continue
			}
			seen[r], s.special[r] = true, 1
		}
		s.escapes[r] = spelt[escape.start:escape.end]
	}
	return s
}

// write writes text as the inside of a JSON string.
func (s *spelling) write(w *strings.Builder, text string) {
	copied := 0
	for i := s.nextSpecial(text, 0); i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if escape := s.escape(r); escape != "" {
			w.WriteString(text[copied:i])
			w.WriteString(escape)
			copied = i + size
		}
		i = s.nextSpecial(text, i+size)
	}
	w.WriteString(text[copied:])
}

// nextSpecial takes eight bytes at a time, since each turn of a loop is dear in wasm.
func (s *spelling) nextSpecial(text string, i int) int {
	is := &s.special
	for ; len(text)-i >= 8; i += 8 {
		t := text[i : i+8]
		found := is[t[0]] | is[t[1]]<<1 | is[t[2]]<<2 | is[t[3]]<<3 | is[t[4]]<<4 | is[t[5]]<<5 | is[t[6]]<<6 | is[t[7]]<<7
		if found != 0 {
			return i + bits.TrailingZeros8(found)
		}
	}
	for i < len(text) && is[text[i]] == 0 {
		i++
	}
	return i
}

// escape returns "" for a character that stands for itself.
func (s *spelling) escape(r rune) string {
	if chosen, ok := s.escapes[r]; ok {
		return chosen
	}
	switch short := strings.IndexRune("\"\\\n\r\t", r); {
	case short >= 0:
		return `\"\\\n\r\t`[2*short:][:2]
	case r < ' ':
		return fmt.Sprintf(`\u%04x`, r)
	case r == utf8.RuneError: // perhaps from an edit that cut a character in two
		return string(utf8.RuneError)
	}
	return ""
}
