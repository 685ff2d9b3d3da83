package secrets

import (
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// asciiSet is a set of ASCII characters.
type asciiSet [2]uint64

var allASCII = asciiSet{^uint64(0), ^uint64(0)}

func (s *asciiSet) add(c byte) { s[c>>6&1] |= 1 << (c & 63) }

func (s *asciiSet) has(c byte) bool { return c < utf8.RuneSelf && s[c>>6&1]&(1<<(c&63)) != 0 }

func (s *asciiSet) size() int { return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) }

func (s *asciiSet) all(yield func(byte) bool) {
	for half, rest := range s {
		for ; rest != 0; rest &= rest - 1 {
			if !yield(byte(half<<6 + bits.TrailingZeros64(rest))) {
				return
			}
		}
	}
}

// lookalikes are the only other runes that (?i) equates with ASCII letters.
var lookalikes = [...]struct {
	text   string
	letter byte
}{{"\u212a", 'k'}, {"\u017f", 's'}}

// fold returns the one spelling that stands for r in any case.
func fold(r rune) rune {
	if r >= utf8.RuneSelf {
		if r == '\u0130' || r == '\u0131' { // Turkish i: cased like ASCII's, but not equal to it
			return r
		}
		r = unicode.ToUpper(r)
	}
	return unicode.ToLower(r)
}

func isUpper(r rune) bool  { return 'A' <= r && r <= 'Z' }
func isLower(r rune) bool  { return 'a' <= r && r <= 'z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return isLower(r) || isUpper(r) }

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func isBase64(r rune) bool { return isLetter(r) || isDigit(r) || r == '+' || r == '/' }

func countFunc(text []byte, is func(rune) bool) (n int) {
	for _, c := range text {
		if is(rune(c)) {
			n++
		}
	}
	return n
}
