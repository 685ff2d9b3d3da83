package guest

import (
	"cmp"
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
		if slices.EqualFunc(path, names, func(s step, name string) bool { return s.name() == name }) {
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
	if target, ok := v.(*any); ok && target != nil && *target == nil {
		*target = decodeAny(text)
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(v)
}

// decodeAny gives what encoding/json would, which in wasm takes several times as long.
func decodeAny(text string) (value any) {
	var open []any // for each depth, what the object or array there has so far
	for path, at := range values(text) {
		depth := len(path)
		for len(open) <= depth {
			open = append(open, nil)
		}
		switch spelt := text[at.start:at.end]; spelt[0] {
		case '{':
			value = cmp.Or(open[depth], any(map[string]any{}))
		case '[':
			value = cmp.Or(open[depth], any([]any{}))
		case '"':
			value = unescape(spelt[1 : len(spelt)-1])
		case 't', 'f':
			value = spelt[0] == 't'
		case 'n':
			value = nil
		default:
			value = json.Number(spelt)
		}
		if open[depth] = nil; depth > 0 {
			open[depth-1] = path[depth-1].add(open[depth-1], value)
		}
	}
	return value
}

// add puts a value in the object or array that the step leads into, which may still be nil.
func (s step) add(container, value any) any {
	if s.index >= 0 {
		array, _ := container.([]any)
		return append(array, value)
	}
	object, ok := container.(map[string]any)
	if !ok {
		object = map[string]any{}
	}
	object[s.key] = value
	return object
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
