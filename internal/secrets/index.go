package secrets

import (
	"bytes"
	"context"
	"slices"
	"unicode/utf8"
)

// index finds, in one pass, the rules that could match a text and where.
type index struct {
	rules     []*rule
	plans     []plan // by rule
	unindexed []*rule
	sieve     *sieve
	clues     [buckets][32][]clue // by bucket, and low bits of the first character
}

// plan says what must be seen before a rule runs.
type plan struct {
	needsKeyword bool
	anywhere     bool // it has no triggers, so it runs over the whole text
	reach        int
}

// clue is a trigger or a keyword of a rule.
type clue struct {
	outline   outline
	shape     shape
	rule      int32
	isKeyword bool
}

const (
	chunkSize  = 32 << 10 // bytes between looks at the context
	maxKeyword = 128
)

func newIndex(rules []*rule) *index {
	x := &index{rules: rules, plans: make([]plan, len(rules)), sieve: newSieve()}
	for i, r := range rules {
		triggers, reach := triggersOf(r.syntax())
		p := plan{anywhere: len(triggers) == 0, reach: reach}
		p.needsKeyword = p.anywhere || len(r.keywords) > 0 && slices.ContainsFunc(triggers, func(s shape) bool { return !s.spellsOneOf(r.keywords) })
		x.plans[i] = p
		if p.needsKeyword {
			if len(r.keywords) == 0 || slices.ContainsFunc(r.keywords, func(k string) bool { return keywordShape(k) == nil }) {
				x.unindexed = append(x.unindexed, r)
				continue
			}
			for _, keyword := range r.keywords {
				x.add(clue{shape: keywordShape(keyword), rule: int32(i), isKeyword: true})
			}
		}
		for _, trigger := range triggers {
			x.add(clue{shape: slices.Clone(trigger), rule: int32(i)})
		}
	}
	return x
}

func (x *index) add(c clue) {
	c.outline = c.shape.outline()
	bucket := x.sieve.add(c.shape)
	firsts := c.shape.masked(0, 31)
	for first := range firsts.all {
		x.clues[bucket][first] = append(x.clues[bucket][first], c)
	}
}

func (x *index) find(ctx context.Context, text []byte) ([]Match, error) {
	var w *workspace // most texts never need one
	for start := 0; start < len(text); start += chunkSize {
		if start > 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		chunk, offsets := plainLetters(text[start:min(len(text), start+chunkSize+maxKeyword*utf8.UTFMax)])
		x.sieve.sift(chunk, func(at, bucket int) {
			rest := chunk[at:]
			clues := x.clues[bucket][rest[0]&31]
			for i := range clues {
				if clues[i].outline.excludes(rest) || !clues[i].shape.begins(rest) {
					continue
				}
				offset := at
				if offsets != nil {
					offset = int(offsets[at])
				}
				if offset < chunkSize { // the rest belongs to the next chunk
					w = x.note(w, &clues[i], text, start+offset)
				}
			}
		})
	}
	if w == nil {
		return findUnindexed(ctx, x.unindexed, text)
	}
	defer w.release()
	found, err := x.follow(ctx, w, text)
	if err != nil {
		return nil, err
	}
	more, err := findUnindexed(ctx, x.unindexed, text)
	return append(found, more...), err
}

// note records a clue in w, which it provides if need be.
func (x *index) note(w *workspace, c *clue, text []byte, at int) *workspace {
	if promising := x.rules[c.rule].promising; promising != nil && !promising(text[at:]) {
		return w
	}
	if w == nil {
		w = workspaces.Get().(*workspace)
	}
	if l := w.lead(int(c.rule)); c.isKeyword {
		l.hasKeyword = true
	} else {
		l.addWindow(span{max(0, at-x.plans[c.rule].reach), at + 1})
	}
	return w
}

// follow runs the rules for which there are leads.
func (x *index) follow(ctx context.Context, w *workspace, text []byte) (found []Match, err error) {
	slices.Sort(w.active)
	for _, i := range w.active {
		l, p := &w.leads[i], x.plans[i]
		if p.anywhere {
			l.addWindow(span{0, len(text)})
		}
		if len(l.windows) > 0 && (l.hasKeyword || !p.needsKeyword) {
			if found, err = x.rules[i].appendMatches(ctx, found, &w.machine, text, l.windows); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// plainLetters replaces lookalikes by their letters. If there were any, it also
// returns where in text each byte came from.
func plainLetters(text []byte) (plain []byte, offsets []int32) {
	holds := func(s string) bool { return bytes.IndexByte(text, s[0]) >= 0 && bytes.Contains(text, []byte(s)) }
	if !holds(lookalikes[0].text) && !holds(lookalikes[1].text) {
		return text, nil
	}
	plain, offsets = make([]byte, 0, len(text)), make([]int32, 0, len(text))
	for at := 0; at < len(text); {
		c, size := text[at], 1
		for _, l := range lookalikes {
			if bytes.HasPrefix(text[at:], []byte(l.text)) {
				c, size = l.letter, len(l.text)
			}
		}
		plain, offsets = append(plain, c), append(offsets, int32(at))
		at += size
	}
	return plain, offsets
}
