package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

// A Store is the user's folder of approvals. It is safe for concurrent use, also
// by many processes: each change is made to one index, under a lock.
type Store struct {
	folder string
	log    *slog.Logger
	err    error // why there is no folder
	index  state.File[index]
	turn   sync.Mutex // spares this process's own goroutines from polling for the lock
	parsed atomic.Pointer[parsedIndex]
	poller poller

	shared state.Store // takes the place of the folder, if it is set
	// ownAudit is where answers are then recorded, since another replica may have asked.
	ownAudit      string
	remoteWatcher atomic.Int64 // when one was last noted, in nanoseconds since 1970
}

type index struct {
	Records []*Record `json:"records"`
	// Sessions are the grants that sessions have taken up.
	Sessions []*Record `json:"sessions,omitempty"`
	Ended    []ended   `json:"ended,omitempty"`
}

// Open returns the store. It reads nothing yet. Damage is logged.
func Open(log *slog.Logger) *Store { return OpenShared(nil, "", log) }

// OpenShared is Open for a gateway, whose store may be nil. auditLog is as in a Record.
func OpenShared(shared state.Store, auditLog string, log *slog.Logger) *Store {
	s := &Store{log: log, shared: shared, ownAudit: auditLog}
	if shared == nil {
		s.folder, s.err = state.Folder()
	}
	s.folder = filepath.Join(s.folder, "approvals")
	s.index = state.File[index]{
		Path: s.path("index.json"), Version: 1, Log: log, Store: shared,
		Valid: func(i *index) bool {
			return !slices.ContainsFunc(slices.Concat(i.Records, i.Sessions), func(r *Record) bool { return r == nil || !filepath.IsLocal(r.ID) })
		},
	}
	return s
}

func (s *Store) path(name string) string {
	if s.shared != nil {
		return s.folder + "/" + name
	}
	return filepath.Join(s.folder, name)
}

// update lets change edit the live records, and then drops the details that are
// no longer needed, since they may hold secrets.
func (s *Store) update(change func(*index) error) error {
	if s.err != nil {
		return s.err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	var failure error
	err := s.index.Update(func(i *index) bool {
		now, before := time.Now(), slices.Concat(i.Records, i.Sessions)
		i.Records = slices.DeleteFunc(i.Records, func(r *Record) bool { return r.expired(now) })
		i.Sessions = slices.DeleteFunc(i.Sessions, (*Record).lapsed)
		i.noteEnded(before)
		before = slices.Concat(i.Records, i.Sessions)
		failure = change(i)
		i.noteEnded(before)
		s.sweepDetails(i)
		return true
	})
	return errors.Join(err, failure)
}

// live returns the index without what has expired. It is empty if there is an error.
func (s *Store) live() (index, error) { return s.liveFrom(s.read) }

func (s *Store) liveFrom(read func() (*index, error)) (index, error) {
	if s.err != nil {
		return index{}, s.err
	}
	i, err := read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return index{}, nil
	case errors.Is(err, state.ErrDamaged):
		return index{}, s.tidy()
	case err != nil:
		return index{}, err
	}
	now := time.Now()
	records := slices.DeleteFunc(slices.Clone(i.Records), func(r *Record) bool { return r.expired(now) })
	if len(records) < len(i.Records) {
		_ = s.tidy() // so that expired arguments leave the disk; reading does not depend on it
	}
	return index{Records: records, Sessions: i.Sessions}, nil
}

func (s *Store) tidy() error {
	return s.update(func(*index) error { return nil })
}

func (i *index) find(match func(*Record) bool) *Record {
	if at := slices.IndexFunc(i.Records, match); at >= 0 {
		return i.Records[at]
	}
	return nil
}

// named returns the record or session's grant with an id, or nil.
func (i *index) named(id string) *Record {
	all := index{Records: slices.Concat(i.Records, i.Sessions)}
	return all.find(func(r *Record) bool { return r.ID == id })
}

func (i *index) remove(match func(*Record) bool) { i.Records = slices.DeleteFunc(i.Records, match) }

// Pending returns the records that wait for an answer, oldest first.
func (s *Store) Pending() ([]Record, error) {
	return s.list(func(r *Record) bool { return r.Decision == Undecided })
}

// Granted returns the approvals that stand: of launches, of calls yet to be made, and for sessions.
func (s *Store) Granted() ([]Record, error) { return s.list((*Record).Approved) }

func (s *Store) list(match func(*Record) bool) ([]Record, error) {
	i, err := s.live()
	matching := []Record{}
	for n, r := range slices.Concat(i.Records, i.Sessions) {
		if match(r) && (n < len(i.Records) || !r.lapsed()) {
			matching = append(matching, *r)
		}
	}
	return matching, err
}

// Find returns a record, whether it has been answered or not.
func (s *Store) Find(id string) (Record, error) {
	i, err := s.live()
	if err != nil {
		return Record{}, err
	}
	if r := i.named(id); r != nil {
		return *r, nil
	}
	return Record{}, errGone(id)
}

// ErrGone means that a record has expired, or was withdrawn or used.
var ErrGone = errors.New("it has expired, or was withdrawn or used; mcphost approvals lists what is waiting")

func errGone(id string) error { return fmt.Errorf("there is no request %q: %w", id, ErrGone) }

func (s *Store) sweepDetails(i *index) {
	waiting := map[string]bool{}
	for _, r := range i.Records {
		waiting[r.ID] = r.Decision == Undecided
	}
	remove := state.Remove
	if s.shared != nil {
		remove = s.shared.Delete
	}
	for _, name := range s.names() {
		if id, ok := strings.CutSuffix(name, detailsSuffix); ok && !waiting[id] {
			_ = remove(s.path(name)) // whatever is missed goes next time
		}
	}
}

// names lists the folder, as far as it can be read.
func (s *Store) names() (names []string) {
	if s.shared != nil {
		names, _ = s.shared.List(s.folder)
		return names
	}
	entries, _ := os.ReadDir(s.folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
