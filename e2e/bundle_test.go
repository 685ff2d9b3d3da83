package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcphost/mcphost/internal/mcptest"
)

func TestNoServerStartsWithoutItsBundle(t *testing.T) {
	t.Parallel()
	bundles := httptest.NewServer(http.NotFoundHandler())
	defer bundles.Close()
	home := t.TempDir()
	key := filepath.Join(home, "secret")
	check(t, os.WriteFile(key, []byte(filler(40)), 0o600))
	policy, server := "--policy="+bundles.URL+"/live.tar.gz?sig=hunter2", []string{"--", binaries.plain, "demo-server"}
	wantContains(t, "the error", refusedIn(t, home, append([]string{"tools", policy}, server...)...), "must be signed")
	out := refusedIn(t, home, append([]string{"tools", policy, "--bundle-key", key}, server...)...) +
		refusedIn(t, home, "policy", "check", policy, "--bundle-key", key) + inHome(t, home, "status")
	if strings.Count(out, "HTTP 404") != 3 || !strings.Contains(out, "has never loaded") || strings.Contains(out, "hunter2") {
		t.Errorf("each command should give the cause, and none the URL's secret:\n%s", out)
	}
}

// A publisher serves one bundle, and keeps the reports that it is posted.
type publisher struct {
	t           *testing.T
	url, folder string

	mu       sync.Mutex
	received strings.Builder
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{t: t, folder: t.TempDir()}
	check(t, os.WriteFile(filepath.Join(p.folder, "key"), []byte(filler(40)), 0o600))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			http.ServeFile(w, r, filepath.Join(p.folder, "live.tar.gz"))
			return
		}
		var body io.Reader = r.Body
		if r.URL.Path == "/logs" {
			unzipped, err := gzip.NewReader(r.Body)
			if err != nil { // its sender has given up
				return
			}
			body = unzipped
		}
		text, _ := io.ReadAll(body)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.received.Write(text)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *publisher) publish(revision, rego string) {
	source := filepath.Dir(strings.TrimPrefix(policyFlag(p.t, rego), "--policy="))
	inHome(p.t, p.folder, "policy", "build", source, "--revision", revision, "--key", filepath.Join(p.folder, "key"), "-o", filepath.Join(p.folder, "live.tar.gz"))
}

// config returns a file that runs the demo server under the bundle, with more keys for "mcphost".
func (p *publisher) config(more string) string {
	file := filepath.Join(p.t.TempDir(), "work.jsonc")
	check(p.t, os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers": {"work": {"command": %q, "args": ["demo-server"]}},
		"mcphost": {"policies": [%q], "bundle_key": %q, "bundle_poll": "100ms", %s}}`, binaries.plain, p.url+"/live.tar.gz", filepath.Join(p.folder, "key"), more), 0o600))
	return "--config=" + file
}

func (p *publisher) reports() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.received.String()
}

const denyReading = "package mcphost.call\ndeny contains sprintf(\"%s is closed\", [input.arguments.name]) if input.tool.name == \"read_note\""

func TestShortCommandsKeepABundleCurrent(t *testing.T) {
	t.Parallel()
	p, home := newPublisher(t), t.TempDir()
	config := p.config("")
	wantAfterCalls := func(status string) {
		t.Helper()
		eventually(t, status, func() bool {
			inHome(t, home, "call", "list_notes", config)
			return strings.Contains(inHome(t, home, "status"), status)
		})
	}
	p.publish("r1", denyReading)
	wantAfterCalls("is at revision r1")
	p.publish("r2", denyReading)
	wantAfterCalls("is at revision r2")

	// It compiles, but no server without a sandbox could start with it.
	p.publish("r3", "package mcphost.connect\ndeny contains \"no\" if input.port == 22")
	wantAfterCalls("which need a sandbox")
	wantAfterCalls("is at revision r2")
}

func TestAServiceGetsOnlyWhatRunsWithIt(t *testing.T) {
	t.Parallel()
	work, personal, home, token := newPublisher(t), newPublisher(t), t.TempDir(), mcptest.Token(1)
	work.publish("r1", denyReading)
	personal.publish("r1", denyReading)
	config := work.config(fmt.Sprintf(`"opa": {"url": %q}`, work.url))
	c := negotiate(t, sharingHome(command{args: []string{binaries.plain, config, "--redact=off"}}, home), handshakeEra)
	inHome(t, home, "call", "list_notes", "--name=diary", personal.config(""))
	wantContains(t, "the refusal", c.callTool("read_note", map[string]any{"name": token}).text(), token+" is closed")
	_, _ = c.CallTool(patiently(t), &mcp.CallToolParams{Name: token}) // there is no such tool
	c.callTool("delete_note", map[string]any{"name": "draft"})
	eventually(t, "the reports", func() bool {
		return strings.Contains(work.reports(), "delete_note") && strings.Contains(work.reports(), `"active_revision":"r1"`)
	})
	c.finish()
	wantContains(t, "the reports", work.reports(), " is closed")
	for _, private := range []string{"diary", "list_notes", personal.url + "/", token} {
		if strings.Contains(work.reports(), private) {
			t.Errorf("the service has %q", private)
		}
	}
}
