package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the history of a gateway's caller, which outlasts their sessions and the process.

const (
	version = 1
	// maxBytes bounds a stored history. Nothing is dropped to make room, since that would lift a restriction.
	maxBytes = 1 << 20
	// periods is how many parts Memory is cut into. Calls of one period are counted
	// together, and end together.
	periods = 24
	forever = 1 << 53
	// ConflictPatience is how long to go on deciding again while other replicas commit first.
	ConflictPatience = 5 * time.Second
)

// ErrFull means that a history cannot take another label or tool.
var ErrFull = errors.New("it has too many labels and tools")

// Keeping says how callers' histories are kept.
type Keeping struct {
	Memory time.Duration // how long a label or a counted call lasts; zero for no end
	Store  state.Store   // nil for files
	// Wanted says which fields some policy reads now. Calls are stored only for those.
	Wanted func() View
	// Unstored is for a replay, which has neither files nor a Store.
	Unstored bool
}

// A ledger is where one caller's history is stored. Its methods are those of a [state.Store].
type ledger interface {
	get(known state.Revision) (state.Document, error)
	// swap waits for the disk if sync is set.
	swap(old state.Revision, text []byte, expires time.Time, sync bool) (state.Revision, error)
	release() // of what it holds open, until its next use
}

type kept struct {
	Keeping
	ledger   ledger // nil if it is Unstored
	record   record
	revision state.Revision
	// private are the labels that hold a secret, by the masked form in which they are stored.
	private map[string][]string

	// These last until Unlock.
	fresh bool // record has been brought up to date
	shown bool // a policy has seen it
}

// A record is a history as it is stored. Its times are in milliseconds since 1970.
type record struct {
	Version int                           `json:"version"`
	Labels  map[string]int64              `json:"labels,omitempty"` // when each ends
	Calls   map[string]map[string][]count `json:"calls,omitempty"`  // by server and tool
	Recent  []recentCall                  `json:"recent,omitempty"`
	Until   int64                         `json:"until"` // when the last of these ends
}

type count struct {
	N     int   `json:"n"`
	Until int64 `json:"until"`
}

type recentCall struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
	At     int64  `json:"at"`
}

// Open returns the history of the caller with a key, which is safe as a file name. It reads nothing yet.
func (k Keeping) Open(key string) *History {
	h := &History{kept: &kept{Keeping: k}}
	if k.Store != nil {
		h.kept.ledger = row{k.Store, folderName + "/" + key}
	} else if !k.Unstored {
		h.kept.ledger = newJournal(key)
	}
	return h
}

// A row is a ledger in a store.
type row struct {
	store state.Store
	name  string
}

func (r row) get(known state.Revision) (state.Document, error) { return r.store.Get(r.name, known) }

func (r row) swap(old state.Revision, text []byte, expires time.Time, _ bool) (state.Revision, error) {
	return r.store.Swap(r.name, old, text, expires)
}

func (row) release() {}

func (r row) String() string { return "the row " + r.name + " of the store" }

func parseRecord(text []byte) (r record, err error) {
	err = json.Unmarshal(text, &r)
	switch {
	case r.Version > version:
		return record{}, errors.New("was written by a newer mcphost; upgrade this one")
	case err != nil || r.Version != version:
		return record{}, fmt.Errorf("%w; remove it, which clears that caller's labels and counts", state.ErrDamaged)
	}
	return r, nil
}

// refresh reads the record if it has changed, and drops what has ended.
func (k *kept) refresh(now time.Time) error {
	if k.fresh {
		return nil
	}
	if k.ledger != nil {
		if err := k.load(); err != nil {
			return err
		}
	}
	k.fresh = true
	k.expire(now.UnixMilli())
	return nil
}

func (k *kept) load() error {
	d, err := k.ledger.get(k.revision)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		k.record, k.revision = record{}, 0
	case err != nil:
		return err
	case d.Revision != k.revision:
		r, err := parseRecord(d.Text)
		if err != nil {
			return fmt.Errorf("%v %w", k.ledger, err)
		}
		k.record, k.revision = r, d.Revision
	}
	return nil
}

func (k *kept) expire(now int64) {
	r := &k.record
	maps.DeleteFunc(r.Labels, func(_ string, until int64) bool { return until <= now })
	maps.DeleteFunc(k.private, func(masked string, _ []string) bool { return r.Labels[masked] == 0 })
	ended := func(c count) bool { return c.Until <= now }
	for server, tools := range r.Calls {
		for tool, counts := range tools {
			if slices.ContainsFunc(counts, ended) {
				tools[tool] = slices.DeleteFunc(counts, ended)
			}
		}
		maps.DeleteFunc(tools, func(_ string, counts []count) bool { return len(counts) == 0 })
		if len(tools) == 0 {
			delete(r.Calls, server)
		}
	}
	for k.Memory > 0 && len(r.Recent) > 0 && r.Recent[0].At+k.Memory.Milliseconds() <= now {
		r.Recent = r.Recent[1:]
	}
}

// until returns when what is added now will end: after Memory, at the end of a period.
func (k *kept) until(now time.Time) int64 {
	if k.Memory == 0 {
		return forever
	}
	period := max(k.Memory.Milliseconds()/periods, 1)
	return (now.UnixMilli() + k.Memory.Milliseconds() + period - 1) / period * period
}

// commit adds labels and a call, which may be nil. If a policy has seen a record that is
// no longer the stored one, its error is [state.ErrConflict].
func (k *kept) commit(labels []string, c *Call, mask func(string) string, now time.Time) error {
	var wanted View
	if c != nil && c.forwarded.IsZero() {
		wanted = k.Wanted()
	}
	if len(labels) == 0 && !wanted.Calls && !wanted.Recent {
		return nil
	}
	for start := time.Now(); ; {
		if err := k.refresh(now); err != nil {
			return err
		}
		err := k.add(labels, c, wanted, mask, now)
		if err == nil {
			return nil
		}
		k.record, k.revision, k.fresh = record{}, 0, false // it holds what was not stored
		if !errors.Is(err, state.ErrConflict) || k.shown || time.Since(start) > ConflictPatience {
			return err
		}
	}
}

func (k *kept) add(labels []string, c *Call, wanted View, mask func(string) string, now time.Time) (err error) {
	r, until := &k.record, k.until(now)
	labelled, grown := false, false
	for _, label := range labels {
		masked := mask(label)
		if r.Labels[masked] < until {
			labelled, grown = true, grown || r.Labels[masked] == 0
			put(&r.Labels, masked, until)
		}
		if masked != label {
			put(&k.private, masked, withLabel(k.private[masked], label))
		}
	}
	if wanted.Calls {
		isNew := r.count(c, until)
		grown = grown || isNew
	}
	if wanted.Recent {
		r.Recent = append(r.Recent[max(0, len(r.Recent)-maxRecent+1):], recentCall{c.Server, c.storedName(), now.UnixMilli()})
	}
	if k.ledger == nil || !labelled && !wanted.Calls && !wanted.Recent {
		return nil
	}

	r.Version, r.Until = version, max(r.Until, until)
	text, _ := json.Marshal(r) // it has only texts and numbers
	if grown && len(text) > maxBytes {
		return ErrFull
	}
	var expires time.Time
	if r.Until != forever {
		expires = time.UnixMilli(r.Until)
	}
	k.revision, err = k.ledger.swap(k.revision, text, expires, labelled)
	return err
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// count adds a call, and reports whether it is the first of its tool.
func (r *record) count(c *Call, until int64) (isNew bool) {
	tools := r.Calls[c.Server]
	counts := tools[c.storedName()]
	if last := len(counts) - 1; last >= 0 && counts[last].Until >= until {
		counts[last].N++
		return false
	}
	put(&tools, c.storedName(), append(counts, count{1, until}))
	put(&r.Calls, c.Server, tools)
	return len(counts) == 0
}

func total(counts []count) (n int) {
	for _, c := range counts {
		n += c.N
	}
	return n
}

func (k *kept) labels() []string {
	labels := slices.Collect(maps.Keys(k.record.Labels))
	for _, private := range k.private {
		labels = append(labels, private...)
	}
	slices.Sort(labels)
	return labels
}

func (k *kept) callsInput(view View) []byte {
	current := view.Current
	tools := map[string][]wire.Member{}
	add := func(server, tool string, n int) {
		tools[server] = append(tools[server], wire.Member{Name: tool, JSON: strconv.AppendInt(nil, int64(n), 10)})
	}
	for server, counts := range k.record.Calls {
		for tool, each := range counts {
			if current == nil || server != current.Server || tool != current.storedName() && tool != current.Tool {
				add(server, tool, total(each))
			}
		}
	}
	if current != nil {
		n := total(k.record.Calls[current.Server][current.storedName()])
		if view.Before && !current.forwarded.IsZero() {
			n = max(n-1, 0)
		}
		add(current.Server, current.Tool, n)
	}
	return byServer(tools)
}

func (k *kept) recentInput(view View, now time.Time) []byte {
	var hidden recentCall
	if c := view.Current; view.Before && c != nil && !c.forwarded.IsZero() {
		hidden = recentCall{c.Server, c.storedName(), c.forwarded.UnixMilli()}
	}
	var entries [][]byte
	for _, c := range k.record.Recent {
		if c == hidden {
			hidden = recentCall{}
			continue
		}
		if age := max(now.UnixMilli()-c.At, 0); view.shows(age) { // another replica's clock may be ahead
			entries = append(entries, recentEntry(c.Server, c.Tool, age))
		}
	}
	return wire.Array(entries)
}
