package secrets

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"
)

func benchmarkFind(b *testing.B, s *Scanner, text []byte) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	ctx := b.Context()
	for b.Loop() {
		if _, err := s.Find(ctx, text); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	var source []byte
	eachSourceFile(b, "net/http", func(_ string, text []byte) { source = append(source, text...) })
	s := newScanner(b, Options{})
	b.Run("source", func(b *testing.B) { benchmarkFind(b, s, source) })
	b.Run("source-with-given", func(b *testing.B) {
		benchmarkFind(b, newScanner(b, Options{Given: []string{"A_KEY=" + fake(12), "B_KEY=" + fake(40)}}), source)
	})
	b.Run("short", func(b *testing.B) { benchmarkFind(b, s, shortText) })
}

// BenchmarkHostile shows linear time as the same speed at both sizes.
func BenchmarkHostile(b *testing.B) {
	s := newScanner(b, Options{})
	for _, name := range slices.Sorted(maps.Keys(hostile)) {
		for _, size := range []int{128 << 10, 1 << 20} {
			text := bytes.Repeat([]byte(hostile[name]), size/len(hostile[name]))
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) { benchmarkFind(b, s, text) })
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	b.Run("rules", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			builtinRules()
		}
	})
	b.Run("index", func(b *testing.B) {
		b.ReportAllocs()
		rules := builtinRules().rules
		for b.Loop() {
			newIndex(rules)
		}
	})
}
