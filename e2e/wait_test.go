package e2e

import (
	"context"
	"testing"
	"time"
)

// patience only turns a hang into a failure. It says nothing about speed.
const patience = time.Minute

// await returns the result of a blocking function, or fails the test.
func await[T any](t *testing.T, what string, blocking func() T) T {
	t.Helper()
	done := make(chan T, 1)
	go func() { done <- blocking() }()
	select {
	case result := <-done:
		return result
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// eventually polls until the condition holds, or fails the test.
func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// patiently returns a context for one request.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
