//go:build interop

package e2e

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The provider and the clients need "npm ci" to have been run in team.
func TestServeSignsCallersInThroughAProvider(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	issuer := strings.TrimSpace(start(t, command{args: []string{"node", "team/provider.mjs"}}).readLine())
	server := role("desk", filepath.Join(t.TempDir(), "journal"))
	file := filepath.Join(t.TempDir(), "team.json")
	check(t, os.WriteFile(file, []byte(marshal(map[string]any{
		"mcphost":    map[string]any{"serve": map[string]any{"oidc": map[string]any{"issuer": issuer, "scopes": []string{"mcp"}}}},
		"mcpServers": map[string]any{"desk": map[string]any{"command": server.args[0], "args": server.args[1:]}},
	})), 0o600))
	e := startEndpoint(t, command{args: []string{binaries.mcphost, "--config", file,
		policyFlag(t, "package mcphost.call\ndeny contains \"only staff\" if not \"staff\" in input.caller.groups")}})

	type outcome struct{ Text, Token, Session string }
	signIn := func(sdk, account string) outcome {
		return decode[outcome](t, start(t, command{args: []string{"node", "team/signin.mjs", sdk, e.url, account}}).readLine())
	}
	alice, bob, stateless := signIn("ts1", "alice"), signIn("ts2", "bob"), signIn("ts2", "alice")
	wantContains(t, "alice's result", alice.Text, "pid ")
	wantContains(t, "bob's result", bob.Text, "only staff")
	wantContains(t, "alice's result in 2026-07-28", stateless.Text, "pid ")
	wantSame(t, "the session in 2026-07-28", stateless.Session, "")

	inAlicesSession := func(token string) *httpReply {
		c := e.stranger(token, handshakeEra)
		return c.post(c.toolCall("pid", ""), "Mcp-Session-Id: "+alice.Session)
	}
	robot := func(audience, seconds string) string {
		response, err := http.PostForm(issuer+"/token?ttl="+seconds, url.Values{
			"grant_type": {"client_credentials"}, "client_id": {"robot"}, "client_secret": {"robot"}, "scope": {"mcp"}, "resource": {audience},
		})
		check(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		check(t, err)
		wantContains(t, "the provider's answer", string(text), "access_token")
		return decode[struct {
			Token string `json:"access_token"`
		}](t, string(text)).Token
	}
	inAlicesSession(stateless.Token).want(http.StatusOK, alice.Text) // another token of hers
	inAlicesSession(bob.Token).want(http.StatusNotFound, "-32001")
	inAlicesSession(robot("https://other.example/mcp", "600")).want(http.StatusUnauthorized, "audience")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(alice.Token, ".")[1] + "."
	inAlicesSession(unsigned).want(http.StatusUnauthorized, "signed")
	brief := robot(e.url, "1")
	eventually(t, "the token to expire", func() bool { return strings.Contains(inAlicesSession(brief).text(), "it has expired") })
}
