package host_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/host"
)

var resultSizes = map[string]int{"small": 20, "64KiB": 64 << 10, "1MiB": 1 << 20}

// serveFromMemory answers a call of each tool in resultSizes with that much text.
func serveFromMemory() {
	const source = "\tif err := srv.Serve(l); err != nil {\n\t\treturn fmt.Errorf(\"serving %s: %w\", addr, err)\n\t}\n"
	results := map[string]string{"": `{"tools":[{"name":"small"},{"name":"64KiB"},{"name":"1MiB"}]}`}
	for name, size := range resultSizes {
		text, _ := json.Marshal(strings.Repeat(source, size/len(source)+1)[:size])
		results[name] = fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, text)
	}
	out := bufio.NewWriterSize(os.Stdout, 2<<20)
	for in := json.NewDecoder(os.Stdin); ; out.Flush() {
		var request struct {
			ID     json.RawMessage
			Params struct{ Name string }
		}
		if in.Decode(&request) != nil {
			return
		}
		fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, results[request.Params.Name])
	}
}

// BenchmarkCall times one call at a time, over pipes, to a child process. The
// relay's cost is the difference from "direct".
func BenchmarkCall(b *testing.B) {
	rule := filepath.Join(b.TempDir(), "rule.rego")
	if err := os.WriteFile(rule, []byte("package mcphost.call\ndeny contains \"no\" if input.arguments.path == \"/etc\""), 0o600); err != nil {
		b.Fatal(err)
	}
	relay := func(policies ...string) func(*os.File, *os.File) error {
		return func(in, out *os.File) error {
			return host.Run(b.Context(), host.Config{Command: []string{os.Args[0], "serve"}, Policies: policies}, in, out)
		}
	}
	direct := func(in, out *os.File) error {
		server := exec.Command(os.Args[0], "serve")
		server.Stdin, server.Stdout = in, out
		return server.Run()
	}
	for _, size := range []string{"small", "64KiB", "1MiB"} {
		b.Run(size+"/direct", func(b *testing.B) { benchmarkCalls(b, size, direct) })
		b.Run(size+"/relay", func(b *testing.B) { benchmarkCalls(b, size, relay()) })
		b.Run(size+"/one-rule", func(b *testing.B) { benchmarkCalls(b, size, relay(rule)) })
	}
}

func benchmarkCalls(b *testing.B, tool string, serve func(in, out *os.File) error) {
	pipe := func() (*os.File, *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { r.Close(); w.Close() })
		return r, w
	}
	in, requests := pipe()
	responses, out := pipe()
	done := make(chan error)
	go func() { done <- serve(in, out) }()

	lines := bufio.NewReaderSize(responses, 2<<20)
	request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"path":"/srv"}}}` + "\n"
	call := func() {
		_, _ = io.WriteString(requests, request)
		if line, err := lines.ReadSlice('\n'); err != nil || len(line) < resultSizes[tool] || bytes.Contains(line[:60], []byte("resultType")) {
			b.Fatalf("got %.200s, %v", line, err)
		}
	}
	call()
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
	requests.Close()
	if err := <-done; err != nil {
		b.Fatal(err)
	}
}
