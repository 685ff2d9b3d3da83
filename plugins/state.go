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

	values  map[string]string
	size    int64
	undo    map[string]string // what the current call has overwritten
	version int               // counts the calls that have changed it

	draft *draft // nil unless it is one; then the fields above are unused
}

type draft struct {
	base    *State
	writes  map[string]string
	version int // of base, before the first of them
}

// Draft returns a State that reads as s does, but keeps its writes to itself until
// [CommitDrafts]. It is for one call at a time, and s must not be a draft.
func (s *State) Draft() *State { return &State{draft: &draft{base: s}} }

// CommitDrafts moves the writes of all the drafts to their States. It moves none, and
// reports false, if ctx ends or something else has changed such a State first. Callers
// must list the drafts of different States, and in one order.
func CommitDrafts(ctx context.Context, drafts ...*State) (committed bool) {
	for _, s := range drafts {
		d := s.draft
		if len(d.writes) == 0 {
			continue
		}
		if _, err := s.begin(ctx); err != nil {
			return false
		}
		defer func() {
			d.base.end(committed)
			if committed {
				d.writes = nil
			}
		}()
		if d.base.version != d.version {
			return false
		}
	}
	return true
}

// begin waits for the turn, and returns the State that is to be read and set until end.
func (s *State) begin(ctx context.Context) (*State, error) {
	if d := s.draft; d != nil {
		return d.begin(ctx)
	}
	s.once.Do(func() { s.turn, s.values = make(chan struct{}, 1), map[string]string{} })
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// end keeps or undoes what has been set since begin.
func (s *State) end(keep bool) {
	switch {
	case s.draft != nil:
		s.draft.end(keep)
		return
	case !keep:
		for key, value := range s.undo {
			s.put(key, value)
		}
	case len(s.undo) > 0:
		s.version++
	}
	s.undo = nil
	<-s.turn
}

// begin lends the draft's writes to its base, for one turn.
func (d *draft) begin(ctx context.Context) (*State, error) {
	if _, err := d.base.begin(ctx); err != nil {
		return nil, err
	}
	if len(d.writes) == 0 {
		d.version = d.base.version
	}
	for key, value := range d.writes {
		d.base.overwrite(key, value)
	}
	return d.base, nil
}

func (d *draft) end(keep bool) {
	if keep {
		d.writes = make(map[string]string, len(d.base.undo))
		for key := range d.base.undo {
			d.writes[key] = d.base.values[key]
		}
	}
	d.base.end(false)
}

func (s *State) set(key, value []byte, limit int64) error {
	old := s.values[string(key)]
	growth := entrySize(len(key), len(value)) - entrySize(len(key), len(old))
	if growth > 0 && s.size+growth > limit {
		return fmt.Errorf("%w: that may have %d bytes, an eighth of plugin_memory; raise the limit, or start a new session", ErrStateFull, limit)
	}
	if old != string(value) {
		s.overwrite(string(key), string(value))
	}
	return nil
}

// overwrite is put, so that it can be undone.
func (s *State) overwrite(key, value string) {
	switch original, noted := s.undo[key]; {
	case !noted && s.undo == nil:
		s.undo = map[string]string{key: s.values[key]}
	case !noted:
		s.undo[key] = s.values[key]
	case original == value: // or keys that come and go would fill undo
		delete(s.undo, key)
	}
	s.put(key, value)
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
