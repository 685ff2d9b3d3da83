// Package history keeps what policies may remember about one client's connection, or
// about one caller of a gateway: its labels and the calls it has made.
package history

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

const maxRecent = 1000

// A History is used with its lock held, from reading its state until the
// decision based on it is recorded. The zero value is an empty session.
type History struct {
	Clock func() time.Time // nil for the real one

	mu   sync.Mutex
	kept *kept // if this is set, it takes the place of all that follows

	shared *sharedLabels // nil if no other process has a part
	// unshared is why the labels, which were to be shared, cannot be used.
	unshared error
	labels   []string // sorted
	// private are the labels that hold a secret. Other processes get them masked.
	private []string
	calls   map[string]map[string]int
	recent  []*Call
}

// A Call is one use of a tool. The retries of an input_required call share
// one Call, and so count once.
type Call struct {
	Server, Tool string
	// Label is the tool's name as it may be stored: masked, and of bounded size. It may be empty.
	Label     string
	forwarded time.Time
}

func (c *Call) storedName() string { return cmp.Or(c.Label, c.Tool) }

// Lock takes the session's lock.
func (h *History) Lock() { h.mu.Lock() }

// Unlock releases it, and the labels with it.
func (h *History) Unlock() {
	if h.kept != nil {
		h.kept.fresh, h.kept.shown = false, false
	}
	if h.shared != nil && h.shared.unlock != nil {
		h.shared.unlock()
		h.shared.unlock = nil
	}
	h.mu.Unlock()
}

// IsKept reports whether the history is a caller's, and so whether Commit can meet a conflict.
func (h *History) IsKept() bool { return h.kept != nil }

// Take brings the history up to date for a policy, which may not need its labels.
func (h *History) Take(labels bool) error {
	switch {
	case h.kept != nil:
		return h.kept.refresh(h.now())
	case labels:
		return h.TakeLabels()
	}
	return nil
}

// Commit adds labels, and counts c unless it is nil or was counted before. If its error is
// [state.ErrConflict], nothing was added, and the decision is to be made again.
func (h *History) Commit(labels []string, c *Call, mask func(string) string) error {
	if h.kept == nil {
		err := h.Label(labels, mask)
		if err == nil && c != nil {
			h.count(c)
		}
		return err
	}
	now := h.now()
	err := h.kept.commit(labels, c, mask, now)
	if err == nil && c != nil && c.forwarded.IsZero() {
		c.forwarded = now
	}
	return err
}

// TakeLabels brings shared labels up to date, and keeps them so until Unlock.
func (h *History) TakeLabels() (err error) {
	if h.unshared != nil {
		return h.unshared
	}
	if h.shared != nil && h.shared.unlock == nil {
		h.labels, err = h.shared.take()
	}
	return err
}

// Labels returns a copy of the labels.
func (h *History) Labels() []string { return slices.Clone(h.labels) }

// Label adds labels. Shared ones are stored as mask leaves them.
func (h *History) Label(labels []string, mask func(string) string) error {
	if len(labels) == 0 {
		return nil
	}
	if err := h.TakeLabels(); err != nil {
		return err
	}
	before := len(h.labels)
	for _, label := range labels {
		stored := label
		if h.shared != nil {
			stored = mask(label)
		}
		h.labels = withLabel(h.labels, stored)
		if stored != label {
			h.private = withLabel(h.private, label)
		}
	}
	if h.shared == nil || len(h.labels) == before {
		return nil
	}
	return h.shared.file.Write(&labelFile{h.labels})
}

func withLabel(sorted []string, label string) []string {
	if i, found := slices.BinarySearch(sorted, label); !found {
		return slices.Insert(sorted, i, label)
	}
	return sorted
}

func (h *History) now() time.Time {
	if h.Clock != nil {
		return h.Clock()
	}
	return time.Now()
}

func (h *History) count(c *Call) {
	if !c.forwarded.IsZero() {
		return
	}
	c.forwarded = h.now()
	if h.calls == nil {
		h.calls = map[string]map[string]int{}
	}
	if h.calls[c.Server] == nil {
		h.calls[c.Server] = map[string]int{}
	}
	h.calls[c.Server][c.Tool]++
	h.recent = append(h.recent[max(0, len(h.recent)-maxRecent+1):], c)
}

// A View says what a policy is to see of a session.
type View struct {
	Calls, Recent bool // the costly fields, left out unless they are read
	// MaxAge, unless it is 0, leaves out of Recent the calls of more milliseconds ago.
	MaxAge  int64
	Current *Call
	// Before hides Current from the history, so that a retry is decided on the
	// same counts as its first attempt.
	Before bool
}

func (v View) shows(age int64) bool { return v.MaxAge == 0 || age <= v.MaxAge }

// Input returns the session as policies see it.
func (h *History) Input(view View) []byte {
	labels := h.labels
	if h.kept != nil {
		labels, h.kept.shown = h.kept.labels(), true
	} else if h.private != nil {
		labels = slices.Sorted(slices.Values(slices.Concat(h.labels, h.private)))
	}
	members := []wire.Member{{Name: "labels", JSON: wire.Strings(labels)}}
	if view.Calls {
		members = append(members, wire.Member{Name: "calls", JSON: h.callsInput(view)})
	}
	if view.Recent {
		members = append(members, wire.Member{Name: "recent", JSON: h.recentInput(view)})
	}
	return wire.Object(members...)
}

func (h *History) callsInput(view View) []byte {
	if h.kept != nil {
		return h.kept.callsInput(view)
	}
	current := view.Current
	tools := map[string][]wire.Member{}
	add := func(server, tool string, n int) {
		tools[server] = append(tools[server], wire.Member{Name: tool, JSON: strconv.AppendInt(nil, int64(n), 10)})
	}
	for server, counts := range h.calls {
		for tool, n := range counts {
			if current == nil || server != current.Server || tool != current.Tool {
				add(server, tool, n)
			}
		}
	}
	if current != nil {
		n := h.calls[current.Server][current.Tool]
		if view.Before && !current.forwarded.IsZero() {
			n--
		}
		add(current.Server, current.Tool, n)
	}
	return byServer(tools)
}

func byServer(tools map[string][]wire.Member) []byte {
	var servers []wire.Member
	for server, members := range tools {
		servers = append(servers, wire.Member{Name: server, JSON: wire.Object(members...)})
	}
	return wire.Object(servers...)
}

func (h *History) recentInput(view View) []byte {
	now := h.now()
	if h.kept != nil {
		return h.kept.recentInput(view, now)
	}
	var entries [][]byte
	for _, c := range h.recent {
		if age := now.Sub(c.forwarded).Milliseconds(); view.shows(age) && (!view.Before || c != view.Current) {
			entries = append(entries, recentEntry(c.Server, c.Tool, age))
		}
	}
	return wire.Array(entries)
}

func recentEntry(server, tool string, age int64) []byte {
	return slices.Concat([]byte(`{"server":`), wire.Quote(server), []byte(`,"tool":`), wire.Quote(tool), []byte(`,"age_ms":`), strconv.AppendInt(nil, age, 10), []byte("}"))
}
