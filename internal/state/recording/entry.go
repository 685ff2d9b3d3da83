// Package recording keeps masked traffic with the verdicts that it got, as JSON
// Lines, and compares those with another policy's. docs/reference/replay.md gives the format.
package recording

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

const version = 1

// The events of an Entry.
const (
	Start   = "start"   // of a run, for one of its servers
	Tool    = "tool"    // the definition that later calls of the tool were judged with
	Message = "message" // one that came before the policies
)

// An Entry is one line.
type Entry struct {
	Version int       `json:"recording"`
	Event   string    `json:"event"`
	Time    time.Time `json:"time"`
	Run     string    `json:"run"` // one client's connection
	Server  string    `json:"server"`

	// Of a start.
	Command []string `json:"command,omitempty"`
	URL     string   `json:"url,omitempty"`
	Session string   `json:"session,omitempty"`
	First   bool     `json:"first,omitempty"` // no other process was in the session
	DryRun  bool     `json:"dry_run,omitempty"`
	Plugins []string `json:"plugins,omitempty"` // those that can state facts

	// History names that of a gateway's caller, which all their runs share, and whose entries last for Memory.
	History string        `json:"history,omitempty"`
	Memory  time.Duration `json:"memory_ns,omitempty"`

	// Caller is in a server's first message, and again whenever their token has changed.
	Caller *wire.Caller `json:"caller,omitempty"`

	From   string `json:"from,omitempty"`
	Method string `json:"method,omitempty"` // a response has its request's
	// Call numbers a server's calls. One that is retried or approved keeps its number.
	Call      int             `json:"call,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Changed   []string        `json:"changed,omitempty"` // its tools that differed from their pins
	Verdict   Verdict         `json:"verdict,omitzero"`
	Forwarded bool            `json:"forwarded,omitempty"`
	Masked    bool            `json:"masked,omitempty"` // Body or Facts is not all that the policies saw
	Body      json.RawMessage `json:"body,omitempty"`   // the message or the definition

	// Facts are what plugins stated about the message, by their names.
	Facts map[string]json.RawMessage `json:"facts,omitempty"`

	Line int `json:"-"` // as it was read
}

// An Action is what policies do with a message.
type Action string

// The actions, from the mildest.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Error Action = "error"
	Deny  Action = "deny"
)

// A Verdict is all that the policies said about one message.
type Verdict struct {
	Action     Action   `json:"action"`
	Reasons    []string `json:"reasons,omitempty"`
	Hidden     []string `json:"hidden,omitempty"` // tools of a list
	Labels     []string `json:"labels,omitempty"`
	Redactions []string `json:"redactions,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Add takes one more decision into account.
func (v *Verdict) Add(a Action, reasons []string) {
	order := []Action{Allow, Ask, Error, Deny}
	if slices.Index(order, a) > slices.Index(order, v.Action) {
		v.Action, v.Reasons = a, nil
	}
	if a == v.Action {
		v.Reasons = append(v.Reasons, reasons...)
	}
}

// Tidy sorts the lists, and drops from a refusal what then has no effect.
func (v *Verdict) Tidy() {
	if v.Action == Deny || v.Action == Error {
		v.Hidden, v.Labels, v.Redactions = nil, nil, nil
	}
	for _, list := range []*[]string{&v.Reasons, &v.Hidden, &v.Labels, &v.Redactions, &v.Warnings} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
}

// SameEffect reports whether two tidy verdicts differ at most in their wording.
func (v Verdict) SameEffect(other Verdict) bool {
	return v.Action == other.Action && slices.Equal(v.Hidden, other.Hidden) && slices.Equal(v.Labels, other.Labels) &&
		slices.Equal(v.Redactions, other.Redactions) && (len(v.Warnings) > 0) == (len(other.Warnings) > 0)
}
