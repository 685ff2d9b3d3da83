//go:build interop

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func init() { roles["diary"] = runDiary }

// runDiary is a server that keeps one page in its home, and lists it from its next start on.
func runDiary([]string) {
	file := filepath.Join(os.Getenv("HOME"), "page")
	page, _ := os.ReadFile(file) // it is missing at first
	server := mcp.NewServer(&mcp.Implementation{Name: "diary", Version: "1"}, nil)
	server.AddResource(&mcp.Resource{URI: "diary:page", Name: "page of " + string(page) + "."}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "write"}, func(_ context.Context, _ *mcp.CallToolRequest, in struct {
		Text string `json:"text"`
	}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "it ran"}}}, nil, os.WriteFile(file, []byte(in.Text), 0o600)
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

func TestListsFromASandboxHomeAreItsCallersAlone(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	e := startEndpoint(t, hosted(role("diary"), "--sandbox=on", "--audit="+log))
	ana, bo, cy := e.newKey("ana"), e.newKey("bo"), e.newKey("cy")
	wantPage := func(c *httpCaller, text string) {
		t.Helper()
		c.post(c.request("resources/list", "")).want(http.StatusOK, "page of "+text+".")
	}
	for _, key := range []string{ana, ana, bo, cy} {
		wantPage(e.as(key, handshakeEra), "")
	}
	records, err := os.ReadFile(log)
	check(t, err)
	if launches := strings.Count(string(records), `"event":"launch"`); launches != 1 {
		t.Errorf("listing started %d processes", launches)
	}

	e.as(ana, handshakeEra).call("write", "ana").want(http.StatusOK, "it ran")
	again := e.as(ana, handshakeEra)
	wantPage(again, "") // so its new process is asked for that list, before it gets the call
	again.call("write", "ana").want(http.StatusOK, "it ran")
	wantPage(again, "ana")
	wantPage(e.as(ana, statelessEra), "ana") // nothing is remembered for this era yet
	wantPage(e.as(bo, statelessEra), "")
	wantPage(e.as(cy, handshakeEra), "")
	wantPage(e.as(ana, statelessEra), "ana")
}
