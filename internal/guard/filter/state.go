package filter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/mcphost/mcphost/plugins"
)

// A State holds what plugins have stored for one session, behind all of its servers. The
// zero value is empty, and it is safe for concurrent use.
type State struct {
	mu     sync.Mutex
	stored map[owner]*plugins.State
	base   *State // nil unless this is a draft
}

// An owner is a module under a name. The digest keeps a module from reading another's
// state by taking its name.
type owner struct{ name, digest string }

// of returns a plugin's part. For a nil State, that is nil.
func (s *State) of(f *Filter) *plugins.State {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := owner{f.FactsName, f.SHA256()}
	if s.stored == nil {
		s.stored = map[owner]*plugins.State{}
	}
	switch {
	case s.stored[key] != nil:
	case s.base != nil:
		s.stored[key] = s.base.of(f).Draft()
	default:
		s.stored[key] = new(plugins.State)
	}
	return s.stored[key]
}

// Draft returns a State for one message, which reads as s does but keeps its writes until Commit.
func (s *State) Draft() *State { return &State{base: s} }

// Commit moves a draft's writes to the session, and reports whether it could. If another
// message has changed what a plugin wrote from, it moves none.
func (s *State) Commit(ctx context.Context) bool {
	owners := slices.SortedFunc(maps.Keys(s.stored), func(a, b owner) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.digest, b.digest))
	})
	var drafts []*plugins.State
	for _, key := range owners {
		drafts = append(drafts, s.stored[key])
	}
	return plugins.CommitDrafts(ctx, drafts...)
}
