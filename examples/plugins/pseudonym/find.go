package main

import (
	"iter"
	"strings"
	"unicode"
)

// signs yields the offset of each @.
func signs(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at++ {
			skip := strings.IndexByte(text[at:], '@')
			if at += skip; skip < 0 || !yield(at) {
				return
			}
		}
	}
}

// addresses yields the start and the end of all that looks like an address. It takes too much
// rather than too little: a pseudonym for "icon@2x.png" is undone like any other, but a
// model must not uncover an address by having it echoed with other characters beside it.
func addresses(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		covered, searched := 0, 0
		for at := range signs(text) {
			if at < searched {
				continue
			}
			start := covered + len(strings.TrimRightFunc(text[covered:at], inLocalPart))
			start += escapeAt(text, start, at)
			start = at - len(strings.TrimLeft(text[start:at], ".'"))
			searched = len(text) - len(strings.TrimLeftFunc(text[at:], inDomain))
			end := at + len(strings.TrimRight(text[at:searched], "._-@"))
			if !isAddress(text[start:end]) {
				continue
			}
			if !yield(start, end) {
				return
			}
			covered = end
		}
	}
}

// isAddress wants something before an @, and a dot and a letter after it, which "pkg@1.2.3" lacks.
func isAddress(word string) bool {
	_, host, _ := strings.Cut(strings.TrimLeft(word, "@"), "@")
	previous := '@'
	for _, r := range host {
		if previous == '.' && unicode.IsLetter(r) {
			return true
		}
		previous = r
	}
	return false
}

var inLocalPart, inDomain = isOneOf("._%+-'"), isOneOf("._-@")

// isOneOf also accepts letters and digits, except in East Asian scripts, which put no
// space around an address.
func isOneOf(punctuation string) func(rune) bool {
	var accepts [0x2000]bool
	for r := range rune(len(accepts)) {
		accepts[r] = unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(punctuation, r)
	}
	return func(r rune) bool { return int(r) < len(accepts) && accepts[r] }
}

// escapeAt returns how many bytes from start on belong to an escape before an address. A
// text may itself be JSON, as in "to:\nada@example.com" or "\u003cada@example.com".
func escapeAt(text string, start, at int) int {
	switch {
	case start == 0 || text[start-1] != '\\':
		return 0
	case at-start > len("u003c") && strings.HasPrefix(text[start:], "u00"):
		return len("u003c")
	case at-start > 1 && strings.IndexByte("nrt", text[start]) >= 0:
		return 1
	}
	return 0
}
