package main

import (
	"iter"
	"math/bits"
)

// minDigits is the fewest that anything but an address has.
const minDigits = 9

type finding struct {
	kind       kind
	start, end int
}

// findings yields the personal data in text, in order and without overlap. It
// takes linear time: an address is read outwards from its @ and no further than
// the next, and everything else has a bounded length.
func findings(text string) iter.Seq[finding] {
	return func(yield func(finding) bool) {
		covered := 0
		for i := 0; i < len(text); i++ {
			if i = notable.next(text, i); i == len(text) {
				return
			}
			var f finding
			switch c := text[i]; {
			case c == '@':
				f = emailAround(text, covered, i)
			case isDigit(c) && i-2 >= covered && isUpper(text[i-2]) && isUpper(text[i-1]) && startsWord(text, i-2):
				f = finding{iban, i - 2, ibanEnd(text, i-2)}
			case c != '+' && isShort(text[i:]), !startsWord(text, i):
			default:
				if f = (finding{card, i, cardEnd(text, i)}); f.end == 0 {
					f = finding{phone, i, phoneEnd(text, i)}
				}
			}
			if f.end == 0 {
				i = lastOfNumber(text, i)
				continue
			}
			if !yield(f) {
				return
			}
			covered, i = f.end, f.end-1
		}
	}
}

// isShort rules out most numbers in prose: a card's or a national phone number has ten
// digits within its first 14 bytes.
func isShort(t string) bool {
	is := decimalDigits
	return len(t) >= 14 && is[t[0]]+is[t[1]]+is[t[2]]+is[t[3]]+is[t[4]]+is[t[5]]+is[t[6]]+
		is[t[7]]+is[t[8]]+is[t[9]]+is[t[10]]+is[t[11]]+is[t[12]]+is[t[13]] < 10
}

// lastOfNumber passes over the rest of a number, a date or a version, where no word starts.
func lastOfNumber(text string, i int) int {
	if !isDigit(text[i]) {
		return i
	}
	for i+1 < len(text) && (isDigit(text[i+1]) || (text[i+1] == '-' || text[i+1] == '.') && isDigit(at(text, i+2))) {
		i++
	}
	return i
}

var decimalDigits = setOf("0123456789")

// notable holds the bytes at which a search can find something.
var notable = setOf("@+(0123456789")

// A byteSet has 1 for each member.
type byteSet [256]byte

func setOf(members string) *byteSet {
	var set byteSet
	for _, c := range []byte(members) {
		set[c] = 1
	}
	return &set
}

// next returns the offset of the first member from i on, or the length of text. It takes
// eight bytes at a time, since each turn of a loop is dear in Go's wasm.
func (s *byteSet) next(text string, i int) int {
	for ; len(text)-i >= 8; i += 8 {
		t := text[i : i+8]
		found := s[t[0]] | s[t[1]]<<1 | s[t[2]]<<2 | s[t[3]]<<3 | s[t[4]]<<4 | s[t[5]]<<5 | s[t[6]]<<6 | s[t[7]]<<7
		if found != 0 {
			return i + bits.TrailingZeros8(found)
		}
	}
	for i < len(text) && s[text[i]] == 0 {
		i++
	}
	return i
}

// at returns 0 outside the text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isWord(c byte) bool  { return isLower(c) || isDigit(c) || isUpper(c) || c == '_' }

// startsWord is false in the middle of an identifier, a decimal or a version.
func startsWord(text string, i int) bool {
	switch c := at(text, i-1); c {
	case '-':
		return !isWord(at(text, i-2))
	case '.':
		return !isDigit(at(text, i-2))
	default:
		return !isWord(c)
	}
}

// endsWord is startsWord for the other end.
func endsWord(text string, i int) bool {
	c := at(text, i)
	return !isWord(c) && (c != '-' && c != '.' || !isDigit(at(text, i+1)))
}

// digitsAt counts the digits from i on, as far as any number of ours could go.
func digitsAt(text string, i int) int {
	n := 0
	for n < 20 && isDigit(at(text, i+n)) {
		n++
	}
	return n
}

// fits reports whether text has this shape at i, where # is any digit and N is
// 2 to 9.
func fits(text string, i int, shape string) bool {
	if len(text)-i < len(shape) {
		return false
	}
	for j := range len(shape) {
		switch c := text[i+j]; shape[j] {
		case '#':
			if !isDigit(c) {
				return false
			}
		case 'N':
			if c < '2' || c > '9' {
				return false
			}
		default:
			if c != shape[j] {
				return false
			}
		}
	}
	return true
}
