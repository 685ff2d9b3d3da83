package main

import (
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A pattern is a regular expression that can search a whole file. In wasm, package regexp
// takes most of a second for a megabyte, so this builds a DFA from the same program, as far
// as the texts need it. Each byte then costs one look-up.
type pattern struct {
	*regexp.Regexp
	program *syntax.Prog
	states  map[string]*state
	edges   int
}

// Past these, a search is left to package regexp.
const maxStates, maxEdges = 4000, 20_000

// A state is where a search stands between two bytes.
type state struct {
	waiting  []uint32 // the instructions that the characters so far have led to
	previous rune     // the last of those, as far as ^ and \b can tell; -1 for none
	partial  string   // the bytes so far of the next character
	next     [256]*state
}

// No byte leaves these two.
var unknown, matched = newSink(), newSink()

func newSink() *state {
	s := new(state)
	for c := range s.next {
		s.next[c] = s
	}
	return s
}

func (p *pattern) UnmarshalText(text []byte) (err error) {
	if p.Regexp, err = regexp.Compile(string(text)); err != nil {
		return err
	}
	parsed, err := syntax.Parse(string(text), syntax.Perl)
	if err == nil {
		p.program, err = syntax.Compile(parsed.Simplify())
	}
	return err
}

// occursIn is MatchString.
func (p *pattern) occursIn(text string) bool {
	if p.states == nil || p.isFull() {
		p.states, p.edges = map[string]*state{}, 0
	}
	s := p.state(nil, -1, "")
	for rest := text; rest != "" && s != matched; {
		// Each turn of a loop is dear in Go's wasm, so this takes eight bytes in one.
		if len(rest) >= 8 {
			t := rest[:8]
			if to := s.next[t[0]].next[t[1]].next[t[2]].next[t[3]].next[t[4]].next[t[5]].next[t[6]].next[t[7]]; to != unknown {
				s, rest = to, rest[8:]
				continue
			}
		}
		if s.next[rest[0]] == unknown && !p.isFull() {
			s.next[rest[0]] = p.follow(s, rest[:1])
		}
		if s, rest = s.next[rest[0]], rest[1:]; s == unknown {
			return p.MatchString(text)
		}
	}
	if s.partial != "" {
		return p.MatchString(text)
	}
	_, found := p.step(s, -1)
	return found || s == matched
}

func (p *pattern) isFull() bool { return len(p.states) >= maxStates || p.edges >= maxEdges }

// follow returns the state after one more byte, which is unknown if that is not UTF-8.
func (p *pattern) follow(from *state, oneByte string) *state {
	p.edges++
	character := string(append([]byte(from.partial), oneByte...)) // a copy, which does not keep the text alive
	if !utf8.FullRuneInString(character) {
		return p.state(from.waiting, from.previous, character)
	}
	if !utf8.ValidString(character) {
		return unknown
	}
	r, _ := utf8.DecodeRuneInString(character)
	waiting, found := p.step(from, r)
	if found {
		return matched
	}
	return p.state(waiting, r, "")
}

func (p *pattern) state(waiting []uint32, previous rune, partial string) *state {
	switch {
	case syntax.IsWordChar(previous):
		previous = 'a'
	case previous != -1 && previous != '\n':
		previous = ' '
	}
	key := []byte{byte(previous), byte(len(partial))}
	for _, at := range waiting {
		key = binary.LittleEndian.AppendUint32(key, at)
	}
	name := string(key) + partial
	if p.states[name] == nil {
		p.states[name] = &state{waiting: waiting, previous: previous, partial: partial, next: unknown.next}
	}
	return p.states[name]
}

// step returns the instructions that wait after r, which is -1 at the end of the text. It
// reports whether a match ends before r. A new match may start anywhere.
func (p *pattern) step(s *state, r rune) (waiting []uint32, found bool) {
	holds := syntax.EmptyOpContext(s.previous, r)
	seen := make([]bool, len(p.program.Inst))
	for todo := append([]uint32{uint32(p.program.Start)}, s.waiting...); len(todo) > 0; todo = todo[1:] {
		if seen[todo[0]] {
			continue
		}
		seen[todo[0]] = true
		switch in := &p.program.Inst[todo[0]]; in.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, in.Out, in.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, in.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(in.Arg)&^holds == 0 {
				todo = append(todo, in.Out)
			}
		default:
			if in.MatchRune(r) {
				waiting = append(waiting, in.Out)
			}
		}
	}
	slices.Sort(waiting)
	return slices.Compact(waiting), false
}
