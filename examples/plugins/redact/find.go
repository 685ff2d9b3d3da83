package main

import "iter"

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
			var f finding
			switch c := text[i]; {
			case c > 'Z' || c < '(':
				continue
			case c == '@':
				f = emailAround(text, covered, i)
			case !isDigit(c) && !isUpper(c) && c != '+' && c != '(' || !startsWord(text, i):
				continue
			case isUpper(c):
				f = finding{iban, i, ibanEnd(text, i)}
			case isDigit(c) && !isDigit(at(text, i+2)) && !isDigit(at(text, i+3)):
				continue // most numbers in prose are this short
			default:
				if f = (finding{card, i, cardEnd(text, i)}); f.end == 0 {
					f = finding{phone, i, phoneEnd(text, i)}
				}
			}
			if f.end == 0 {
				continue
			}
			if !yield(f) {
				return
			}
			covered, i = f.end, f.end-1
		}
	}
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
