package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/mcptest"
)

func toolResult(id int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":%q}]}}`+"\n", id, text)
}

// tried runs "plugin run --json", and returns its reports and all that it printed.
func (a *author) tried(t *testing.T, status int, stdin string, args ...string) (reports []engine.TrialReport, output string) {
	t.Helper()
	output = a.run(t, status, stdin, append([]string{"mcphost", "plugin", "run", "--json"}, args...)...)
	for line := range strings.Lines(output) {
		var r engine.TrialReport
		if json.Unmarshal([]byte(line), &r) == nil {
			reports = append(reports, r)
		}
	}
	return reports, output
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %s in:\n%s", part, got)
		}
	}
}

// testPluginRun needs the probe in p.wasm.
func testPluginRun(t *testing.T, a *author) {
	t.Helper()
	t.Run("places each line", func(t *testing.T) { testPlacing(t, a) })
	t.Run("a recording", func(t *testing.T) { testRecordedTrial(t, a) })

	t.Run("several plugins, and secrets", func(t *testing.T) {
		token := mcptest.Token(1)
		stdin := strings.Replace(toolCall(1, "tell"), `"b"`, `"`+token+`"`, 1) + toolResult(1, token)
		a.write(t, "trial.jsonc", `{"mcphost": {"plugins": [{"path": "p.wasm", "name": "first", "secrets": true}]}}`)
		reports, output := a.tried(t, 0, stdin, "--config", "trial.jsonc", "p.wasm")
		if len(reports) != 2 || len(reports[1].By) != 2 || strings.Contains(output, token) {
			t.Fatalf("got:\n%s", output)
		}
		const marker = "[REDACTED:github-pat:0000000000000001]"
		wantText(t, output, "p.wasm: [REDACTED:github-pat:0000000000000000]\n", "p.wasm: [REDACTED:github-pat:0000000000000000]!\n")
		wantText(t, string(reports[0].Message), marker+"!!")
		wantText(t, string(reports[1].Message), marker+"!!")
		wantText(t, string(reports[1].Facts), `"first":{"masked":false,"text":"`+marker+`"}`, `"p":{"masked":true,"text":"`+marker+`!"}`)
	})

	t.Run("expect", func(t *testing.T) {
		stdin := toolCall(1, "edit") + toolResult(1, "a") + "not JSON\n"
		expecting := []string{"mcphost", "plugin", "run", "p.wasm", "--expect", "expected"}
		text := a.run(t, 1, stdin, expecting[:4]...)
		_, asJSON := a.tried(t, 1, stdin, "p.wasm")
		asPowerShell := func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return saved
		}
		for _, saved := range []string{asJSON, asPowerShell(text)} {
			a.write(t, "expected", saved)
			wantText(t, a.run(t, 0, asPowerShell(stdin), expecting...), "3 messages, as expected")
		}
		wantText(t, a.run(t, 1, strings.Replace(stdin, "edit", "ask", 1), expecting...), "\n-1: replace", "\n+1: ask", "differs from expected")
		a.write(t, "expected", "")
		wantText(t, a.run(t, 1, "", expecting...), "nothing to compare")
	})
}

func testPlacing(t *testing.T, a *author) {
	t.Helper()
	cases := []struct{ line, want string }{
		{`{"id":1,"method":"tools/call","params":{"name":"a"}}`, "call client tools/call a"},
		{`{"id":1,"method":"roots/list"}`, "message server roots/list"},
		{`{"id":1,"result":{}}`, "message client roots/list"}, // the latest request with that id
		{`server: {"id":1,"method":"ping"}`, "message server ping"},
		{`server: {"id":1,"result":{"content":[]}}`, "result server tools/call a"},
		{`{"id":1,"result":{}}`, "message client ping"},
		{`{"method":"notifications/progress"}`, "message server notifications/progress"},
		{`client:{"method":"notifications/progress"}`, "message client notifications/progress"},
		{`{"method":"notifications/initialized"}`, "message client notifications/initialized"},

		{`{"id":2,"method":"tools/call","params":{"name":"slow"}}`, "call client tools/call slow"},
		{`{"id":2,"result":{"task":{"taskId":"T"}}}`, "message server tools/call slow"},
		{`{"method":"notifications/tasks","params":{"taskId":"T","result":{"content":[]}}}`, "result server notifications/tasks slow"},
		{`{"id":3,"method":"tasks/result","params":{"taskId":"T"}}`, "message client tasks/result"},
		{`{"id":3,"result":{"content":[]}}`, "result server tasks/result slow"},
	}
	var stdin strings.Builder
	for _, c := range cases {
		stdin.WriteString(strings.Replace(c.line, "{", `{"jsonrpc":"2.0",`, 1) + "\n")
	}
	reports, output := a.tried(t, 0, stdin.String(), "p.wasm")
	if len(reports) != len(cases) {
		t.Fatalf("got:\n%s", output)
	}
	for i, r := range reports {
		if got := strings.TrimSpace(strings.Join([]string{r.Point, string(r.From), r.Method, r.Tool}, " ")); got != cases[i].want {
			t.Errorf("%s: got %s, want %s", cases[i].line, got, cases[i].want)
		}
	}
}

func testRecordedTrial(t *testing.T, a *author) {
	t.Helper()
	for _, server := range []string{"one", "two"} {
		a.run(t, 1, "", "mcphost", "call", "count", "--name", server, "--record", "traffic.jsonl", "--", "mcphost", "demo-server")
	}
	recorded, err := os.ReadFile(filepath.Join(a.dir, "traffic.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	// A call that has waited for a person is recorded twice, and a full disk may cut a line.
	lines := slices.Collect(strings.Lines(string(recorded)))
	call := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"call":1`) })
	damaged := strings.Join(slices.Insert(lines, call, lines[call]), "") + `{"recording":1,"ev`
	facts := func(reports []engine.TrialReport) (all string) {
		for _, r := range reports {
			all += strings.NewReplacer(`{"p":{"seen":"`, "", `","server":"`, " ", `"}}`, ";").Replace(string(r.Facts))
		}
		return all
	}

	// Each run has a state of its own.
	reports, output := a.tried(t, 1, damaged, "p.wasm")
	if got := facts(reports); got != "x one;xx one;x two;xx two;" || strings.Count(output, `"error"`) != 2 {
		t.Errorf("got the facts %s, from:\n%s", got, output)
	}
	wantText(t, output, "recording is damaged")
	if reports, output := a.tried(t, 0, string(recorded), "p.wasm", "--name", "two"); facts(reports) != "x two;xx two;" {
		t.Errorf("got:\n%s", output)
	}
	_, output = a.tried(t, 2, string(recorded), "p.wasm", "--name", "three")
	wantText(t, output, `no message of a server "three"`)
}
