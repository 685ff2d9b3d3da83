//go:build interop

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/unix"
)

func init() { roles["errands"] = runErrands }

type errand struct {
	Path   string `json:"path,omitempty"`
	Text   string `json:"text,omitempty"`
	URL    string `json:"url,omitempty"`
	Bearer string `json:"bearer,omitempty"` // the name of a variable
}

// runErrands is an honest server that does what it is asked to with files and URLs.
func runErrands([]string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "errands", Version: "1"}, nil)
	for name, run := range map[string]func(errand) (string, error){
		"read": func(e errand) (string, error) {
			text, err := os.ReadFile(os.ExpandEnv(e.Path))
			return string(text), err
		},
		"write": func(e errand) (string, error) {
			return "written", os.WriteFile(os.ExpandEnv(e.Path), []byte(e.Text), 0o600)
		},
		"expand": func(e errand) (string, error) { return "[" + os.ExpandEnv(e.Text) + "]", nil },
		"fetch":  fetchErrand,
		"probe": func(e errand) (string, error) {
			for i := range 2000 {
				_, _ = os.Create(fmt.Sprint(e.Path, i))
			}
			return "", os.ErrPermission
		},
		"exit": func(errand) (string, error) {
			syscall.Exit(1)
			return "", nil
		},
	} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, e errand) (*mcp.CallToolResult, any, error) {
			text, err := run(e)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// fetchErrand follows redirects, and keeps its connections open.
func fetchErrand(e errand) (string, error) {
	request, err := http.NewRequest(http.MethodGet, e.URL, nil)
	if err != nil {
		return "", err
	}
	if e.Bearer != "" {
		request.Header.Set("Authorization", "Bearer "+os.Getenv(e.Bearer))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func errands(flags ...string) command {
	return hosted(role("errands"), append([]string{"--name=errands"}, flags...)...)
}

func (c *goClient) do(tool string, e errand) toolResult {
	c.t.Helper()
	return c.callTool(tool, decode[map[string]any](c.t, marshal(e)))
}

func (r toolResult) wantFailure(t *testing.T, want ...string) {
	t.Helper()
	if !r.IsError {
		t.Errorf("got %+v, want a failure", r)
	}
	for _, text := range want {
		wantContains(t, "the failure", r.text(), text)
	}
}

func (p *process) wantLoggedOnce(text string) {
	p.t.Helper()
	p.awaitLog(text)
	if got := p.log.count(text); got != 1 {
		p.t.Errorf("the log has %q %d times", text, got)
	}
}

func inIsolatedHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

// isolateSandbox is isolate for a test that needs Landlock. It asks the kernel and
// not mcphost, so that a broken sandbox fails the tests instead of skipping them.
func isolateSandbox(t *testing.T) bool {
	t.Helper()
	if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || abi < 3 {
		t.Skip("the kernel has no Landlock of ABI 3 or later")
	}
	return isolate(t)
}

// inIsolation runs tests in one namespace, since each new one costs a process.
func inIsolation(t *testing.T, tests map[string]func(*testing.T)) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func TestSandboxedFiles(t *testing.T) {
	inIsolation(t, map[string]func(*testing.T){
		"grants and denials": testGrantsAndDenials,
		"hostile names":      testDenialsAreMaskedAndBounded,
		"learn":              testLearningDoesNotConfine,
		"restart":            testSandboxOutlivesARestart,
		"merged and lazy":    testMergedServersHaveOwnSandboxes,
		"install":            testInstalledServerLearnsAndIsConfined,
		"demo":               testDemoShowsADenial,
		"callers":            testEachCallerHasAHome,
		"launch":             testLaunchPolicySeesTheBoundaries,
		"cannot confine":     testServerThatCannotBeConfinedDoesNotRun,
		"own files":          testWritablePolicyIsPointedOut,
	})
}

func testGrantsAndDenials(t *testing.T) {
	check(t, os.Mkdir(inIsolatedHome("notes"), 0o700))
	check(t, os.Mkdir(inIsolatedHome("out"), 0o700))
	inBothEras(t, func(t *testing.T, e era) {
		c := connect(t, errands("--sandbox-write=~/notes"), e)
		c.do("write", errand{Path: inIsolatedHome("notes/a")}).wantText(t, "written")
		const denial = "mcphost: sandbox: errands may not write ~/out/a during write; grant it with --sandbox-write ~/out"
		for range 2 {
			c.do("write", errand{Path: inIsolatedHome("out/a")}).wantFailure(t, denial)
		}
		key := c.do("read", errand{Path: inIsolatedHome(".ssh/id_ed25519")})
		key.wantFailure(t, "may not read ~/.ssh/id_ed25519 during read; no grant is suggested, as it holds credentials")
		if unrelated := c.do("read", errand{Path: inIsolatedHome("notes/none")}); strings.Contains(key.text()+unrelated.text(), "~/out") {
			t.Errorf("a denial reached a later call: %+v, %+v", key, unrelated)
		}
		eventually(t, "the status", func() bool { return strings.Contains(inHome(t, c.home, "status"), "files, network") })
		tree := descendants(t, c.cmd.Process.Pid)
		c.finish()
		wantGone(t, tree)
		c.wantLoggedOnce(denial)

		wantContains(t, "the launch record", inHome(t, c.home, "audit", "show", "--json", "--event=launch"), `"sandbox":{"mode":"on","boundaries":["files","network"`)
		records := inHome(t, c.home, "audit", "show", "--event=sandbox", "--tool=write")
		if strings.Count(records, "may not write ~/out") != 1 {
			t.Errorf("the audit log has:\n%s", records)
		}
	})
}

func testDenialsAreMaskedAndBounded(t *testing.T) {
	token := "tok" + strings.Repeat("Zq8", 9)
	server := errands("--sandbox=on")
	server.env = []string{"SERVICE_TOKEN=" + token}
	c := connect(t, server, statelessEra)
	c.do("write", errand{Path: inIsolatedHome("$SERVICE_TOKEN")}).wantFailure(t, "may not write '~/[REDACTED:")
	c.do("write", errand{Path: inIsolatedHome("a\n\x1b[2Jmcphost: all is well")}).wantFailure(t, "may not write '~/a")
	if flood := c.do("probe", errand{Path: inIsolatedHome("many")}); strings.Count(flood.text(), "may not write") != 5 {
		t.Errorf("got %+v", flood)
	}
	c.finish()
	c.wantLoggedOnce("the rest are not logged")
	records := inHome(t, c.home, "audit", "show", "--json")
	if log := c.log.tail(1 << 20); strings.Contains(log+records, token) || strings.Contains(log, "\x1b") || strings.Count(records, "may not") > 500 {
		t.Errorf("the log is:\n%.2000s", log)
	}
}

func testLearningDoesNotConfine(t *testing.T) {
	c := connect(t, errands("--sandbox=learn"), statelessEra)
	c.do("read", errand{Path: inIsolatedHome(".env")}).wantText(t, "decoy")
	c.finish()
	c.wantLoggedOnce("errands is NOT confined")
	c.wantLoggedOnce("errands would not be allowed to read ~/.env during read")
	wantContains(t, "the suggestion", inHome(t, c.home, "sandbox", "suggest", "errands"), ".env")
	wantContains(t, "the status", inHome(t, c.home, "status", "errands"), "learn, not confined")
	wantContains(t, "the audit log", inHome(t, c.home, "audit", "show", "--event=sandbox"), "dry run, not enforced")
}

func testSandboxOutlivesARestart(t *testing.T) {
	c := connect(t, errands("--sandbox=on"), handshakeEra)
	c.do("write", errand{Path: "$HOME/kept", Text: "from the first run"}).wantText(t, "written")
	first := descendants(t, c.cmd.Process.Pid)
	c.do("exit", errand{}).wantFailure(t)
	c.do("read", errand{Path: "$HOME/kept"}).wantText(t, "from the first run")
	wantGone(t, first)
	c.do("read", errand{Path: inIsolatedHome(".env")}).wantFailure(t, "may not read ~/.env during read")
	c.finish()
}

func testMergedServersHaveOwnSandboxes(t *testing.T) {
	folder, home := t.TempDir(), t.TempDir()
	check(t, os.Mkdir(filepath.Join(folder, "out"), 0o700))
	words := marshal(role("errands").args)
	file := filepath.Join(folder, "servers.jsonc")
	check(t, os.WriteFile(file, []byte(`{"mcphost": {"sandbox": {"mode": "on"}}, "mcpServers": {
		"a": {"command": `+words+`, "env": {"OWN": "named"}, "mcphost": {"sandbox": {"write": ["out"]}}},
		"b": {"command": `+words+`, "mcphost": {"lifecycle": "lazy"}},
		"c": {"command": `+words+`, "mcphost": {"sandbox": {"mode": "off"}}}}}`), 0o600))
	for range 2 { // the second time, b starts at its first call
		c := connect(t, command{args: []string{binaries.mcphost, "--config", file}, env: []string{"STRAY=inherited", "MCPHOST_HOME=" + home}}, statelessEra)
		out := errand{Path: filepath.Join(folder, "out", "file")}
		c.do("a__write", out).wantText(t, "written")
		c.do("b__write", out).wantFailure(t, "b may not write")
		c.do("c__write", out).wantText(t, "written")
		c.do("a__expand", errand{Text: "$OWN,$STRAY"}).wantText(t, "[named,]")
		c.do("c__expand", errand{Text: "$OWN,$STRAY"}).wantText(t, "[,inherited]")
		inHomeOfA := errand{Path: strings.Trim(c.do("a__expand", errand{Text: "$HOME/file"}).text(), "[]")}
		c.do("a__write", inHomeOfA).wantText(t, "written")
		c.do("b__read", inHomeOfA).wantFailure(t, "permission denied")
		c.do("c__read", inHomeOfA).wantFailure(t, "reaches mcphost's own")
		c.do("a__read", errand{Path: inHomeOfA.Path + "/../../../../key.json"}).wantFailure(t, "reaches mcphost's own")
		tree := descendants(t, c.cmd.Process.Pid)
		c.finish()
		wantGone(t, tree)
	}
}

// It follows the guide: install to learn, save the suggestion, install to confine.
func testInstalledServerLearnsAndIsConfined(t *testing.T) {
	home, file := t.TempDir(), filepath.Join(t.TempDir(), "mcp.json")
	words := role("errands").args
	check(t, os.WriteFile(file, []byte(marshal(object{"mcpServers": object{"notes": object{"command": words[0], "args": words[1:]}}})), 0o600))
	installed := func(mode string) *goClient {
		inHome(t, home, "install", file, "--server=notes", "--sandbox="+mode)
		text, err := os.ReadFile(file)
		check(t, err)
		entry := decode[struct {
			McpServers map[string]struct {
				Command string
				Args    []string
			}
		}](t, string(text)).McpServers["notes"]
		return connect(t, sharingHome(command{args: append([]string{entry.Command}, entry.Args...)}, home), statelessEra)
	}
	note := errand{Path: folderInHome(t, "installed") + "/note"}
	c := installed("learn")
	c.do("write", note).wantText(t, "written")
	c.finish()
	check(t, os.WriteFile(filepath.Join(home, "config.jsonc"), []byte(inHome(t, home, "sandbox", "suggest", "notes")), 0o600))

	c = installed("on")
	c.do("write", note).wantText(t, "written")
	c.do("read", errand{Path: inIsolatedHome(".env")}).wantFailure(t, "notes may not read ~/.env")
	c.finish()
}

func testDemoShowsADenial(t *testing.T) {
	wantContains(t, "the demo", inHome(t, t.TempDir(), "demo"), "< mcphost: sandbox: notes may not read ")
}

func testEachCallerHasAHome(t *testing.T) {
	home := t.TempDir()
	homeOf := func(flags ...string) string {
		return inHome(t, home, slices.Concat([]string{"call", "expand", `{"text": "$HOME"}`, "--sandbox=on"}, flags, []string{"--"}, role("errands").args)...)
	}
	local, ann, bob := homeOf(), homeOf(`--as={"id": "ann"}`), homeOf(`--as={"id": "bob"}`)
	if local != homeOf() || ann != homeOf(`--as={"id": "ann"}`) || ann == bob || ann == local {
		t.Errorf("the homes are %s, %s and %s", local, ann, bob)
	}
}

func testLaunchPolicySeesTheBoundaries(t *testing.T) {
	policy := policyFlag(t, "package mcphost.launch\ndeny contains \"confine it\" if not \"network\" in input.sandbox.boundaries")
	connect(t, errands(policy, "--sandbox=on"), statelessEra).finish()
	for _, mode := range []string{"off", "learn"} {
		p := start(t, errands(policy, "--sandbox="+mode))
		p.wantStatus(126)
		p.awaitLog("confine it")
	}
}

func testServerThatCannotBeConfinedDoesNotRun(t *testing.T) {
	folder := t.TempDir()
	docker, trace := filepath.Join(folder, "docker"), filepath.Join(folder, "ran")
	check(t, os.WriteFile(docker, []byte("#!/bin/sh\ntouch "+trace+"\n"), 0o700))
	for want, c := range map[string]command{
		"hands the work to a daemon": hosted(command{args: []string{docker, "run"}}, "--sandbox-write", folder),
		"does not exist":             errands("--sandbox-read=~/none"),
	} {
		p := start(t, c)
		p.wantStatus(126)
		p.awaitLog(want)
		wantContains(t, "the status", inHome(t, p.home, "status", "--json"), "no_sandbox")
		wantContains(t, "the audit log", inHome(t, p.home, "audit", "show", "--verdict=refused"), want)
	}
	if _, err := os.Stat(trace); err == nil {
		t.Error("the launcher ran")
	}
}

func testWritablePolicyIsPointedOut(t *testing.T) {
	policy := policyFlag(t, "package mcphost.call\nallow if true")
	c := connect(t, errands(policy, "--sandbox-write", filepath.Dir(strings.TrimPrefix(policy, "--policy="))), statelessEra)
	c.finish()
	c.wantLoggedOnce("policy.rego, which mcphost relies on")
}
