package suggest

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	// storeAfter lets a burst be stored at once, and is short since clients often end their servers with a kill.
	storeAfter = 200 * time.Millisecond
	maxPending = 1 << 14
	maxValue   = 4096
)

type use struct {
	kind  Kind
	value string
}

// A Recorder adds to a server's record. Its methods may be called concurrently.
type Recorder struct {
	server state.Server
	log    *slog.Logger

	storing sync.Mutex
	warned  bool

	mu         sync.Mutex
	seen       map[use]bool
	pending    []use
	overflowed bool
	timer      *time.Timer // nil unless a store is due
	closed     bool
}

// NewRecorder returns a recorder, which must be closed. A server that uses nothing gets an empty record.
func NewRecorder(server state.Server, log *slog.Logger) *Recorder {
	r := &Recorder{server: server, log: log, seen: map[use]bool{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(storeAfter, r.store)
	return r
}

// Add notes an absolute path, or a grant for Net. It does not wait for the disk.
func (r *Recorder) Add(kind Kind, value string) {
	u := use{kind, value}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed || value == "" || r.seen[u]:
		return
	case len(r.pending) == maxPending || len(value) > maxValue || !utf8.ValidString(value):
		r.overflowed = true
	default:
		if len(r.seen) == maxPending {
			clear(r.seen)
		}
		r.seen[u], r.pending = true, append(r.pending, u)
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(storeAfter, r.store)
	}
}

// Close stores what is left.
func (r *Recorder) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.store()
}

func (r *Recorder) store() {
	r.storing.Lock()
	defer r.storing.Unlock()
	r.mu.Lock()
	uses, overflowed, timer := r.pending, r.overflowed, r.timer
	r.pending, r.overflowed, r.timer = nil, false, nil
	r.mu.Unlock()
	if timer == nil {
		return
	}
	timer.Stop()
	file, err := fileOf(r.server.ID, r.log)
	if err == nil {
		err = file.Update(func(record *Record) bool {
			changed := record.add(uses) || record.Server.ID == "" || overflowed && !record.Incomplete
			record.Server, record.Updated, record.Incomplete = r.server, time.Now().UTC(), record.Incomplete || overflowed
			return changed
		})
	}
	if err != nil && !r.warned {
		r.warned = true
		r.log.Warn(fmt.Sprintf("sandbox: what %s uses cannot be stored, so mcphost sandbox suggest will not show it: %v", r.server.Name, err))
	}
}
