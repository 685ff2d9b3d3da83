package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoStateOfACandidateStopsACall(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for reloads and for a timeout")
	}
	t.Parallel()
	candidate := filepath.Join(t.TempDir(), "next.rego")
	c := negotiate(t, hosted(command{args: []string{binaries.plain, "demo-server"}}, "--shadow="+candidate, "--limit=policy_timeout=2s"), handshakeEra)
	reloads := 0
	publish := func(rules string) {
		check(t, os.WriteFile(candidate, []byte("package mcphost.call\n"+rules), 0o600))
		reloads++
		eventually(t, "a reload", func() bool { return c.log.count("reloaded the shadow policies") == reloads })
	}
	wantSummary := func(want string) {
		t.Helper()
		wantContains(t, "the result", c.callTool("list_notes", map[string]any{}).text(), "groceries")
		eventually(t, want, func() bool { return strings.Contains(inHome(t, c.home, "policy", "shadow"), want) })
	}

	c.awaitLog("the shadow policies judge nothing until they load")
	wantContains(t, "the result", c.callTool("read_note", map[string]any{"name": "draft"}).text(), "Dear all")
	publish(`deny contains "no lists" if input.tool.name == "list_notes"`)
	wantSummary("1  allow -> deny: no lists (" + candidate + ")")

	check(t, os.WriteFile(candidate, []byte("package mcphost.call\ndeny contains"), 0o600))
	c.awaitLog("were not reloaded; calls are not affected")
	wantSummary("the call of list_notes, 2 times")

	publish(`n := numbers.range(1, 5000)
		deny contains "never" if { some a in n; some b in n; some c in n; a + b + c < 0 }`)
	wantSummary("allow -> error: a policy in mcphost.call took longer than")
	c.callTool("list_notes", map[string]any{})
	c.finish()
	wantContains(t, "the summary", inHome(t, c.home, "policy", "shadow"), "1 verdict would change.\n3 messages passed without its verdict.\nLeft out 2 other versions")
}

func TestDeadServicesStopNoCall(t *testing.T) {
	t.Parallel()
	dead := httptest.NewServer(nil)
	dead.Close()
	key := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(key, []byte(strings.Repeat("k", 32)), 0o600))
	server := hosted(command{args: []string{binaries.plain, "demo-server"}}, "--otlp="+dead.URL, "--shadow="+dead.URL+"/next.tar.gz", "--bundle-key="+key)
	server.env = []string{"OTEL_BSP_SCHEDULE_DELAY=10"}
	c := negotiate(t, server, handshakeEra)
	c.awaitLog("cannot send traces to the collector")
	c.awaitLog("the shadow policies judge nothing until they load")
	wantContains(t, "the result", c.callTool("list_notes", map[string]any{}).text(), "groceries")
	c.finish()
	if count := c.log.count("cannot send traces"); count != 1 {
		t.Errorf("the log says it %d times", count)
	}
}
