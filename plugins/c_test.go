//go:build interop

package plugins_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcphost/mcphost/plugins"
)

var simd = []string{"-O3", "-msimd128", "-mbulk-memory", "-msign-ext", "-mnontrapping-fptoint"}

func cGuest(t testing.TB, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.wasm")
	args := append([]string{"--target=wasm32-wasi", "-mexec-model=reactor", "-O2", "-o", path, "testdata/guest.c"}, flags...)
	if output, err := exec.Command("clang", args...).CombinedOutput(); err != nil {
		t.Fatalf("this test needs clang, lld, wasi-libc and libclang-rt-dev-wasm32: %v\n%s", err, output)
	}
	return path
}

func TestMeteringLeavesCGuestUnchanged(t *testing.T) {
	messages := []string{"", `{"a":"forbidden"}`, "m" + document(5<<19)}
	for _, work := range "dfhmqsu{" {
		messages = append(messages, string(work), string(work)+document(200), string(work)+document(1<<12+20))
	}
	for name, flags := range map[string][]string{"optimised": nil, "debug": {"-O0", "-g"}, "SIMD": simd} {
		t.Run(name, func(t *testing.T) { compare(t, plugins.Options{Path: cGuest(t, flags...)}, []string{""}, messages) })
	}
}

func TestCStdioReachesTheLogInTime(t *testing.T) {
	var log recorder
	p := open(t, plugins.Options{Path: cGuest(t), Log: &log})
	expect(t, p, "p1", plugins.Pass, "")
	expect(t, p, "p12", plugins.Pass, "")
	if got := log.take(); !slices.Equal(got, []string{"2 bytes\n", "3 bytes\n"}) {
		t.Errorf("the log has %q", got)
	}
}

func BenchmarkFilterC(b *testing.B) { benchmarkFilter(b, cGuest(b)) }

func BenchmarkCachedLoadC(b *testing.B) { benchmarkLoad(b, defaults(cGuest(b))) }

func BenchmarkMeteringC(b *testing.B) {
	plain, vector, text := cGuest(b), cGuest(b, simd...), document(1<<18)
	for _, c := range []struct{ name, path, message string }{
		{"depth", plain, "d" + text},
		{"hash", plain, "h" + text},
		{"search", plain, text},
		{"upper", plain, "u" + text},
		{"sort", plain, "s" + text[:1<<11]},
		{"recursion", plain, "f" + text[:23]},
		{"simd", vector, "q" + text},
		{"bulk", vector, "m" + text},
	} {
		b.Run(c.name, func(b *testing.B) { benchmarkMetering(b, c.path, "", c.message) })
	}
}
