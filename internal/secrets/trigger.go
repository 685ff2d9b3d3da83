package secrets

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	maxShape     = 24
	maxShapes    = 16  // for one rule
	maxReach     = 512 // bytes of a match before its trigger
	narrowSet    = 4   // characters
	minSharpness = 2
	sharpEnough  = 3
)

// triggersOf returns shapes of which every match holds one, at most reach bytes
// after its start; or none, if they would occur all over ordinary text.
func triggersOf(tree *syntax.Regexp) (best []shape, reach int) {
	parts := sequence(tree)
	bestSharpness := minSharpness - 1
	for i, before := 0, 0; i < len(parts) && before <= maxReach && bestSharpness < sharpEnough; i++ {
		growing, complete := grow([]shape{nil}, &syntax.Regexp{Op: syntax.OpConcat, Sub: parts[i:]})
		shapes := slices.Concat(growing, complete)
		sharpness := maxShape
		for _, s := range shapes {
			sharpness = min(sharpness, s.sharpness())
		}
		if sharpness > bestSharpness {
			best, reach, bestSharpness = shapes, before, sharpness
		}
		before += maxBytes(parts[i])
	}
	return best, reach
}

func sequence(re *syntax.Regexp) (parts []*syntax.Regexp) {
	if re.Op != syntax.OpConcat && re.Op != syntax.OpCapture {
		return []*syntax.Regexp{re}
	}
	for _, sub := range re.Sub {
		parts = append(parts, sequence(sub)...)
	}
	return parts
}

// maxBytes bounds the length of a match of re, up to just over maxReach.
func maxBytes(re *syntax.Regexp) (n int) {
	for _, sub := range re.Sub {
		n += maxBytes(sub)
	}
	switch {
	case re.Op == syntax.OpStar, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Max < 0:
		return maxReach + 1
	case re.Op == syntax.OpRepeat:
		n *= re.Max
	case re.Op == syntax.OpLiteral:
		n = len(re.Rune) * utf8.UTFMax
	case re.Op == syntax.OpCharClass, re.Op == syntax.OpAnyChar, re.Op == syntax.OpAnyCharNotNL:
		n = utf8.UTFMax
	}
	return min(n, maxReach+1)
}

// grow extends shapes by what re matches. Those that cover all of it can keep
// growing; the others are complete.
func grow(shapes []shape, re *syntax.Regexp) (growing, complete []shape) {
	then := func(more, ended []shape) { growing, complete = more, append(complete, ended...) }
	growing = shapes
	if len(shapes) == 0 {
		return nil, nil
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			set, ok := literalSet(r, re.Flags&syntax.FoldCase != 0)
			then(extend(growing, set, ok))
		}
	case syntax.OpCharClass:
		set, ok := classSet(re.Rune)
		return extend(shapes, set, ok)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			then(grow(growing, sub))
		}
	case syntax.OpAlternate, syntax.OpQuest:
		if re.Op == syntax.OpAlternate {
			growing = nil
		}
		for _, sub := range re.Sub {
			more, ended := grow(cloneShapes(shapes), sub)
			then(slices.Concat(growing, more), ended)
		}
		if len(growing)+len(complete) > maxShapes {
			return nil, shapes
		}
	case syntax.OpPlus:
		then(grow(shapes, re.Sub[0]))
		then(nil, growing)
	case syntax.OpRepeat:
		for range min(re.Min, maxShape) {
			then(grow(growing, re.Sub[0]))
		}
		if re.Max != re.Min || re.Min > maxShape {
			then(nil, growing)
		}
	case syntax.OpStar, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return nil, shapes
	default: // consumes nothing
	}
	return growing, complete
}

func cloneShapes(shapes []shape) []shape {
	clones := make([]shape, len(shapes))
	for i, s := range shapes {
		clones[i] = slices.Clone(s)
	}
	return clones
}

// extend adds one position in place, if its set is known and there is room.
func extend(shapes []shape, set asciiSet, known bool) (growing, complete []shape) {
	if !known || slices.ContainsFunc(shapes, func(s shape) bool { return len(s) == maxShape }) {
		return nil, shapes
	}
	for i, s := range shapes {
		shapes[i] = append(s, set)
	}
	return shapes, nil
}
