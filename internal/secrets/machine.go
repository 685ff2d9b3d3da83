package secrets

import (
	"context"
	"regexp/syntax"
	"unicode/utf8"
)

// machine simulates a program's automaton, with package regexp's choice among
// matches. Unlike that package it can be told where matches may start while
// still seeing the text around, and it can be interrupted.
type machine struct {
	program *program
	text    []byte
	// A thread is its instruction followed by its groups' offsets. The lists
	// hold threads end to end, by falling priority.
	current, next []int
	fresh, best   []int
	visited       []uint64 // by instruction: the last step that reached it
	step          uint64
	work          int // since ctx was last checked
}

const workPerCheck = 1 << 14

// run reports each successive match that starts in one of the windows, which
// are in order. The program must not match the empty string.
func (m *machine) run(ctx context.Context, p *program, text []byte, windows []span, report func(groups []int)) error {
	m.program, m.text = p, text
	defer func() { m.text = nil }()
	if len(m.visited) < len(p.Inst) {
		m.visited = make([]uint64, len(p.Inst))
	}
	m.fresh = m.fresh[:0]
	for range p.NumCap {
		m.fresh = append(m.fresh, -1)
	}
	m.current, m.best = m.current[:0], m.best[:0]
	for at := 0; ; {
		if m.work > workPerCheck {
			m.work = 0
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		if len(m.current) == 0 && len(m.best) > 0 {
			report(m.best)
			at, m.best, m.work = m.best[1], m.best[:0], workPerCheck+1
			continue
		}
		// Past a match, threads only run on; the search resumes at its end.
		if len(m.best) == 0 {
			for len(windows) > 0 && windows[0].end <= at {
				windows = windows[1:]
			}
			if len(m.current) == 0 {
				if len(windows) == 0 {
					return nil
				}
				at = m.skip(at, windows[0])
				m.step++
			}
			if len(windows) > 0 && windows[0].start <= at && at < len(text) && p.first[text[at]] {
				m.fresh[0] = at
				m.current = m.spawn(m.current, uint32(p.Start), at, m.fresh)
			}
		}
		at = m.advance(at)
	}
}

// skip passes over some of the bytes in a window at which no match starts.
func (m *machine) skip(at int, window span) int {
	from := max(at, runeStart(m.text, window.start))
	limit := min(window.end, from+workPerCheck)
	for at = from; at < limit && !m.program.first[m.text[at]]; {
		at++
	}
	m.work += at - from
	return at
}

// advance feeds the rune at an offset to every thread, and returns its end.
func (m *machine) advance(at int) int {
	r, size := utf8.DecodeRune(m.text[at:])
	p, stride := m.program, 1+len(m.fresh)
	m.step++
	m.work += 1 + len(m.current)
	next := m.next[:0]
	for threads := m.current; len(threads) > 0; threads = threads[stride:] {
		pc, groups := threads[0], threads[1:stride]
		inst := &p.Inst[pc]
		if inst.Op == syntax.InstMatch {
			m.best = append(m.best[:0], groups...)
			m.best[1] = at
			break // the remaining threads could only find worse matches
		}
		if r < utf8.RuneSelf && p.consumes[pc].has(byte(r)) || r >= utf8.RuneSelf && size > 0 && inst.MatchRune(r) {
			next = m.spawn(next, inst.Out, at+size, groups)
		}
	}
	m.current, m.next = next, m.current
	return at + size
}

// spawn adds the threads that pc leads to without consuming text.
func (m *machine) spawn(threads []int, pc uint32, at int, groups []int) []int {
	for m.visited[pc] != m.step {
		m.visited[pc] = m.step
		switch inst := &m.program.Inst[pc]; inst.Op {
		case syntax.InstFail:
			return threads
		case syntax.InstNop:
			pc = inst.Out
		case syntax.InstAlt, syntax.InstAltMatch:
			threads = m.spawn(threads, inst.Out, at, groups)
			pc = inst.Arg
		case syntax.InstEmptyWidth:
			if !inst.MatchEmptyWidth(m.byteAt(at-1), m.byteAt(at)) {
				return threads
			}
			pc = inst.Out
		case syntax.InstCapture:
			before := groups[inst.Arg]
			groups[inst.Arg] = at
			threads = m.spawn(threads, inst.Out, at, groups)
			groups[inst.Arg] = before
			return threads
		default:
			// Most threads would die on the next byte: spare them the copy.
			if c := m.byteAt(at); inst.Op != syntax.InstMatch && c < utf8.RuneSelf && !m.program.consumes[pc].has(byte(c)) {
				return threads
			}
			return append(append(threads, int(pc)), groups...)
		}
	}
	return threads
}

// byteAt is -1 outside the text. Assertions tell only ASCII characters apart,
// so a byte serves as well as a rune.
func (m *machine) byteAt(at int) rune {
	if at < 0 || at >= len(m.text) {
		return -1
	}
	return rune(m.text[at])
}
