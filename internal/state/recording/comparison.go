package recording

import (
	"encoding/json"
	"slices"
)

const (
	maxChanges  = 1000
	maxExamples = 5
)

// A Comparison sums up a replay, in bounded space.
type Comparison struct {
	Messages int `json:"messages"`
	Calls    int `json:"calls"`
	Changed  int `json:"changed"` // messages
	// Unlisted counts the changed messages for which Changes had no room.
	Unlisted int `json:"unlisted"`
	// Unanswered counts the calls that would now run, and whose results are not known.
	Unanswered int       `json:"unanswered"`
	Damaged    int       `json:"damaged"` // lines
	Changes    []*Change `json:"changes"`

	byKind map[string]*Change
}

// A Change stands for all messages whose verdict changes in the same way.
type Change struct {
	Server string  `json:"server"`
	From   string  `json:"from"`
	Method string  `json:"method"`
	Tool   string  `json:"tool,omitempty"`
	Before Verdict `json:"before"` // with the first message's wording
	After  Verdict `json:"after"`
	Count  int     `json:"count"`
	Masked int     `json:"masked"`          // those of Count that were recorded with masks
	Lines  []int   `json:"lines,omitempty"` // of the first few
}

// Add compares a recorded message's verdict with its new one.
func (c *Comparison) Add(e Entry, after Verdict) {
	if e.Verdict.SameEffect(after) {
		return
	}
	known := c.Count(Change{Server: e.Server, From: e.From, Method: e.Method, Tool: e.Tool, Before: e.Verdict, After: after}, 1)
	if known == nil {
		return
	}
	if e.Masked {
		known.Masked++
	}
	if len(known.Lines) < maxExamples {
		known.Lines = append(known.Lines, e.Line)
	}
}

// Count adds n messages that change alike. It returns their entry in Changes, or nil if there is no room.
func (c *Comparison) Count(change Change, n int) *Change {
	c.Changed += n
	kind := change
	kind.Before.Reasons, kind.Before.Warnings = nil, nil
	if len(c.Changes) >= maxChanges/10 { // reasons that quote arguments would crowd out all else
		kind.After.Reasons, kind.After.Warnings = nil, nil
	}
	key, _ := json.Marshal(kind) // strings always marshal
	known := c.byKind[string(key)]
	switch {
	case known != nil:
	case len(c.Changes) == maxChanges:
		c.Unlisted += n
		return nil
	default:
		if known = &change; c.byKind == nil {
			c.byKind = map[string]*Change{}
		}
		c.byKind[string(key)], c.Changes = known, append(c.Changes, known)
	}
	known.Count += n
	return known
}

// Sort puts the most frequent changes first.
func (c *Comparison) Sort() {
	slices.SortStableFunc(c.Changes, func(a, b *Change) int { return b.Count - a.Count })
}
