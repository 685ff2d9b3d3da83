package main

import (
	"math/bits"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

func (s settings) maskText(text string) string { return s.mask(text, false) }

// mask replaces each finding in text with a marker. If text holds JSON, that
// stays valid: escapes are read as what they mean and never split, and a number
// becomes a string. inJSON says that text starts inside an object or an array.
func (s settings) mask(text string, inJSON bool) string {
	if !worthSearching(text) {
		return text
	}
	plain, origins := simplify(text)
	var masked strings.Builder
	copied, searched := 0, 0
	nesting := nesting{text: text}
	for f := range findings(plain) {
		value := canonical(f.kind, plain[f.start:f.end])
		if !s.masks(f.kind, value) {
			continue
		}
		inJSON = inJSON || strings.ContainsAny(plain[searched:f.start], "{[")
		searched = f.start
		masked.WriteString(text[copied:origins.of(f.start)])
		s.found[f.kind]++
		marker := guest.Marker(string(f.kind), value)
		if inJSON && f.kind == card && couldBeJSONNumber(plain, f) {
			quote := nesting.quoteAt(origins.of(f.start))
			marker = quote + marker + quote
		}
		masked.WriteString(marker)
		copied = origins.of(f.end)
	}
	if copied == 0 {
		return text
	}
	masked.WriteString(text[copied:])
	return masked.String()
}

// A nesting follows how many strings are open in JSON that may have JSON in its strings.
type nesting struct {
	text        string
	read, depth int
}

// quoteAt returns how a quote is spelt at an offset, which must not go back.
func (n *nesting) quoteAt(offset int) string {
	const maxDepth = 5
	for ; n.read < offset; n.read++ {
		if n.text[n.read] != '"' {
			continue
		}
		// The quotes of each level have 0, 1, 3 or 7 backslashes.
		level := bits.TrailingZeros(uint(backslashesBefore(n.text, n.read) + 1))
		if level < n.depth {
			n.depth = level
		} else {
			n.depth = min(level+1, maxDepth)
		}
	}
	return strings.Repeat(`\`, 1<<n.depth-1) + `"`
}

func backslashesBefore(text string, i int) int { return i - len(strings.TrimRight(text[:i], `\`)) }

// closingQuote returns the offset of the quote that ends the string at start.
func closingQuote(raw string, start int) int {
	for i := start + 1; ; i++ {
		skip := strings.IndexByte(raw[i:], '"')
		if skip < 0 {
			return len(raw)
		}
		if i += skip; backslashesBefore(raw, i)%2 == 0 {
			return i
		}
	}
}

// worthSearching rules out most keys and short values at a glance.
func worthSearching(text string) bool {
	digits := 0
	for _, c := range []byte(text) {
		if isDigit(c) {
			digits++
		}
		if digits == minDigits || c == '@' || c == '\\' {
			return true
		}
	}
	return false
}

func couldBeJSONNumber(text string, f finding) bool {
	const space = " \t\r\n"
	before, after := strings.TrimRight(text[:f.start], space), strings.TrimLeft(text[f.end:], space)
	return digitsAt(text, f.start) == f.end-f.start &&
		strings.IndexByte(":,[", at(before, len(before)-1)) >= 0 && strings.IndexByte(",]}", at(after, 0)) >= 0
}

// maskKeysAndNumbers masks what Rewrite does not visit: the stretches of a
// message between its string values.
func (s settings) maskKeysAndNumbers(raw string) string {
	var masked strings.Builder
	copied, stretch := 0, 0
	finish := func(end int) {
		if text := s.mask(raw[stretch:end], true); text != raw[stretch:end] {
			masked.WriteString(raw[copied:stretch])
			masked.WriteString(text)
			copied = end
		}
	}
	for i := 0; i < len(raw); i++ {
		if raw[i] != '"' {
			continue
		}
		start := i
		i = closingQuote(raw, start)
		end := min(i+1, len(raw))
		if at(strings.TrimLeft(raw[end:], " \t\r\n"), 0) != ':' {
			finish(start)
			stretch = end
		}
	}
	if finish(len(raw)); copied == 0 {
		return raw
	}
	masked.WriteString(raw[copied:])
	return masked.String()
}
