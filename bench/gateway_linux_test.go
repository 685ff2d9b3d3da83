//go:build interop

package main

import (
	"strings"
	"testing"
)

// BenchmarkGateways keeps -serve working.
func BenchmarkGateways(b *testing.B) {
	for b.Loop() {
		var out strings.Builder
		if err := run([]string{"-serve", "-time", "1ms"}, &out); err != nil || !strings.Contains(out.String(), "32 in flight") {
			b.Fatalf("%v\n%s", err, &out)
		}
	}
}
