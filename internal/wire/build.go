package wire

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Quote returns s as a JSON string, with U+FFFD for invalid UTF-8.
func Quote(s string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return quoted
}

// A Member is a name with its value as JSON.
type Member struct {
	Name string
	JSON []byte
}

// Object returns a JSON object of those members that have a value.
func Object(members ...Member) []byte {
	object := []byte("{")
	for _, member := range members {
		if member.JSON == nil {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(append(append(object, Quote(member.Name)...), ':'), member.JSON...)
	}
	return append(object, '}')
}

// With returns the text of an object with some members put first, in the place of
// any that had their names. Those without a value are removed.
func (v Value) With(members ...Member) []byte {
	replaced := members
	for key, value := range v.Members() {
		if name := key.Text(); !slices.ContainsFunc(replaced, func(m Member) bool { return m.Name == name }) {
			members = append(members, Member{name, value.Raw()})
		}
	}
	return Object(members...)
}

// Array returns a JSON array of the given JSON values.
func Array(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Strings returns a JSON array of strings.
func Strings(texts []string) []byte {
	quoted := make([][]byte, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return Array(quoted)
}

var version = Member{"jsonrpc", []byte(`"2.0"`)}

// NewRequest returns the text of a request. Its params may be nil.
func NewRequest(id ID, method string, params []byte) []byte {
	return Object(version, Member{"id", id.JSON()}, Member{"method", Quote(method)}, Member{"params", params})
}

// NewCancel returns the text of a notification that cancels a request.
func NewCancel(id ID, reason string) []byte {
	return NewNotification(MethodCancelled, Object(Member{"requestId", id.JSON()}, Member{"reason", Quote(reason)}))
}

// NewNotification returns the text of a notification. Its params may be nil.
func NewNotification(method string, params []byte) []byte {
	return Object(version, Member{"method", Quote(method)}, Member{"params", params})
}

// NewResult returns the text of a successful response.
func NewResult(id ID, result []byte) []byte {
	return Object(version, Member{"id", id.JSON()}, Member{"result", result})
}

// NewError returns the text of a failed response, given its error object.
func NewError(id ID, object []byte) []byte {
	return Object(version, Member{"id", id.JSON()}, Member{"error", object})
}
