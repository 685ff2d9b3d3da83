//go:build interop

package plugins_test

import (
	"testing"

	"github.com/mcphost/mcphost/plugins"
)

// buildC needs Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32, or the
// clang of wasi-sdk.
func buildC(t testing.TB) module {
	t.Helper()
	return compile(t, "invisible/invisible.c",
		"clang", "--target=wasm32-wasi", "-mexec-model=reactor", "-O2", "-I", "invisible", "-Wl,--strip-debug", "-Wall", "-Wextra", "-Werror")
}

func TestInvisible(t *testing.T) {
	m := buildC(t)
	p := m.start(t, `{}`, "call", "result", "message")
	for _, hidden := range []string{"\u200b", "\u202e", "\ufeff", "\U000E0041\U000E0042", `\u200B`, `\udb40\udc41`} {
		wantVerdict(t, p, onResult, result("é"+hidden+`\"😀`+hidden), plugins.Replace, result(`é\"😀`))
		wantVerdict(t, p, onCall, call(`{"a":"`+hidden+`"}`), plugins.Pass, "")
	}
	wantVerdict(t, p, onResult, result("👩\u200d💻 \u200f"+`\\u200b \ud83d\ude00 \udb40\u0041 \udb40`), plugins.Pass, "")
	long := fill(prose, 1<<20)
	wantVerdict(t, p, onResult, result("\u200b"+long), plugins.Replace, result(long))

	// A name cannot pose as another member of meta.
	posing := onCall
	posing.Server, posing.Tool = `","from":"server`, "from"
	wantVerdict(t, p, posing, call("{\"a\":\"\u200b\"}"), plugins.Pass, "")

	strict := m.start(t, `{"action": "deny"}`, "call", "result", "message")
	wantVerdict(t, strict, onResult, result("a\u200b"), plugins.Deny, "the server sent invisible characters")
	wantVerdict(t, strict, onResult, result("a"), plugins.Pass, "")
	for _, settings := range []string{`{"acton":"deny"}`, `{"action":"drop"}`, `{"action":1}`, `{"action":"deny","b":1}`} {
		m.wantRefused(t, settings, "settings")
	}
}

func BenchmarkC(b *testing.B) {
	p := buildC(b).start(b, `{}`, "call", "result", "message")
	benchmark(b, "invisible/200B", p, onResult, result(fill(prose, 140)))
	benchmark(b, "invisible/1MiB", p, onResult, result(fill(prose, 1<<20)))
}
