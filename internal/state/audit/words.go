package audit

// The events.
const (
	EventLaunch    = "launch"
	EventExit      = "exit"
	EventCall      = "call"
	EventResult    = "result"
	EventApproval  = "approval"
	EventAnswer    = "answer"
	EventRefusal   = "refusal"
	EventRedaction = "redaction"
	EventLimit     = "limit"
	EventWarning   = "warning"
	EventPin       = "pin"
	EventShadow    = "shadow"
	EventReload    = "reload"
	EventSandbox   = "sandbox"
)

// The verdicts. docs/reference/audit.md says which each event has.
const (
	VerdictStarted   = "started"
	VerdictRefused   = "refused"
	VerdictForwarded = "forwarded"
	VerdictAsked     = "asked"
	VerdictWithdrawn = "withdrawn"
	VerdictDelivered = "delivered"
	VerdictError     = "error"
	VerdictCancelled = "cancelled"
	VerdictPending   = "pending"
	VerdictOnce      = "once"
	VerdictSession   = "session"
	VerdictRejected  = "rejected"
	VerdictDeclined  = "declined"
	VerdictExpired   = "expired"
	VerdictCovered   = "covered"
	VerdictRevoked   = "revoked"
	VerdictLate      = "late"
	VerdictChanged   = "changed"
	VerdictAccepted  = "accepted"
	VerdictCounted   = "counted"
	VerdictLoaded    = "loaded"
)

// Events and Verdicts list all that this release writes.
var (
	Events = []string{
		EventLaunch, EventExit, EventCall, EventResult, EventApproval, EventAnswer, EventRefusal,
		EventRedaction, EventLimit, EventWarning, EventPin, EventReload, EventShadow, EventSandbox,
	}
	Verdicts = []string{
		VerdictStarted, VerdictRefused, VerdictForwarded, VerdictAsked, VerdictWithdrawn, VerdictDelivered, VerdictError,
		VerdictCancelled, VerdictPending, VerdictOnce, VerdictSession, VerdictRejected, VerdictDeclined, VerdictExpired,
		VerdictCovered, VerdictRevoked, VerdictLate, VerdictChanged, VerdictAccepted, VerdictLoaded, VerdictCounted,
	}
)
