// Package approval keeps the requests that wait for a person, and that person's
// answers, where every mcphost of the user can find them.
package approval

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

// Kind is what a record asks to do.
type Kind string

// The kinds of record.
const (
	Call   Kind = "call"
	Launch Kind = "launch"
	// Connect is a sandboxed server's connection. Its record has HOST:PORT in the place of a tool.
	Connect Kind = "connection"
)

// A Decision is a person's answer.
type Decision string

// The decisions. A launch is approved with Once, which for it lasts.
const (
	Undecided Decision = ""
	Once      Decision = "once"
	Session   Decision = "session" // this tool, for these reasons, with any arguments
	Reject    Decision = "reject"
)

// Lifetime is how long a record waits for its answer, and an answer for its call.
const Lifetime = 10 * time.Minute

// A Record is one thing that needs approval.
type Record struct {
	ID      string       `json:"id"`
	Kind    Kind         `json:"kind"`
	Server  state.Server `json:"server"`
	Folder  string       `json:"folder"` // where the server runs
	Tool    string       `json:"tool,omitempty"`
	Reasons []string     `json:"reasons"`
	Created time.Time    `json:"created"`
	Expires time.Time    `json:"expires,omitzero"` // never, for an approved launch

	// Binding is a digest of all else that an approval is for: a call's
	// arguments, or a launch's executable and environment names.
	Binding string `json:"binding"`
	// Executable is the SHA-256 of the program to launch.
	Executable string `json:"executable,omitempty"`

	// Caller is who asked, if a gateway has verified that. Nobody else can use the approval.
	Caller *wire.Caller `json:"caller,omitempty"`
	// Memory is how long that caller's grant for the session would last. Zero is no end.
	Memory time.Duration `json:"-"`
	// Prompts are the digests of the requestStates that may still bring the caller's answer.
	Prompts []string `json:"prompts,omitempty"`

	// Run names the client's session that asked, or the caller.
	Run string `json:"run,omitempty"`
	// HeldUntil is set while a call waits on this very record, which is then
	// neither shared with identical calls nor dropped to make room.
	HeldUntil time.Time `json:"held_until,omitzero"`

	// Origins are those of the latest calls that asked. What they started cannot approve.
	Origins []Origin `json:"origins,omitempty"`
	// ApproveWith lists the ways in which it may be approved. Nil means all.
	ApproveWith []string `json:"approve_with,omitzero"`
	// Barred is why mcphost.approval does not let the local user approve. A gateway
	// judges other approvers when they answer.
	Barred []string `json:"barred,omitempty"`
	// Audit is the log of the mcphost that asked: a file, "off", or "" for the state folder.
	Audit string `json:"audit,omitempty"`

	Decision Decision     `json:"decision,omitempty"`
	By       Way          `json:"by,omitempty"`
	Lines    [][]Process  `json:"lines,omitempty"`    // as in the Answerer
	Approver *wire.Caller `json:"approver,omitempty"` // likewise
}

// The scopes that let someone answer through a gateway. The second includes the first.
const (
	ApproveScope = "mcphost.approve"
	AdminScope   = "mcphost.admin"
)

// Scope returns the least one that may answer r.
func (r *Record) Scope() string {
	if r.Kind == Launch {
		return AdminScope
	}
	return ApproveScope
}

// Approved reports whether a person has said yes.
func (r *Record) Approved() bool { return r.Decision == Once || r.Decision == Session }

func (r *Record) expired(now time.Time) bool { return !r.Expires.IsZero() && now.After(r.Expires) }

func (r *Record) sameSubject(other *Record) bool {
	return r.Kind == other.Kind && r.Server.ID == other.Server.ID && r.Folder == other.Folder && r.Tool == other.Tool && r.sameCaller(other)
}

func (r *Record) sameCaller(other *Record) bool {
	if r.Caller == nil || other.Caller == nil {
		return r.Caller == other.Caller
	}
	return r.Caller.Is(*other.Caller)
}

func (r *Record) answerer() Answerer { return Answerer{Way: r.By, Lines: r.Lines, Caller: r.Approver} }

// grants reports whether r is an approval that covers wanted. The answerer is checked
// again, or a client could approve the same call of another and then use that.
func (r *Record) grants(wanted *Record) bool {
	return r.Approved() && r.sameSubject(wanted) && (r.Kind == Launch || Covers(r.Reasons, wanted.Reasons)) &&
		(r.Binding == wanted.Binding || r.Decision == Session && r.Run == wanted.Run) &&
		wanted.MayApprove(r.answerer()) == nil
}

// Covers reports whether a person who has seen some reasons has seen all of these.
func Covers(seen, reasons []string) bool {
	return !slices.ContainsFunc(reasons, func(reason string) bool { return !slices.Contains(seen, reason) })
}

// newID returns an id that is short enough to type.
func newID() string {
	id := make([]byte, 4)
	rand.Read(id)
	return hex.EncodeToString(id)
}
