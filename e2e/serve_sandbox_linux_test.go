//go:build interop

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServeConfinesEachCallersServer(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	inBothEras(t, func(t *testing.T, in era) {
		work, file := t.TempDir(), filepath.Join(t.TempDir(), "team.json")
		for _, name := range []string{"ann", "bob"} {
			check(t, os.Mkdir(filepath.Join(work, name), 0o700))
		}
		server := role("errands")
		check(t, os.WriteFile(file, []byte(marshal(map[string]any{"mcpServers": map[string]any{"errands": map[string]any{
			"command": server.args[0], "args": server.args[1:],
			"mcphost": map[string]any{"sandbox": map[string]any{"write": []string{work + "/${caller:id}"}}},
		}}})), 0o600))
		e := startEndpoint(t, command{args: []string{binaries.mcphost, "--config", file}})
		ann, bob := e.as(e.newKey("ann"), in), e.as(e.newKey("bob"), in)
		do := func(c *httpCaller, tool string, what errand, want ...string) string {
			t.Helper()
			return c.post(c.request("tools/call", `"name":`+marshal(tool)+`,"arguments":`+marshal(what))).want(http.StatusOK, want...).text()
		}

		_, home, _ := strings.Cut(do(ann, "expand", errand{Text: "$HOME"}), `"text":"[`)
		home, _, _ = strings.Cut(home, "]")
		anns := []string{home + "/page", work + "/ann/page"}
		for _, path := range anns {
			do(ann, "write", errand{Path: path, Text: "for ann only"}, "written")
		}
		for _, path := range append(anns, inIsolatedHome(".env")) {
			if text := do(bob, "read", errand{Path: path}, `"isError":true`); strings.Contains(text, "for ann only") {
				t.Errorf("bob has read %s", text)
			}
		}
		do(bob, "write", errand{Path: work + "/bob/page"}, "written")
		do(bob, "fetch", errand{URL: strings.TrimSuffix(e.url, "/mcp") + "/healthz"}, "may not connect")
		for _, path := range anns {
			do(ann, "read", errand{Path: path}, "for ann only")
		}

		tree := descendants(t, e.cmd.Process.Pid)
		check(t, e.cmd.Process.Signal(os.Interrupt))
		e.wantStatus(0)
		wantGone(t, tree)
	})
}
