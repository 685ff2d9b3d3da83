package wire

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A RefusalCode is the kind of a refusal.
type RefusalCode string

// The kinds of refusal.
const (
	Denied           RefusalCode = "denied"
	OverLimit        RefusalCode = "limit"
	TimedOut         RefusalCode = "timeout"
	Invalid          RefusalCode = "invalid"
	PolicyError      RefusalCode = "policy_error"
	ApprovalDeclined RefusalCode = "approval_declined"
	StorageError     RefusalCode = "storage_error"
	PluginError      RefusalCode = "plugin_error"
	ApprovalRequired RefusalCode = "approval_required"
	Unavailable      RefusalCode = "server_unavailable"
	Unauthorized     RefusalCode = "auth"
)

// RefusalCodes lists them all.
var RefusalCodes = []RefusalCode{
	Denied, OverLimit, TimedOut, Invalid, PolicyError, ApprovalDeclined, StorageError, PluginError, ApprovalRequired, Unavailable, Unauthorized,
}

// An Outcome tells the sender of a refused request what became of it.
type Outcome string

// The outcomes.
const (
	NotRun  Outcome = "not_run"
	Ran     Outcome = "ran" // the answer was withheld
	Unknown Outcome = "unknown"
)

const (
	// Namespace starts the ids and keys that only mcphost may use.
	Namespace = "mcphost/"
	// MetaRefusal is the key of _meta under which a tool's result holds a refusal.
	MetaRefusal = Namespace + "refusal"
)

// InNamespace reports whether an id or key is one of mcphost's, in any letter case.
func InNamespace(name string) bool {
	return len(name) >= len(Namespace) && strings.EqualFold(name[:len(Namespace)], Namespace)
}

// A Refusal says why a message did not pass. A model reads it, so mcphost's
// own reasons never quote the server.
type Refusal struct {
	Code       RefusalCode `json:"code"`
	Reasons    []string    `json:"reasons"`
	Limit      string      `json:"limit,omitempty"`
	ApprovalID string      `json:"approval_id,omitempty"`
	Outcome    Outcome     `json:"outcome"`

	Advice  string   `json:"-"` // what to do, where the reasons are a policy's
	Detail  string   `json:"-"` // for the log only
	Sources []string `json:"-"` // the policies or plugins behind it, for the audit log
	AsError bool     `json:"-"` // the protocol wants an error, even for a call
}

// Refuse returns a refusal with one reason.
func Refuse(code RefusalCode, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reasons: []string{fmt.Sprintf(format, args...)}}
}

// RefuseInvalid returns the refusal of a message that breaks the protocol.
func RefuseInvalid(cause error) *Refusal {
	refusal := Refuse(Invalid, "the message was refused because %v", cause)
	refusal.Detail = Detail(cause)
	return refusal
}

// SessionEnded returns the refusal of whatever the end of a session cuts short.
func SessionEnded() *Refusal {
	return Refuse(Unavailable, "the session ended before the server answered")
}

// And combines two refusals of one message, either of which may be nil. Those of
// one code add up. Otherwise a denial wins, or else the first.
func (r *Refusal) And(other *Refusal) *Refusal {
	switch {
	case r == nil:
		return other
	case other == nil:
		return r
	case other.Code == r.Code:
		both := *r
		both.Reasons = union(r.Reasons, other.Reasons)
		both.Sources = union(r.Sources, other.Sources)
		return &both
	case other.Code == Denied:
		return other
	}
	return r
}

func union(a, b []string) []string {
	return append(slices.Clone(a), slices.DeleteFunc(slices.Clone(b), func(s string) bool { return slices.Contains(a, s) })...)
}

// Summary returns the code, the reasons and the advice on one line.
func (r *Refusal) Summary() string {
	text := string(r.Code) + ": " + strings.Join(r.Reasons, "; ")
	if r.Advice != "" {
		text += ". " + r.Advice
	}
	return text
}

// String is what the operator reads.
func (r *Refusal) String() string {
	text := r.Summary()
	if r.Detail != "" {
		text += " (" + r.Detail + ")"
	}
	return text
}

// Quoted returns what the peer reads, as a JSON string.
func (r *Refusal) Quoted() []byte { return Quote("mcphost: " + r.Summary()) }

// ToolResult returns the refusal as the result of a call, which a model can read.
func (r *Refusal) ToolResult(outcome Outcome) []byte {
	return fmt.Appendf(nil, `{"resultType":"complete","isError":true,"content":[{"type":"text","text":%s}],"_meta":{%q:%s}}`,
		r.Quoted(), MetaRefusal, r.data(outcome))
}

// ErrorObject returns the refusal as the error of a response.
func (r *Refusal) ErrorObject(errorCode int, outcome Outcome) []byte {
	return fmt.Appendf(nil, `{"code":%d,"message":%s,"data":%s}`, errorCode, r.Quoted(), r.data(outcome))
}

func (r *Refusal) data(outcome Outcome) []byte {
	withOutcome := *r
	withOutcome.Outcome = outcome
	data, _ := json.Marshal(withOutcome) // strings always marshal
	return data
}
