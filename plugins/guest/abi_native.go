//go:build !wasm

package guest

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// A Test stands in for mcphost when a filter is called outside wasm.
type Test struct {
	Arguments string            // what [Message.Arguments] reads at [OnResult]
	Facts     string            // the JSON of the last call of [Facts]
	State     map[string]string // what [SetState] has set
}

var test = new(Test)

// NewTest starts a session with empty state, in which results answer a call with these
// arguments. There is one at a time, so tests that use it cannot run in parallel.
func NewTest(arguments string) *Test {
	test = &Test{Arguments: arguments, State: map[string]string{}}
	return test
}

func hostFacts(facts string) { test.Facts = facts }

func hostArguments() string { return test.Arguments }

func hostState(key string) string { return test.State[key] }

func hostSetState(key, value string) {
	switch {
	case value == "":
		delete(test.State, key)
	case test.State == nil:
		test.State = map[string]string{key: value}
	default:
		test.State[key] = value
	}
}

func hostMarker(label, value string) string {
	if label == "" || len(label) > 32 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		panic("guest.Marker: a label has 1 to 32 lower-case letters, digits, - and _")
	}
	digest := sha256.Sum256([]byte(value))
	return fmt.Sprintf("[REDACTED:plugin.%s:%x]", label, digest[:8])
}
