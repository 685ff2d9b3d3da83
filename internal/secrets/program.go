package secrets

import (
	"regexp/syntax"
	"unicode/utf8"
)

// program is a compiled pattern, with tables that spare ASCII text the search
// through rune ranges.
type program struct {
	*syntax.Prog
	consumes []asciiSet // by instruction
	first    [256]bool  // the bytes that a match can start with
}

func compile(tree *syntax.Regexp) *program {
	compiled, err := syntax.Compile(tree.Simplify())
	if err != nil {
		panic(err) // only parsing can fail
	}
	p := &program{Prog: compiled, consumes: make([]asciiSet, len(compiled.Inst))}
	for pc := range p.Inst {
		p.consumes[pc] = consumedBy(&p.Inst[pc])
	}
	p.walk(false, func(pc uint32) {
		for c := range p.consumes[pc].all {
			p.first[c] = true
		}
	})
	for c := utf8.RuneSelf; c < len(p.first); c++ {
		p.first[c] = true
	}
	return p
}

func consumedBy(inst *syntax.Inst) (set asciiSet) {
	if len(inst.Rune) == 1 {
		set, _ = literalSet(inst.Rune[0], syntax.Flags(inst.Arg)&syntax.FoldCase != 0)
		return set
	}
	set, _ = classSet(inst.Rune)
	return set
}

// phase is how far a match has come.
type phase uint8

const (
	consumed phase = 1 << iota
	atEnd
	phases // how many combinations there are
)

// walk visits the instructions that some text can reach, with or without
// consuming any of it. Of the assertions it heeds only the text's two ends.
func (p *program) walk(consuming bool, visit func(pc uint32)) {
	seen := make([][phases]bool, len(p.Inst))
	var follow func(pc uint32, now phase)
	follow = func(pc uint32, now phase) {
		if seen[pc][now] {
			return
		}
		seen[pc][now] = true
		visit(pc)
		switch inst := &p.Inst[pc]; inst.Op {
		case syntax.InstMatch, syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			follow(inst.Out, now)
			follow(inst.Arg, now)
		case syntax.InstCapture, syntax.InstNop:
			follow(inst.Out, now)
		case syntax.InstEmptyWidth:
			if assertion := syntax.EmptyOp(inst.Arg); assertion == syntax.EmptyEndText {
				follow(inst.Out, now|atEnd)
			} else if assertion != syntax.EmptyBeginText || now&consumed == 0 {
				follow(inst.Out, now)
			}
		default:
			if consuming && len(inst.Rune) > 0 && now&atEnd == 0 {
				follow(inst.Out, consumed)
			}
		}
	}
	follow(uint32(p.Start), 0)
}

// canMatch tells whether a match can be reached at all, or without consuming.
func (p *program) canMatch(consuming bool) (can bool) {
	p.walk(consuming, func(pc uint32) { can = can || p.Inst[pc].Op == syntax.InstMatch })
	return can
}
