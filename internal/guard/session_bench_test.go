package guard

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
)

// BenchmarkSession decides a call in a young session and in an old one. Their calls came 5 s apart.
func BenchmarkSession(b *testing.B) {
	everyCall := filepath.Join(b.TempDir(), "p.rego")
	rule := "package mcphost.call\ndeny contains \"no\" if { some call in input.session.recent; call.tool == \"fetch\" }"
	if err := os.WriteFile(everyCall, []byte(rule), 0o600); err != nil {
		b.Fatal(err)
	}
	limits := map[string]json.RawMessage{"calls_per_minute": []byte("30"), "calls_per_session": []byte("1000000")}
	for _, c := range []struct {
		name    string
		options opa.Options
	}{
		{"quota", opa.Options{Sources: []string{"builtin:quota"}, Settings: limits}},
		{"untrusted-content", opa.Options{Sources: []string{"builtin:untrusted-content"}}},
		{"every-recent-call", opa.Options{Sources: []string{everyCall}}},
	} {
		set, err := opa.Load(c.options)
		if err != nil {
			b.Fatal(err)
		}
		for _, calls := range []int{10, 100_000} {
			b.Run(fmt.Sprintf("%s/after=%d", c.name, calls), func(b *testing.B) {
				h := sessionAfter(b, calls)
				in := opa.Input{"server": []byte(`{"name":"s"}`), "tool": []byte(`{"name":"t","read_only":true,"open_world":false}`), "arguments": []byte("{}")}
				for b.Loop() {
					in["session"] = h.Input(sessionView(set, opa.Call))
					if decision, err := set.Decide(b.Context(), opa.Call, in); !decision.Allowed {
						b.Fatal(decision, err)
					}
				}
			})
		}
	}
}

func sessionAfter(b *testing.B, calls int) *history.History {
	now := time.Now()
	h := &history.History{Clock: func() time.Time { return now }}
	for range calls {
		if err := h.Commit([]string{"private-data"}, &history.Call{Server: "s", Tool: "t"}, nil); err != nil {
			b.Fatal(err)
		}
		now = now.Add(5 * time.Second)
	}
	return h
}
