package opa

import (
	"fmt"
	"strings"
	"testing"
)

func TestHostThatNeverMatchesDoesNotLoad(t *testing.T) {
	for test, want := range map[string]string{
		`== "example.com"`: "<nil>", `== "2001:db8::1"`: "<nil>", `== ""`: "<nil>", `in {"localhost", "127.0.0.1"}`: "<nil>",
		`== "127.0.0.1"`: `write "localhost"`, `== "::1"`: `write "localhost"`, `== "Example.com."`: `write "example.com"`,
		`in {"a.test", "b.test:22"}`: `write "b.test"`, `!= "https://a.test/"`: `write "a.test"`, `== "[2001:db8::1]"`: `write "2001:db8::1"`,
		`== "*.a.test"`: "glob.match",
	} {
		_, err := Load(Options{Sources: []string{writePolicy(t, "package mcphost.connect\ndeny contains `no` if input.host "+test)}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", test, err, want)
		}
	}
}
