package plugins_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/mcphost/mcphost/plugins"
)

// defaults are the limits that mcphost runs with.
func defaults(path string) plugins.Options {
	return plugins.Options{Path: path, Timeout: 10 * time.Second, Memory: 512 << 20, MaxOutput: 64 << 20, CacheDir: shared}
}

func benchmarkFilter(b *testing.B, path string) {
	p, message := open(b, defaults(path)), []byte(document(200))
	meta := plugins.Meta{Point: "result", From: "server", Kind: "response", Method: "tools/call", Server: "db", Tool: "query"}
	b.ReportAllocs()
	for b.Loop() {
		if verdict, err := p.Filter(b.Context(), meta, message); err != nil || verdict.Action != plugins.Pass {
			b.Fatal(verdict, err)
		}
	}
}

func benchmarkLoad(b *testing.B, o plugins.Options) {
	open(b, o)
	for b.Loop() {
		p, err := plugins.Load(b.Context(), o)
		if err != nil {
			b.Fatal(err)
		}
		p.Close()
	}
}

// benchmarkMetering alternates the two forms, and compares the best time of
// each, which a busy machine disturbs least.
func benchmarkMetering(b *testing.B, path, tool, text string) {
	p, reference, message := open(b, defaults(path)), unmetered(b, wazero.NewRuntimeConfig(), path), []byte(text)
	metered, plain := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for b.Loop() {
		start := time.Now()
		if _, err := p.Filter(context.Background(), plugins.Meta{Tool: tool}, message); err != nil {
			b.Fatal(err)
		}
		middle := time.Now()
		reference(tool, message)
		metered, plain = min(metered, middle.Sub(start)), min(plain, time.Since(middle))
	}
	b.ReportMetric(float64(metered), "ns/op")
	b.ReportMetric(float64(metered)/float64(plain), "x-unmetered")
}

func BenchmarkFilterEmpty(b *testing.B) { benchmarkFilter(b, write(b, guest{}.Encode())) }

func BenchmarkFilterGo(b *testing.B) { benchmarkFilter(b, goGuest(b, plugins.Options{}).Path) }

func BenchmarkCachedLoadGo(b *testing.B) { benchmarkLoad(b, goGuest(b, defaults(""))) }

func BenchmarkColdLoadGo(b *testing.B) {
	benchmarkLoad(b, plugins.Options{Path: goGuest(b, plugins.Options{}).Path})
}

func BenchmarkMeteringGo(b *testing.B) {
	benchmarkMetering(b, goGuest(b, plugins.Options{}).Path, "reencode", document(1<<14))
}
