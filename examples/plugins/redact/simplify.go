package main

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An origin pairs an offset in simplified text with the one it came from.
type origin struct{ plain, original int }

// origins has one entry for the end of each replacement, in order.
type origins []origin

func (o origins) of(offset int) int {
	after, _ := slices.BinarySearchFunc(o, offset+1, func(e origin, target int) int { return e.plain - target })
	if after == 0 {
		return offset
	}
	return o[after-1].original + offset - o[after-1].plain
}

// special holds the first bytes of all that simplify changes.
var special = setOf("\\\xC2\xE2")

// simplify undoes JSON escapes, however deeply nested, and turns no-break spaces
// and hyphens into plain ones.
func simplify(text string) (string, origins) {
	var plain strings.Builder
	var o origins
	copied := 0
	for i := special.next(text, 0); i < len(text); i = special.next(text, i+1) {
		r, size, ok := readSpecial(text[i:])
		if ok {
			if copied == 0 {
				plain.Grow(len(text))
			}
			plain.WriteString(text[copied:i])
			plain.WriteRune(r)
			copied = i + size
			o = append(o, origin{plain.Len(), copied})
		}
		i += size - 1
	}
	if copied == 0 {
		return text, nil
	}
	plain.WriteString(text[copied:])
	return plain.String(), o
}

// readSpecial returns the plain form of the character that starts text, if it
// has one, and how many bytes to move on.
func readSpecial(text string) (r rune, size int, ok bool) {
	slashes := len(text) - len(strings.TrimLeft(text, `\`))
	if slashes == 0 {
		r, size = utf8.DecodeRuneInString(text)
		return breakable(r), size, breakable(r) != r
	}
	rest := text[slashes:]
	if short := strings.IndexByte(`nrtbf"/`, at(rest, 0)); short >= 0 {
		return rune("\n\r\t\b\f\"/"[short]), slashes + 1, true
	}
	if len(rest) >= 5 && rest[0] == 'u' {
		if unit, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
			return breakable(rune(unit)), slashes + 5, true
		}
	}
	return 0, slashes, false
}

func breakable(r rune) rune {
	switch r {
	case '\u00a0', '\u202f':
		return ' '
	case '\u2011':
		return '-'
	}
	return r
}
