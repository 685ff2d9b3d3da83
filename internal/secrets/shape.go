package secrets

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shape is a run of text with a set of possible characters at each position.
// A lookalike counts as its ASCII letter.
type shape []asciiSet

// literalSet returns the ASCII spellings of r, and whether that is all of them.
func literalSet(r rune, anyCase bool) (set asciiSet, complete bool) {
	if letter := fold(r); anyCase && isLower(letter) {
		set.add(byte(letter))
		set.add(byte(unicode.ToUpper(letter)))
		return set, true
	}
	return classSet([]rune{r, r})
}

// classSet returns the ASCII members of a class, and whether they stand for all.
func classSet(ranges []rune) (set asciiSet, complete bool) {
	complete = true
	for i := 0; i < len(ranges); i += 2 {
		low, high := ranges[i], ranges[i+1]
		for r := low; r <= min(high, utf8.RuneSelf-1); r++ {
			set.add(byte(r))
		}
		if high >= utf8.RuneSelf && (low != high || fold(low) >= utf8.RuneSelf || !set.has(byte(fold(low)))) {
			complete = false
		}
	}
	return set, complete
}

// keywordShape returns nil for a keyword that the index cannot look for.
func keywordShape(keyword string) (s shape) {
	if len(keyword) < sharpEnough || len(keyword) > maxKeyword {
		return nil
	}
	for _, r := range keyword {
		set, complete := literalSet(r, true)
		if !complete {
			return nil
		}
		s = append(s, set)
	}
	return s
}

// sharpness counts the leading positions that admit only a few characters.
func (s shape) sharpness() int {
	if wide := slices.IndexFunc(s, func(set asciiSet) bool { return set.size() > narrowSet }); wide >= 0 {
		return wide
	}
	return len(s)
}

// spellsOneOf tells whether every text of this shape holds one of the keywords.
func (s shape) spellsOneOf(keywords []string) bool {
	spelling := make([]byte, len(s))
	for i, set := range s {
		for c := range set.all {
			if c = byte(fold(rune(c))); spelling[i] != 0 && spelling[i] != c {
				spelling[i] = 0xff // in no keyword
				break
			}
			spelling[i] = c
		}
	}
	return slices.ContainsFunc(keywords, func(k string) bool { return strings.Contains(string(spelling), k) })
}

func (s shape) begins(text []byte) bool {
	if len(text) < len(s) {
		return false
	}
	for i := range s {
		if !s[i].has(text[i]) {
			return false
		}
	}
	return true
}

// outline is the bits that all texts of a shape share in their first 8 bytes.
// It rejects most other texts in one comparison.
type outline struct{ mask, bits uint64 }

func (s shape) outline() (o outline) {
	for i, set := range s[:min(len(s), 8)] {
		some, every := byte(0), ^byte(0)
		for c := range set.all {
			some, every = some|c, every&c
		}
		o.mask |= uint64(^some|every) << (8 * i)
		o.bits |= uint64(every) << (8 * i)
	}
	return o
}

func (o outline) excludes(text []byte) bool {
	return len(text) >= 8 && binary.LittleEndian.Uint64(text)&o.mask != o.bits
}
