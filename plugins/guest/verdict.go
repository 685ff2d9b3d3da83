package guest

// A Verdict says what is to become of a message. Make one with [Pass],
// [Replace], [Deny], [Ask] or [Message.Rewrite]; tests can compare them with ==.
// The zero Verdict denies.
type Verdict struct {
	Action string // "pass", "replace", "deny" or "ask"
	Output string // the replacement, or the reason
}

// Pass forwards the message as it is.
func Pass() Verdict { return Verdict{Action: "pass"} }

// Replace forwards another whole JSON-RPC message in its place, which must have
// the same kind, id, method and tool name. To change only strings, use
// [Message.Rewrite].
func Replace(message string) Verdict { return Verdict{"replace", message} }

// Deny refuses the message. The model reads the reason.
func Deny(reason string) Verdict { return Verdict{"deny", reason} }

// Ask lets a call go on only if a person approves it. It is an error at any
// point but [OnCall].
func Ask(reason string) Verdict { return Verdict{"ask", reason} }

// status returns the verdict's number in the ABI.
func (v Verdict) status() int32 {
	switch v.Action {
	case "pass":
		return 0
	case "replace":
		return 1
	case "ask":
		return 3
	}
	return 2
}
