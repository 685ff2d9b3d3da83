package plugins

import (
	"context"
	"fmt"
	"sync"
)

const (
	// A plugin's state may take this part of its limit on memory.
	stateShare = 8
	// entryOverhead is what a key costs beside its bytes and its value's.
	entryOverhead = 64
)

// ErrStateFull is wrapped by the error of a plugin whose [State] would outgrow an eighth
// of [Options.Memory]. It wraps [ErrMemory].
var ErrStateFull = fmt.Errorf("%w for its state", ErrMemory)

// A State holds the keys and values of a plugin, apart from any instance. The zero value
// is empty. Plugins that share one take turns, so each call reads and writes it as one act,
// and a call that ends in an error leaves it as it was.
type State struct {
	once sync.Once
	turn chan struct{} // holding its one slot guards what follows

	values map[string]string
	size   int64
	undo   map[string]string // what the current call has overwritten
}

// begin waits for the turn, or until one of two contexts is done.
func (s *State) begin(call, life context.Context) error {
	s.once.Do(func() { s.turn, s.values = make(chan struct{}, 1), map[string]string{} })
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-call.Done():
		return call.Err()
	case <-life.Done():
		return errClosed
	}
}

// end keeps or undoes what has been set since begin.
func (s *State) end(keep bool) {
	if !keep {
		for key, value := range s.undo {
			s.put(key, value)
		}
	}
	s.undo = nil
	<-s.turn
}

func (s *State) set(key, value []byte, limit int64) error {
	old := s.values[string(key)]
	growth := entrySize(len(key), len(value)) - entrySize(len(key), len(old))
	if growth > 0 && s.size+growth > limit {
		return fmt.Errorf("%w: that may have %d bytes, an eighth of plugin_memory; raise the limit, or start a new session", ErrStateFull, limit)
	}
	if old == string(value) {
		return nil
	}
	name := string(key)
	switch original, noted := s.undo[name]; {
	case !noted && s.undo == nil:
		s.undo = map[string]string{name: old}
	case !noted:
		s.undo[name] = old
	case original == string(value): // or keys that come and go would fill undo
		delete(s.undo, name)
	}
	s.put(name, string(value))
	return nil
}

func (s *State) put(key, value string) {
	s.size += entrySize(len(key), len(value)) - entrySize(len(key), len(s.values[key]))
	if value == "" {
		delete(s.values, key)
	} else {
		s.values[key] = value
	}
}

func entrySize(key, value int) int64 {
	if value == 0 {
		return 0
	}
	return int64(key) + int64(value) + entryOverhead
}
