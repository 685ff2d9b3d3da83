package approval

import (
	"bytes"
	"cmp"
	"os"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

// PollInterval is how often the store is looked at while anything waits.
const PollInterval = 100 * time.Millisecond

// A Wait says what a waiting call is to be woken for.
type Wait struct {
	ID           string      // its record is no longer pending; empty if it has none
	NeedsWatcher bool        // the last watcher has gone
	Or           func() bool // this holds; it must be quick
	Wanted       *Record     // its caller has grants for all its reasons; it may be nil
}

// A poller looks at the store once for all of a process's waits on it.
type poller struct {
	mu    sync.Mutex
	waits map[chan struct{}]Wait
	timer *time.Timer // nil while there are none
}

// Await returns a channel that is closed once w has something to look at. The caller must call stop.
func (s *Store) Await(w Wait) (due <-chan struct{}, stop func()) {
	p, wake := &s.poller, make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		p.waits, p.timer = map[chan struct{}]Wait{}, time.AfterFunc(PollInterval, s.poll)
	}
	p.waits[wake] = w
	return wake, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waits, wake)
		if len(p.waits) == 0 && p.timer != nil && p.timer.Stop() {
			p.timer = nil
		}
	}
}

func (s *Store) poll() {
	i, err := s.liveFrom(s.readCached)
	pending := make(map[string]bool, len(i.Records))
	for _, r := range i.Records {
		pending[r.ID] = r.Decision == Undecided
	}
	watched := sync.OnceValue(s.Watched)

	p := &s.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	for wake, w := range p.waits {
		if err == nil && w.ID != "" && !pending[w.ID] || w.NeedsWatcher && !watched() || w.Or() || i.hasGrants(w.Wanted) {
			close(wake)
			delete(p.waits, wake)
		}
	}
	if len(p.waits) == 0 {
		p.timer = nil
		return
	}
	p.timer.Reset(PollInterval)
}

func (i *index) hasGrants(wanted *Record) bool {
	if wanted == nil {
		return false
	}
	var covered []string
	for _, grant := range i.sessionGrants(wanted) {
		covered = append(covered, grant.Reasons...)
	}
	return Covers(covered, wanted.Reasons)
}

// A parsedIndex is the index as it was last read. Nobody may change it.
type parsedIndex struct {
	text     []byte
	revision state.Revision // in its place, for a shared store
	index    *index
}

// read parses the index only if its text has changed. Its size and time could miss a change.
func (s *Store) read() (*index, error) {
	if s.shared != nil {
		last := cmp.Or(s.parsed.Load(), new(parsedIndex))
		d, err := s.shared.Get(s.index.Path, last.revision)
		return s.parse(last, d, err)
	}
	text, err := os.ReadFile(s.index.Path)
	if last := s.parsed.Load(); err == nil && last != nil && bytes.Equal(last.text, text) {
		return last.index, nil
	}
	i, err := s.index.Read()
	if after, _ := os.ReadFile(s.index.Path); err == nil && len(text) > 0 && bytes.Equal(text, after) {
		s.parsed.Store(&parsedIndex{text: text, index: i})
	}
	return i, err
}

// readCached is read for polling. It asks a shared store only after a notification, or once a second.
func (s *Store) readCached() (*index, error) {
	if s.shared == nil {
		return s.read()
	}
	d, err := s.shared.Cached(s.index.Path)
	return s.parse(cmp.Or(s.parsed.Load(), new(parsedIndex)), d, err)
}

func (s *Store) parse(last *parsedIndex, d state.Document, err error) (*index, error) {
	if err != nil {
		return nil, err
	}
	if d.Revision == last.revision {
		return last.index, nil
	}
	i, err := s.index.Parse(d.Text)
	if err == nil {
		s.parsed.Store(&parsedIndex{revision: d.Revision, index: i})
	}
	return i, err
}
