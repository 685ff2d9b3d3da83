package host_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcphost/mcphost/host"
	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/plugins"
)

func (c *client) expect(tool, want string) {
	c.t.Helper()
	if got := c.call(tool); !strings.Contains(got, want) {
		c.t.Errorf("%s gave %q, want %q", tool, got, want)
	}
}

func loadCounter(t *testing.T) *plugins.Plugin {
	t.Helper()
	path := filepath.Join(t.TempDir(), "counter.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-o", path, "./testdata/counter")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	plugin, err := plugins.Load(t.Context(), plugins.Options{Path: path, Timeout: time.Minute, Memory: 128 << 20})
	if err != nil {
		t.Fatal(err)
	}
	return plugin
}

func TestTwoClientsAtOnceShareNoState(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a plugin")
	}
	rules := write(t, t.TempDir(), "rules.rego", `package mcphost.call
label contains "has read" if input.tool.name == "read"
deny contains "not after a read" if {
	input.tool.name == "send"
	"has read" in input.session.labels
}
ask contains "it writes" if input.tool.name == "write"`)
	counter := loadCounter(t)
	h := open(t, host.Config{Command: serverCommand, Policies: []string{rules}, LoadedPlugins: []*plugins.Plugin{counter}})
	if err := counter.Close(); err != nil {
		t.Fatal(err)
	}
	first, second := connect(t, h), connect(t, h)
	if first.call("read") == second.call("send") {
		t.Error("both clients have the same run of the server")
	}
	first.expect("write", "ran in")

	var both sync.WaitGroup
	both.Go(func() {
		for range 20 {
			first.expect("send", "not after a read")
			first.expect("write", "ran in")
		}
	})
	both.Go(func() {
		for range 10 {
			second.expect("send", "ran in")
			second.expect("write", "ran in")
		}
	})
	both.Wait()
	if a, b := first.prompts.Load(), second.prompts.Load(); a != 1 || b != 1 {
		t.Errorf("the clients were asked %d and %d times, want once each", a, b)
	}
	// A call that is sent again with its prompt's answer passes the plugin again.
	first.expect("count", "44 calls so far")
	second.expect("count", "23 calls so far")

	first.session.Close()
	if err := <-first.served; err != nil {
		t.Error(err)
	}
	second.expect("count", "24 calls so far")
	connect(t, h).expect("count", " 1 calls so far")
}

func TestCloseEndsSessionsAndAdmitsNoMore(t *testing.T) {
	h := open(t, host.Config{Command: serverCommand})
	c := connect(t, h)
	c.expect("read", "ran in")
	if err := h.Close(); err != nil {
		t.Fatal(err)
	}
	if err := <-c.served; !errors.Is(err, host.ErrClosed) {
		t.Errorf("the session ended with %v", err)
	}
	if err := h.Serve(t.Context(), strings.NewReader(""), io.Discard); !errors.Is(err, host.ErrClosed) {
		t.Errorf("a later session ended with %v", err)
	}
}

func TestURLIsReachedWithItsHeaders(t *testing.T) {
	mcpHandler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Team") != "blue" {
			http.Error(w, "no team", http.StatusForbidden)
			return
		}
		mcpHandler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("TEAM", "blue")
	connect(t, open(t, host.Config{URL: server.URL, Headers: []string{"X-Team: ${TEAM}"}})).expect("read", "ran in")
}

func TestLaterSessionsLeaveTheCredentialOfTheFirstMasked(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helper is a shell command")
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil))
	t.Cleanup(server.Close)
	folder := t.TempDir()
	helper := write(t, folder, "helper.sh", `echo '{"X-Api-Key": "'$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')'"}'`)
	file := write(t, folder, "mcp.json", fmt.Sprintf(`{"mcpServers": {"s": {"url": %q, "headersHelper": %q}}}`, server.URL, "sh "+helper))
	h := open(t, host.Config{File: file})
	first := connect(t, h)
	for range 10 {
		first.expect("header", "you sent [REDACTED:given-value:")
		connect(t, h).expect("read", "ran in")
	}
}

func TestServerInheritsOnlyWhatTheScannerKnows(t *testing.T) {
	t.Setenv("EARLY_TOKEN", mcptest.Random(1, 24))
	h := open(t, host.Config{Command: serverCommand})
	t.Setenv("LATE_TOKEN", mcptest.Random(2, 24))
	connect(t, h).expect("environment", "<[REDACTED:given-value:")
	connect(t, h).expect("environment", "> <>")
}

func TestConfigFilesApplyUnlessIgnored(t *testing.T) {
	home := t.TempDir()
	t.Setenv("MCPHOST_HOME", home)
	write(t, home, "config.jsonc", `{"mcphost": {"policies": ["builtin:read-only"]}}`)
	connect(t, open(t, host.Config{Command: serverCommand})).expect("write", "mcphost: denied")

	project := t.TempDir()
	write(t, project, ".mcphost.jsonc", `not JSON`)
	t.Chdir(project)
	connect(t, open(t, host.Config{Command: serverCommand, IgnoreConfigFiles: true})).expect("write", "ran in")
}

func TestOpenReportsAMistakeAndServeAMissingCommand(t *testing.T) {
	if _, err := host.Open(t.Context(), host.Config{Command: serverCommand, Policies: []string{"builtin:none"}}); err == nil {
		t.Error("an unknown policy was loaded")
	}
	if _, err := host.Open(t.Context(), host.Config{Command: serverCommand, LoadedPlugins: []*plugins.Plugin{nil}}); err == nil {
		t.Error("a nil plugin was loaded")
	}
	h := open(t, host.Config{Command: []string{"./no-such-server"}})
	err := h.Serve(t.Context(), strings.NewReader(""), io.Discard)
	if exit, ok := errors.AsType[*host.ExitError](err); !ok || exit.Status != 127 {
		t.Errorf("got %v", err)
	}
}

func TestSandboxIsCheckedAtOpen(t *testing.T) {
	rules := write(t, t.TempDir(), "rules.rego", "package mcphost.connect\nallow if input.port == 443")
	for want, config := range map[string]host.Config{
		"is a URL":       {Sandbox: host.Sandbox{Net: []string{"https://example.com/"}}},
		"need a sandbox": {Policies: []string{rules}},
	} {
		config.Command, config.IgnoreConfigFiles = serverCommand, true
		if _, err := host.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	open(t, host.Config{Command: serverCommand, Policies: []string{rules}, Sandbox: host.Sandbox{Net: []string{"example.com"}}})
}
