package pin

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

// Follow makes the pins name the server's present command. If it has no pins yet, it takes
// over the latest of those that are stored under the ids of its other versions.
func (p *Pins) Follow(isVersion func(state.Server) bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &p.file
	r, err := f.read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.inherit(isVersion)
	case err == nil && !slices.Equal(r.Server.Command, f.server.Command):
		return f.update(func(d *draft) { d.Server, d.dirty = f.server, true })
	}
	return nil // the first listing reports it
}

func (f *file) inherit(isVersion func(state.Server) bool) error {
	ids, err := storedIDs(f.Store)
	if err != nil && f.Store != nil { // without the folder there is nothing to take over
		return err
	}
	var latest *record
	var changed time.Time
	var paths []string
	for _, id := range ids {
		if id == f.server.ID {
			continue
		}
		other := openFile(state.Server{ID: id}, f.Store, f.Log)
		r, err := other.read()
		if err != nil || !isVersion(r.Server) {
			continue
		}
		paths = append(paths, other.Path)
		if at := other.lastChange(r); latest == nil || at.After(changed) {
			latest, changed = r, at
		}
	}
	if latest == nil {
		return nil
	}
	err = f.Update(func(r *record) bool {
		if r.Entries != nil { // another process was quicker
			return false
		}
		*r = *latest
		r.Server = f.server
		return true
	})
	if err != nil || f.Store != nil { // in a rolling restart, other replicas still run the old version
		return err
	}
	for _, path := range paths {
		_ = state.Remove(path) // one that stays is only listed twice
	}
	return nil
}

// lastChange returns when the file was written or, in a store, when its latest definition was seen.
func (f *file) lastChange(r *record) (last time.Time) {
	if f.Store == nil {
		return f.stamp.ModTime()
	}
	for _, e := range r.Entries {
		last = slices.MaxFunc([]time.Time{last, e.Pinned.Seen, e.Pending.Seen}, time.Time.Compare)
	}
	return last
}
