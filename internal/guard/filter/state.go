package filter

import (
	"sync"

	"github.com/mcphost/mcphost/plugins"
)

// A State holds what plugins have stored for one session, behind all of its servers. The
// zero value is empty, and it is safe for concurrent use.
type State struct {
	mu     sync.Mutex
	stored map[owner]*plugins.State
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
	if s.stored[key] == nil {
		s.stored[key] = new(plugins.State)
	}
	return s.stored[key]
}
