// Package audit keeps the audit log: JSON Lines in which each record names the
// hash of the one before. docs/reference/audit.md gives the format.
package audit

import (
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

const version = 1

// A Record is one thing that happened. Its texts must hold no secrets.
type Record struct {
	Event     string `json:"event"`
	Call      int    `json:"call,omitempty"` // numbers the calls of one run
	From      string `json:"from,omitempty"`
	Method    string `json:"method,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Arguments string `json:"arguments,omitempty"` // from [Log.Digest]
	Verdict   string `json:"verdict,omitempty"`

	Targets       Targets `json:"targets,omitzero"`
	FullArguments string  `json:"full_arguments,omitempty"` // JSON, unless it was cut

	Session string `json:"session,omitempty"` // the client's connection
	Client  string `json:"client,omitempty"`  // its name and version, as it gives them
	Caller  string `json:"caller,omitempty"`  // the verified subject of a remote client
	Issuer  string `json:"issuer,omitempty"`  // of that subject
	By      string `json:"by,omitempty"`      // how a person answered: client, page, terminal or script

	// Who answered, if a gateway has verified that.
	Approver       string `json:"approver,omitempty"`
	ApproverIssuer string `json:"approver_issuer,omitempty"`

	Rules Rules `json:"rules,omitzero"`

	Sandbox *state.Sandbox `json:"sandbox,omitempty"` // of a launch

	// Of a refusal.
	Code    string `json:"code,omitempty"`
	Limit   string `json:"limit,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"` // it was not enforced

	Reasons []string `json:"reasons,omitempty"`
	// Sources are the policies or plugins behind the verdict.
	Sources    []string       `json:"sources,omitempty"`
	ApprovalID string         `json:"approval_id,omitempty"`
	Redactions map[string]int `json:"redactions,omitempty"` // by rule
	ChangedBy  []string       `json:"changed_by,omitempty"` // the plugins that have replaced the message, in order
	Duration   time.Duration  `json:"duration_ns,omitempty"`
	Status     *int           `json:"status,omitempty"` // of an exit
	Shadow     *Shadow        `json:"shadow,omitempty"`
	// Repeats is set if the record stands for that many like it, which were not written.
	Repeats int `json:"repeats,omitempty"`
}

// Targets are what a call's arguments name.
type Targets struct {
	Paths    []string `json:"paths,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
	Programs []string `json:"programs,omitempty"`
	SQL      []string `json:"sql,omitempty"` // verbs
	Tables   []string `json:"tables,omitempty"`
	Partial  bool     `json:"partial,omitempty"` // the arguments were too large to read in full
}

// All returns the targets in the order in which people read them.
func (t Targets) All() []string { return slices.Concat(t.Programs, t.SQL, t.Tables, t.Paths, t.Hosts) }

// Rules are the policies and plugins in force. Only the first record of a file that
// has a Digest keeps the lists.
type Rules struct {
	Digest   string   `json:"digest"` // of both lists
	Policies []Source `json:"policies,omitempty"`
	Plugins  []Source `json:"plugins,omitempty"`
	// Revisions are those of the bundles among the policies, by name. Every record keeps them.
	Revisions map[string]string `json:"revisions,omitempty"`
}

// A Source is a policy or a plugin.
type Source struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// An Entry is a Record as it is stored.
type Entry struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Run     string    `json:"run"` // one for each Log
	Seq     int       `json:"seq"` // counts a run's records from 1
	Server  Server    `json:"server"`
	Record
	Origin // left out of results
	// Continues is set if the call has earlier records, which goes without saying for a result.
	Continues bool `json:"continues,omitempty"`
	Cut       bool `json:"cut,omitempty"` // some field was too long
	Link

	Line []byte `json:"-"` // as it was read, with any members that a later version added
}

// An Origin is the process that wrote a record.
type Origin struct {
	User    string `json:"user,omitempty"`
	Host    string `json:"host,omitempty"`
	Release string `json:"mcphost,omitempty"` // its version
}

// A Server is a state.Server whose command is only in launches and in a file's first record.
type Server struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Command []string `json:"command,omitempty"`
}

// A Link is an entry's place in the chain.
type Link struct {
	Lost  int    `json:"lost,omitempty"`  // how many records of this run could not be written just before
	First bool   `json:"first,omitempty"` // no record precedes it in its file
	Prev  string `json:"prev,omitempty"`
}
