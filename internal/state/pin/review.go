package pin

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// Kind is what a change is to.
type Kind string

// The kinds of change.
const (
	ChangedTool         Kind = "changed"
	NewTool             Kind = "new"
	ChangedInstructions Kind = "instructions"
)

// A Summary is what is pinned for one server.
type Summary struct {
	Server state.Server `json:"server"`
	Tools  int          `json:"tools"` // how many are pinned
	// AfterDamage means that earlier pins were lost, so a new tool may be an old one.
	AfterDamage bool     `json:"after_damage"`
	Changes     []Change `json:"changes"` // the instructions, then the tools by name
}

// A Change is a definition that differs from its pin, as it was when it was read.
type Change struct {
	// ID stands for the server, the tool and both definitions.
	ID   string
	Kind Kind
	Tool string
	Seen time.Time

	key   string
	entry entry
}

// sentChange is a Change as a gateway sends it.
type sentChange struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Entry entry  `json:"entry"`
}

// MarshalJSON includes both definitions.
func (c Change) MarshalJSON() ([]byte, error) { return json.Marshal(sentChange{c.ID, c.Kind, c.entry}) }

// UnmarshalJSON returns a change to show. Only the gateway can accept it, by its ID.
func (c *Change) UnmarshalJSON(text []byte) error {
	var sent sentChange
	if err := json.Unmarshal(text, &sent); err != nil {
		return err
	}
	if !sent.Entry.Pinned.valid() || !sent.Entry.Pending.valid() {
		return errors.New("a definition is not JSON")
	}
	*c = Change{ID: sent.ID, Kind: sent.Kind, Tool: sent.Entry.Name, Seen: sent.Entry.Pending.Seen, entry: sent.Entry}
	return nil
}

// A Store is the pins of all servers, for a person to review. It is safe for concurrent use.
type Store struct {
	log    *slog.Logger
	shared state.Store // nil for the state folder

	mu    sync.Mutex
	files map[string]*file
}

// OpenStore reads nothing yet. Damage is logged.
func OpenStore(log *slog.Logger) *Store {
	return &Store{log: log, files: map[string]*file{}}
}

// OpenShared is OpenStore for the pins of a gateway, whose store may be nil.
func OpenShared(shared state.Store, log *slog.Logger) *Store {
	s := OpenStore(log)
	s.shared = shared
	return s
}

// Servers returns those with pins, by name. An unreadable file gives an error, beside the others.
func (s *Store) Servers() ([]Summary, error) {
	ids, err := storedIDs(s.shared)
	s.mu.Lock()
	defer s.mu.Unlock()
	var summaries []Summary
	for _, id := range ids {
		if s.files[id] == nil {
			f := openFile(state.Server{ID: id}, s.shared, s.log)
			s.files[id] = &f
		}
		switch r, readErr := s.files[id].read(); {
		case readErr == nil:
			summaries = append(summaries, r.summary())
		case errors.Is(readErr, state.ErrDamaged):
			err = errors.Join(err, s.files[id].update(func(*draft) {})) // sets it aside
		case !errors.Is(readErr, fs.ErrNotExist):
			err = errors.Join(err, readErr)
		}
	}
	slices.SortStableFunc(summaries, func(a, b Summary) int { return cmp.Compare(a.Server.Name, b.Server.Name) })
	return summaries, err
}

func (r *record) summary() Summary {
	summary := Summary{Server: r.Server, Tools: r.countTools(), AfterDamage: r.AfterDamage}
	for key, e := range r.Entries {
		if !e.Pending.exists() {
			continue
		}
		kind := ChangedTool
		if key == instructionsKey {
			kind = ChangedInstructions
		} else if !e.Pinned.exists() {
			kind = NewTool
		}
		id := state.Digest(r.Server.ID, key, e.Pinned.Digest, e.Pending.Digest)[:32]
		summary.Changes = append(summary.Changes, Change{id, kind, e.Name, e.Pending.Seen, key, e})
	}
	slices.SortFunc(summary.Changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.key, b.key)) })
	return summary
}

// Accept pins exactly these definitions. Whatever the server has shown since stays pending.
// The audit log is told, with by as the way in which it was done: page, terminal or script.
func (s *Store) Accept(by string, server state.Server, changes ...Change) error {
	return s.AcceptAs(Reviewer{By: by}, server, changes...)
}

// A Reviewer is someone who accepts changes.
type Reviewer struct {
	By     string
	Caller wire.Caller
	Audit  string // the log to tell: a file, "off", or "" for the state folder
}

// AcceptAs is Accept for a gateway.
func (s *Store) AcceptAs(who Reviewer, server state.Server, changes ...Change) error {
	f := openFile(server, s.shared, s.log)
	err := f.update(func(d *draft) {
		for _, c := range changes {
			e := entry{Name: c.Tool, Pinned: c.entry.Pending, Pending: d.Entries[c.key].Pending}
			if e.Pending.Digest == e.Pinned.Digest {
				e.Pending = definition{}
			}
			d.put(c.key, e)
		}
	})
	if err == nil && who.Audit != "off" {
		s.audit(who, server, changes)
	}
	return err
}

func (s *Store) audit(who Reviewer, server state.Server, changes []Change) {
	var records []audit.Record
	for _, c := range changes {
		record := audit.Record{Event: audit.EventPin, Verdict: audit.VerdictAccepted, Tool: c.Tool, By: who.By, Approver: who.Caller.Subject, ApproverIssuer: who.Caller.Issuer}
		if c.Kind == ChangedInstructions {
			record.Reasons = []string{"the server's instructions"}
		}
		records = append(records, record)
	}
	if err := audit.Append(audit.Options{Path: who.Audit, Server: server, Log: s.log}, records...); err != nil {
		s.log.Warn("the changes were accepted, but not recorded", "error", err)
	}
}
