// Package suggest stores what a server was denied, or did while the sandbox was
// learning, and folds that into grants.
package suggest

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

const version = 1

// maxEntries bounds each list of a record.
const maxEntries = 1000

// A Kind is a kind of grant.
type Kind string

// The kinds, named as in a config file.
const (
	Read  Kind = "read"
	Write Kind = "write"
	Net   Kind = "net"
)

// A Record is what a server has used without a grant, over all its runs. The server
// chose those paths and hosts, so they are not to be trusted.
type Record struct {
	Server  state.Server `json:"server"`
	Updated time.Time    `json:"updated"`
	Read    []string     `json:"read,omitempty"`
	Write   []string     `json:"write,omitempty"`
	Net     []string     `json:"net,omitempty"`
	// Incomplete is set if there was more than fits.
	Incomplete bool `json:"incomplete,omitempty"`
}

func folder() (string, error) {
	root, err := state.Folder()
	return filepath.Join(root, "suggest"), err
}

func fileOf(id string, log *slog.Logger) (state.File[Record], error) {
	dir, err := folder()
	return state.File[Record]{
		Path: filepath.Join(dir, id+".json"), Version: version, Log: log,
		Valid: func(r *Record) bool { return r.Server.ID == id },
	}, err
}

// Records returns the records that can be read, the latest first, and an error for the others.
func Records(log *slog.Logger) (records []*Record, err error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".json")
		if !ok {
			continue
		}
		file, _ := fileOf(id, log)
		switch record, readErr := file.Read(); {
		case readErr == nil:
			records = append(records, record)
		case errors.Is(readErr, state.ErrDamaged):
			err = errors.Join(err, file.Update(func(*Record) bool { return false })) // sets it aside
		case !errors.Is(readErr, fs.ErrNotExist):
			err = errors.Join(err, readErr)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return b.Updated.Compare(a.Updated) })
	return records, err
}

// Forget removes the record.
func (r *Record) Forget() error {
	file, err := fileOf(r.Server.ID, nil)
	if err != nil {
		return err
	}
	return state.Remove(file.Path)
}

// add reports whether the record has changed.
func (r *Record) add(uses []use) (changed bool) {
	for kind, list := range map[Kind]*[]string{Read: &r.Read, Write: &r.Write, Net: &r.Net} {
		all := slices.Clone(*list)
		for _, u := range uses {
			if u.kind == kind {
				all = append(all, u.value)
			}
		}
		all = sorted(all)
		// A walk through one large tree must not crowd out the rest.
		if len(all) > maxEntries && kind != Net {
			all = newPlaces().compact(kind, all)
		}
		if len(all) > maxEntries {
			fresh := slices.DeleteFunc(all, func(value string) bool { return slices.Contains(*list, value) })
			all = sorted(slices.Concat(*list, fresh)[:maxEntries])
			changed, r.Incomplete = changed || !r.Incomplete, true
		}
		changed = changed || !slices.Equal(all, *list)
		*list = all
	}
	return changed
}

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
