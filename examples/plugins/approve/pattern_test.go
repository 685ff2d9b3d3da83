package main

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAPatternAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(most int, parts ...string) string {
		var text strings.Builder
		for range random.IntN(most + 1) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		return text.String()
	}
	for range 3000 {
		var p pattern
		source := draw(6, strings.Fields(`a k é . \s \w [^a] \b \B ^ $ \z (?i) (?m) (?s) * + ? {2} | (a|) (k*|é\b) [^\x00-\x{10FFFF}]`)...)
		if p.UnmarshalText([]byte(source)) != nil {
			continue
		}
		for range 20 {
			text := draw(6, "a", "aaaa", "a a k k ", "A", "k", "\u212a", "é", "É", " ", "\n", "\xff", "\xc3")
			if got := p.occursIn(text); got != p.MatchString(text) {
				t.Fatalf("%s in %q: got %v", source, text, got)
			}
		}
	}
}

func TestAPatternWithTooManyStatesStillMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 3*maxStates)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	var p pattern
	if err := p.UnmarshalText([]byte(`a[ab]{20}c`)); err != nil {
		t.Fatal(err)
	}
	if p.occursIn(string(text)) || !p.occursIn(string(text)+strings.Repeat("a", 21)+"c") || len(p.states) > maxStates {
		t.Errorf("wrong answers, or %d states", len(p.states))
	}
}
