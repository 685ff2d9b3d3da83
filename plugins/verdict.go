package plugins

// Meta tells a plugin where a message is on its way.
type Meta struct {
	Point  string // "call", "result", or "message" for all others
	From   string // "client" or "server"
	Kind   string // "request", "notification" or "response"
	Method string // a response has its request's
	Server string
	Tool   string
}

// An Action is what a plugin wants done with a message.
type Action int

// The actions. Their numbers are not the ABI's, so that the zero Verdict denies.
const (
	Deny    Action = iota // refuse the message
	Pass                  // forward it unchanged
	Replace               // forward Output in its place
	Ask                   // have a person approve it; calls only
)

// A Verdict is a plugin's answer for one message. The zero Verdict denies.
type Verdict struct {
	Action Action
	// Output is the replacement, or the reason for Deny and Ask: valid UTF-8,
	// at most 4 KiB, and possibly empty. The caller owns it.
	Output []byte
}
