package secrets

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A token that has been replaced this often is long dead. The second bound is
// for names that change too.
const (
	maxLearntPerName = 8
	maxLearnt        = 256
)

// learnt holds the values that became known after the Scanner was made.
type learnt struct {
	values atomic.Pointer[dictionary]

	mu    sync.Mutex
	pairs map[string][]string // by owner: NAME=VALUE, oldest first
}

// Learn is Options.Given for a value that turns up later, such as a fresh token.
// Scans that start after it returns find the value. Only the latest few values
// of each name are kept.
func (s *Scanner) Learn(name, value string) { s.LearnFor("", name+"="+value) }

// LearnFor is Learn for pairs of NAME=VALUE that are one owner's, and push out no other's.
func (s *Scanner) LearnFor(owner string, pairs ...string) {
	l := &s.learnt
	l.mu.Lock()
	defer l.mu.Unlock()
	known, changed := l.pairs[owner], false
	for _, pair := range pairs {
		changed = changed || !slices.Contains(known, pair)
		known = withPair(known, pair, len(pairs))
	}
	if l.pairs == nil {
		l.pairs = map[string][]string{}
	}
	l.pairs[owner] = known
	if changed {
		l.rebuild()
	}
}

// withPair adds one of a batch of pairs, none of which pushes out another.
func withPair(known []string, pair string, batch int) []string {
	if at := slices.Index(known, pair); at >= 0 {
		return append(slices.Delete(known, at, at+1), pair)
	}
	known = append(known, pair)
	name, _, _ := strings.Cut(pair, "=")
	var sameName []int
	for at, other := range known {
		if strings.HasPrefix(other, name+"=") {
			sameName = append(sameName, at)
		}
	}
	if len(sameName) > max(maxLearntPerName, batch) {
		return slices.Delete(known, sameName[0], sameName[0]+1)
	} else if len(known) > max(maxLearnt, batch) {
		return slices.Delete(known, 0, 1)
	}
	return known
}

// Forget drops an owner's values, with the next value that is learnt.
func (s *Scanner) Forget(owner string) {
	s.learnt.mu.Lock()
	defer s.learnt.mu.Unlock()
	delete(s.learnt.pairs, owner)
}

func (l *learnt) rebuild() {
	l.values.Store(newDictionary(givenSecrets(slices.Concat(slices.Collect(maps.Values(l.pairs))...))))
}

func (s *Scanner) findValues(ctx context.Context, c *catalog, text []byte) ([]Match, error) {
	given, err := c.values.find(ctx, text)
	if err != nil || slices.Contains(c.skip, givenID) {
		return given, err
	}
	later, err := s.learnt.values.Load().find(ctx, text)
	return append(given, later...), err
}
