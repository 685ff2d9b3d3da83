//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestQuotaCountsCallsSentTogether(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"calls_per_session", "calls_per_minute"} {
		p := start(t, hosted(rogueServer(), "--policy=builtin:quota", "--set="+setting+"=3"))
		for id := range 10 {
			p.call(id, "echo", rogueArguments{Text: "passed"})
		}
		passed := 0
		for range 10 {
			line := p.readLine()
			if strings.Contains(line, "passed") {
				passed++
			} else {
				wantContains(t, "the refusal", line, "3 calls")
			}
		}
		if passed != 3 {
			t.Errorf("%d calls passed under %s=3", passed, setting)
		}
		p.finish()
	}
}

func TestUntrustedContentAsksOnceBothAreRead(t *testing.T) {
	t.Parallel()
	p := start(t, underClient(hosted(rogueServer(), "--name=s", "--policy=builtin:untrusted-content",
		`--set=public_tools=["s/echo"]`, `--set=trusted_tools=["s/later"]`)))
	send := func(id int, tool string) toolResult {
		p.call(id, tool, rogueArguments{Text: "ran"})
		return p.result(id)
	}
	send(1, "echo").wantText(t, "ran")
	send(2, "echo").wantText(t, "ran")
	send(3, "later").wantText(t, "ran")
	asked := send(4, "echo")
	asked.wantRefusal(t, refusal{Code: "approval_required", Outcome: "not_run"})
	inHome(t, p.home, "approve", "--yes", asked.Meta.Refusal.ApprovalID)
	send(5, "echo").wantText(t, "ran")
	p.finish()
}

// Each command stands in for a test server, in place of the one that it names, and must pass a call.
func TestLibraryCommandsInTheDocsWork(t *testing.T) {
	if testing.Short() {
		t.Skip("runs many commands")
	}
	t.Parallel()
	for _, page := range []string{"../docs/reference/builtin-policies.md", "../docs/guides/cookbook.md", "../docs/reference/shell.md"} {
		text, err := os.ReadFile(page)
		check(t, err)
		commands := regexp.MustCompile("(?s)```sh\nmcphost ([^`]*? -- )").FindAllStringSubmatch(string(text), -1)
		if len(commands) != strings.Count(string(text), "```sh") {
			t.Fatalf("%s has a command that this test cannot run", page)
		}
		for _, match := range commands {
			shell := []string{"sh", "-c", `exec "$0" ` + match[1] + `"$@"`, binaries.plain}
			p := start(t, command{args: append(shell, rogueServer().args...)})
			p.wantEcho(1)
			p.finish()
		}
	}
}

func TestPathAndHostPoliciesJudgeResources(t *testing.T) {
	t.Parallel()
	p := start(t, hosted(referenceServer(), "--policy=builtin:confine-paths", `--set=writable_paths=["/srv"]`,
		"--policy=builtin:protect-secret-files", "--policy=builtin:allow-hosts", `--set=allowed_hosts=["example.com"]`))
	p.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	p.receive()
	p.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	for id, c := range []struct{ method, uri, want string }{
		{"resources/read", "test://static-text", `"contents"`},
		{"resources/read", "file:///srv/a", "not found"},
		{"resources/read", "file:///srv/../etc/a", "readable_paths"},
		{"resources/subscribe", "file:///srv/%2Eenv", "may hold secrets"},
		{"resources/read", "https://other.test/a", "allowed_hosts"},
	} {
		p.send(marshal(map[string]any{"jsonrpc": "2.0", "id": id + 1, "method": c.method, "params": map[string]string{"uri": c.uri}}))
		wantContains(t, "the answer for "+c.uri, p.readLine(), c.want)
	}
	p.finish()
}
