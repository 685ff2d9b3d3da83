//go:build interop

package e2e

import (
	"context"
	"net/http"
	"os"
	"os/exec"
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

// The provider needs "npm ci" to have been run in team.
func TestApproverSignsInAndAnswersOnThePage(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	issuer := strings.TrimSpace(start(t, command{args: []string{"node", "team/provider.mjs"}}).readLine())
	folder := t.TempDir()
	till := role("till", folder+"/journal").args
	check(t, os.WriteFile(folder+"/team.json", []byte(marshal(map[string]any{
		"mcphost":    map[string]any{"serve": map[string]any{"keys": "keys.json", "oidc": map[string]any{"issuer": issuer, "scopes": []string{"mcp"}}}},
		"mcpServers": map[string]any{"till": map[string]any{"command": till[0], "args": till[1:]}},
	})), 0o600))
	config := "--config=" + folder + "/team.json"
	key := strings.TrimSpace(outputOf(t, binaries.plain, "serve", config, "--new-key=ana"))
	e := startEndpoint(t, command{args: []string{binaries.mcphost, config, policyFlag(t, tillPolicy), "--set=quota=1",
		policyFlag(t, "package mcphost.approval\nallow if \"staff\" in input.approver.groups")}})
	ana := e.as(key, statelessEra)
	id := ana.asks("rent")

	signIn := func(account string) (home string) {
		home = t.TempDir()
		auth := exec.CommandContext(patiently(t), binaries.plain, "auth", "--url", e.url+"/approvals", "--scope=mcphost.approve")
		auth.Env = append(os.Environ(), "MCPHOST_HOME="+home, "BROWSER=node team/browse.mjs "+account)
		if output, err := auth.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return home
	}
	guest := start(t, sharingHome(command{args: []string{binaries.plain, "approve", "--yes", id, "--at", e.url}}, signIn("bob")))
	guest.awaitLog("does not let you")
	guest.wantStatus(1)

	_, page := startUI(t, signIn("alice"), "--at", e.url)
	address, token, _ := strings.Cut(page, "#")
	onPage := (&endpoint{process: e.process, url: address + "api/state", client: e.client}).stranger(token, handshakeEra)
	onPage.send(http.MethodGet, "").want(http.StatusOK, id, `"ana"`)
	onPage.endpoint.url = address + "api/approvals/" + id + "/once"
	onPage.post("", "Origin: "+strings.TrimSuffix(address, "/")).want(http.StatusOK)
	ana.call("pay", "rent").want(http.StatusOK, "it ran")
	wantContains(t, "the audit log", auditText(t, e.home), `"approver":"alice"`)
}
