package pin

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	formatVersion = 1
	fileSuffix    = ".json"
	folderName    = "pins"
)

func folder() (string, error) {
	root, err := state.Folder()
	return filepath.Join(root, folderName), err
}

// storedIDs returns those of the servers with pins, in a store or else in files.
func storedIDs(store state.Store) (ids []string, err error) {
	var names []string
	if store != nil {
		names, err = store.List(folderName)
	} else {
		names, err = fileNames()
	}
	for _, name := range names {
		if id, isPins := strings.CutSuffix(name, fileSuffix); isPins {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func fileNames() (names []string, err error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names, err
}

// A file is a server's record on disk, with the last reading of it.
type file struct {
	state.File[record]
	server    state.Server
	folderErr error

	stamp    fs.FileInfo
	revision state.Revision // in its place, for a store
	cached   *record
	readErr  error
}

func openFile(server state.Server, store state.Store, log *slog.Logger) file {
	dir, err := folder()
	path := filepath.Join(dir, server.ID+fileSuffix)
	if store != nil {
		path, err = folderName+"/"+server.ID+fileSuffix, nil
	}
	return file{server: server, folderErr: err, File: state.File[record]{
		Path: path, Version: formatVersion, Log: log, Store: store,
		Valid: func(r *record) bool { return r.valid() && r.Server.ID == server.ID },
	}}
}

// read returns the record, which the caller must not change.
func (f *file) read() (*record, error) {
	if f.folderErr != nil {
		return nil, f.folderErr
	}
	if f.Store != nil {
		return f.readFromStore()
	}
	stamp, err := os.Stat(f.Path)
	if err != nil {
		return nil, err
	}
	if f.stamp == nil || !os.SameFile(stamp, f.stamp) || stamp.Size() != f.stamp.Size() || !stamp.ModTime().Equal(f.stamp.ModTime()) {
		f.stamp = stamp
		if f.cached, f.readErr = f.Read(); f.readErr != nil && !errors.Is(f.readErr, state.ErrDamaged) {
			f.stamp = nil // it may work next time
		}
	}
	return f.cached, f.readErr
}

func (f *file) readFromStore() (*record, error) {
	d, err := f.Store.Cached(f.Path)
	if err != nil {
		return nil, err
	}
	if d.Revision != f.revision {
		f.revision = d.Revision
		f.cached, f.readErr = f.Parse(d.Text)
	}
	return f.cached, f.readErr
}

// apply tries change on a copy, and only if that alters something, again under
// the lock. So change has run even when the disk cannot be written.
func (f *file) apply(change func(*draft)) error {
	r, err := f.read()
	damaged := errors.Is(err, state.ErrDamaged)
	switch {
	case damaged || errors.Is(err, fs.ErrNotExist):
		r = f.blank()
		r.AfterDamage = r.AfterDamage || damaged
	case err != nil && f.Store != nil && f.cached != nil: // a change is still noticed during an outage
		change(newDraft(f.cached.clone()))
		return err
	case err != nil:
		return err
	}
	trial := newDraft(r.clone())
	if change(trial); !trial.dirty && !damaged {
		return nil
	}
	return f.update(change)
}

func (f *file) update(change func(*draft)) error {
	if f.folderErr != nil {
		return f.folderErr
	}
	f.stamp = nil
	return f.Update(func(r *record) bool {
		if r.Entries == nil {
			*r = *f.blank()
		}
		d := newDraft(r)
		change(d)
		return d.dirty
	})
}

// blank returns the record of a server that has no file. A file that was set
// aside is itself the sign of damage, which so outlasts a crash or a full disk.
func (f *file) blank() *record {
	if f.Store != nil {
		return &record{Server: f.server, Entries: map[string]entry{}}
	}
	siblings, err := os.ReadDir(filepath.Dir(f.Path))
	setAside := slices.ContainsFunc(siblings, func(sibling fs.DirEntry) bool {
		return strings.HasPrefix(sibling.Name(), filepath.Base(f.Path)+".damaged-")
	})
	unknown := err != nil && !errors.Is(err, fs.ErrNotExist)
	return &record{Server: f.server, AfterDamage: setAside || unknown, Entries: map[string]entry{}}
}
