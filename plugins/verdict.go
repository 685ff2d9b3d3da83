package plugins

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// Meta tells a plugin where a message is on its way.
type Meta struct {
	Point  string // "call", "result", or "message" for all others
	From   string // "client" or "server"
	Kind   string // "request", "notification" or "response"
	Method string // a response has its request's
	Server string
	Tool   string
}

func (m Meta) appendJSON(to []byte) []byte {
	for _, member := range [...][2]string{
		{`{"point":`, m.Point}, {`,"from":`, m.From}, {`,"kind":`, m.Kind},
		{`,"method":`, m.Method}, {`,"server":`, m.Server}, {`,"tool":`, m.Tool},
	} {
		// The only error is invalid UTF-8, which is replaced all the same.
		to, _ = jsontext.AppendQuote(append(to, member[0]...), member[1])
	}
	return append(to, '}')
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
	// Facts is the JSON object that the plugin has stated about the message, or nil.
	Facts []byte
}

// verdictOf reads what mcphost_v1_filter returned.
func verdictOf(answer uint32, out *output, point string) (Verdict, error) {
	const pass, replace, deny, ask = 0, 1, 2, 3
	switch {
	case answer == pass:
		return Verdict{Action: Pass}, nil
	case answer == replace && out.size == 0:
		return Verdict{}, errors.New("it answered replace but gave no message; it must call " + hostModule + ".output first")
	case answer == replace && out.tooLarge():
		return Verdict{}, fmt.Errorf("its replacement has %d bytes, and the most is %d; raise message_bytes", out.size, out.limit)
	case answer == replace:
		return Verdict{Action: Replace, Output: out.data}, nil
	case answer == deny:
		return Verdict{Action: Deny, Output: out.reason()}, nil
	case answer == ask && point == callPoint:
		return Verdict{Action: Ask, Output: out.reason()}, nil
	case answer == ask:
		return Verdict{}, fmt.Errorf("it answered ask at the point %q, but only a call can wait for approval; it must pass, replace or deny there", point)
	default:
		return Verdict{}, fmt.Errorf("it answered %d; %s must return 0 (pass), 1 (replace), 2 (deny) or 3 (ask)", int32(answer), filterExport)
	}
}
