package guest

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Point is a class of messages. Each message is in exactly one.
type Point string

// The points.
const (
	OnCall    Point = "call"    // a tools/call request
	OnResult  Point = "result"  // its result or error, also inside a task
	OnMessage Point = "message" // all others, in both directions
)

// A Message is one JSON-RPC message on its way.
type Message struct {
	Point  Point
	From   string // "client" or "server"
	Kind   string // "request", "notification" or "response"
	Method string // a response has its request's
	Server string // the server's name
	Tool   string // the tool's name, for a call or a result
	Raw    string // the whole message, as JSON
}

// Decode reads the value at a JSON Pointer, such as "/params/arguments", into
// v. It is [json.Unmarshal], except that a number in an interface becomes a
// [json.Number] and so keeps its digits. If there is no such value, v is left as
// it is.
func (m Message) Decode(pointer string, v any) error {
	names := splitPointer(pointer)
	for path, value := range values(m.Raw) {
		if len(path) == len(names) && path.isUnder(names) {
			return decode(m.Raw[value.start:value.end], v)
		}
	}
	return nil
}

// Arguments reads the arguments of the call into v, as [Message.Decode] does. It works
// at [OnCall] and at [OnResult], and elsewhere leaves v as it is.
func (m Message) Arguments(v any) error {
	if m.Point == OnCall {
		return m.Decode("/params/arguments", v)
	}
	if arguments := hostArguments(); arguments != "" {
		return decode(arguments, v)
	}
	return nil
}

func decode(text string, v any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(v)
}

// Rewrite passes strings of the message through edit, in order. It returns
// [Pass] if none changed, and otherwise a replacement that differs only inside
// the changed strings: numbers, keys, their order and unknown members all stay.
//
// With no pointers, edit gets the message's texts: every string in a call's
// arguments, in structuredContent, and in the data of an error or a log entry;
// and each text, title, description, message, statusMessage, instructions and
// systemPrompt elsewhere.
//
// With JSON Pointers, it gets every string at or below them. A * stands for any
// one key or index, as in "/result/tools/*/description".
//
// It never gets keys, base64 payloads, or the protocol's ids, cursors, progress
// tokens and requestState.
func (m Message) Rewrite(edit func(text string) string, pointers ...string) Verdict {
	scopes := make([][]string, len(pointers))
	for i, pointer := range pointers {
		scopes[i] = splitPointer(pointer)
	}
	var edited strings.Builder
	copied := 0
	for path, value := range values(m.Raw) {
		if m.Raw[value.start] != '"' {
			continue
		}
		start, end := value.start+1, value.end-1
		spelt := m.Raw[start:end]
		chosen := len(scopes) == 0 && path.isText() || slices.ContainsFunc(scopes, path.isUnder)
		if !chosen || path.isHandle() || path.isPayload(spelt) {
			continue
		}
		before := unescape(spelt)
		after := edit(before)
		if after == before {
			continue
		}
		if copied == 0 {
			edited.Grow(len(m.Raw) + len(m.Raw)/16)
		}
		edited.WriteString(m.Raw[copied:start])
		spellingOf(spelt).write(&edited, after)
		copied = end
	}
	if copied == 0 {
		return Pass()
	}
	edited.WriteString(m.Raw[copied:])
	return Replace(edited.String())
}
