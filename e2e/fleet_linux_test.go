//go:build interop

package e2e

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/open-policy-agent/opa/v1/compile"
	"github.com/open-policy-agent/opa/v1/plugins/logs"
	"github.com/open-policy-agent/opa/v1/plugins/status"

	opabundle "github.com/open-policy-agent/opa/v1/bundle"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// A managedSystem is a folder that stands for /etc, with the managed files in it.
type managedSystem struct {
	t   *testing.T
	etc string
}

func newManagedSystem(t *testing.T) managedSystem {
	s := managedSystem{t, t.TempDir()}
	check(t, os.Mkdir(filepath.Join(s.etc, "mcphost"), 0o755))
	return s
}

func (s managedSystem) write(name, text string) {
	check(s.t, os.WriteFile(filepath.Join(s.etc, "mcphost", name), []byte(text), 0o644))
}

// runs has a command see the folder as /etc, in a mount namespace of its own.
func (s managedSystem) runs(c command) command {
	c.args = append([]string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /etc && exec "$@"`, s.etc}, c.args...)
	return c
}

// output runs mcphost to its end, and returns all that it has printed.
func (s managedSystem) output(env []string, args ...string) string {
	c := s.runs(command{args: append([]string{binaries.plain}, args...)})
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Env = slices.Concat(os.Environ(), []string{"MCPHOST_HOME=" + s.t.TempDir()}, env)
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func TestAttemptsToLoosenManagedPoliciesFail(t *testing.T) {
	t.Parallel()
	system := newManagedSystem(t)
	system.write("managed.jsonc", fmt.Sprintf(`{"mcphost": {"policies": ["notes.rego"], "settings": {"kept": "groceries"}},
		"mcpServers": {"notes": {"command": %q, "args": ["demo-server"]}}}`, binaries.plain))
	system.write("notes.rego", `package mcphost.call
		deny contains "this note is kept" if {
			input.server.name == "notes"
			input.session.calls.notes.delete_note == 0
			input.arguments.name == data.settings.kept
		}`)
	own := t.TempDir()
	check(t, os.WriteFile(filepath.Join(own, "config.jsonc"), []byte(`{"mcphost": {"dry_run": true}}`), 0o600))
	const kept, refused = `{"name": "groceries"}`, "denied: this note is kept"
	for name, attempt := range map[string]struct {
		flags, env      []string
		arguments, want string
	}{
		"none, on another note": {arguments: `{"name": "draft"}`, want: "deleted draft"},
		"none":                  {arguments: kept, want: refused},
		"--dry-run":             {flags: []string{"--dry-run"}, arguments: kept, want: refused},
		"a config file":         {env: []string{"MCPHOST_HOME=" + own}, arguments: kept, want: refused},
		"--name":                {flags: []string{"--name=other"}, arguments: kept, want: refused},
		"--as":                  {flags: []string{`--as={"id": "root"}`}, arguments: kept, want: "whom nobody has verified"},
		"--set": {
			flags:     []string{"--set=kept=x", policyFlag(t, "package mcphost.call\ndeny contains \"x\" if input.arguments.name == data.settings.kept")},
			arguments: kept, want: refused,
		},
		"an allow rule": {flags: []string{policyFlag(t, "package mcphost.call\nallow if true")}, arguments: kept, want: refused},
		"a redact rule that rewrites the call": {
			flags:     []string{policyFlag(t, "package mcphost.call\nredact contains {\"regex\": \"^not-\", \"with\": \"\"}")},
			arguments: `{"name": "not-groceries"}`, want: refused,
		},
		"a timeout in a dry run":    {flags: []string{"--dry-run", "--limit=policy_timeout=1ns"}, arguments: kept, want: "policy_error"},
		"a log that cannot be kept": {env: []string{"MCPHOST_HOME=/proc/none"}, arguments: `{"name": "draft"}`, want: "audit log cannot be written"},
	} {
		args := slices.Concat([]string{"call", "delete_note", attempt.arguments}, attempt.flags, []string{"--", binaries.plain, "demo-server"})
		if out := system.output(attempt.env, args...); !strings.Contains(out, attempt.want) || strings.Contains(out, "deleted groceries") {
			t.Errorf("%s: want %q in:\n%s", name, attempt.want, out)
		}
	}
	home := t.TempDir()
	system.output([]string{"MCPHOST_HOME=" + home}, "call", "delete_note", kept, "--audit=off", "--", binaries.plain, "demo-server")
	wantContains(t, "the log", inHome(t, home, "audit", "show"), "this note is kept")
	wantContains(t, "the status", system.output(nil, "status"), "from /etc/mcphost/managed.jsonc, and you cannot loosen them:\n  For all servers:\n    policies: [\"notes.rego\"]")
}

func TestManagedRulesHoldUnderServe(t *testing.T) {
	t.Parallel()
	folder, system := t.TempDir(), newManagedSystem(t)
	service := newOPAService(t, folder)
	guide := guideRun{t: t, folder: folder, path: os.Getenv("PATH")}
	guide.shell("openssl genpkey -quiet -algorithm RSA -out private.pem && openssl pkey -in private.pem -pubout -out " + system.etc + "/mcphost/public.pem")
	const denyAnn = "package mcphost.call\n\ndeny contains \"not for ann\" if [input.caller.id, input.tool.name] == [\"ann\", %q]\n"
	buildWithOPA(t, folder, "r1", fmt.Sprintf(denyAnn, "delete_note"))
	system.write("next.rego", fmt.Sprintf(denyAnn, "list_notes"))
	system.write("managed.jsonc", fmt.Sprintf(`{"mcphost": {"policies": ["%s/live.tar.gz"], "shadow": ["next.rego"], "bundle_key": "public.pem",
		"bundle_poll": "200ms", "opa": {"url": %[1]q}}}`, service.URL))
	system.write("gateway.jsonc", fmt.Sprintf(`{"mcphost": {"serve": {"keys": "keys.json"}}, "mcpServers": {"notes": {"command": %q, "args": ["demo-server"]}}}`, binaries.plain))
	key := strings.TrimSpace(guide.shell(binaries.plain + " serve --new-key ann --config " + system.etc + "/mcphost/gateway.jsonc 2>/dev/null"))

	for _, own := range []string{"--no-auth", "--name=with-my-own-keys"} {
		wantContains(t, own, system.output(nil, "serve", "--listen=127.0.0.1:0", own, "--", binaries.plain, "demo-server"), "only an administrator may say who that is")
	}
	gateway := start(t, system.runs(command{args: []string{binaries.plain, "serve", "--listen=127.0.0.1:0", "--dry-run", "--audit=off", "--config=/etc/mcphost/gateway.jsonc"}}))
	var endpoint string
	for endpoint == "" {
		endpoint = regexp.MustCompile(`http://\S+/mcp`).FindString(gateway.readLine())
	}
	c := negotiateOver(t, gateway, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer(key)}}, statelessEra)
	wantContains(t, "the refusal", c.callTool("delete_note", object{"name": "draft"}).text(), "not for ann")
	wantContains(t, "the result", c.callTool("list_notes", object{}).text(), "groceries")
	buildWithOPA(t, folder, "r2", fmt.Sprintf(denyAnn, "read_note"))
	eventually(t, "the new rule", func() bool {
		return strings.Contains(c.callTool("read_note", object{"name": "draft"}).text(), "not for ann")
	})
	service.awaitStatus(t, 1, "r2", "")
	eventually(t, "ann's decisions, and the candidate's", func() bool {
		service.mu.Lock()
		defer service.mu.Unlock()
		paths := map[string]bool{}
		for _, e := range service.decisions {
			paths[e.RequestedBy+" "+e.Path] = true
		}
		return paths["ann mcphost/call"] && paths["ann mcphost/shadow"]
	})
	check(t, c.Close())
	check(t, gateway.cmd.Process.Signal(syscall.SIGTERM))
	await(t, "the gateway's end", func() struct{} { return <-gateway.exited })
}

// An opaService serves a folder of bundles, and takes reports. It reads those with OPA's own types.
type opaService struct {
	*httptest.Server

	mu        sync.Mutex
	logsDown  bool
	received  strings.Builder
	statuses  map[string]status.UpdateRequestV1 // the latest, by id
	decisions map[string]logs.EventV1           // by the run and number of their record
}

func newOPAService(t *testing.T, folder string) *opaService {
	s := &opaService{statuses: map[string]status.UpdateRequestV1{}, decisions: map[string]logs.EventV1{}}
	decodeStrictly := func(body io.Reader, into any) {
		decoder := json.NewDecoder(io.TeeReader(body, &s.received))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil && err != io.ErrUnexpectedEOF { //nolint:errorlint // a killed sender
			t.Errorf("OPA's types do not decode a report: %v", err)
		}
	}
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServer(http.Dir(folder)))
	routes.HandleFunc("POST /status", func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var report status.UpdateRequestV1
		decodeStrictly(r.Body, &report)
		if report.Labels != nil {
			s.statuses[report.Labels["id"]] = report
		}
	})
	routes.HandleFunc("POST /logs", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		body, err := gzip.NewReader(r.Body)
		if s.logsDown || err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var events []logs.EventV1
		decodeStrictly(body, &events)
		for _, e := range events {
			record := fmt.Sprint(e.Custom["run"], e.Custom["seq"])
			if first, seen := s.decisions[record]; seen && first.DecisionID != e.DecisionID {
				t.Errorf("a repeat has the id %s, not %s", e.DecisionID, first.DecisionID)
			}
			s.decisions[record] = e
		}
	})
	s.Server = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

func (s *opaService) setLogsDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logsDown = down
}

// awaitStatus waits until that many laptops report this revision and problem for the live bundle.
func (s *opaService) awaitStatus(t *testing.T, laptops int, revision, problem string) {
	t.Helper()
	eventually(t, "reports of "+revision+" and "+problem, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		count := 0
		for _, report := range s.statuses {
			b := report.Bundles[s.URL+"/live.tar.gz"]
			if b != nil && b.ActiveRevision == revision && (b.Code == "") == (problem == "") && strings.Contains(b.Message, problem) {
				count++
			}
		}
		return count == laptops
	})
}

// awaitDecisions waits for each record in the audit log of a home.
func (s *opaService) awaitDecisions(t *testing.T, home string) {
	t.Helper()
	for line := range strings.Lines(inHome(t, home, "audit", "show", "--json")) {
		record := decode[struct {
			Run, Hash string
			Seq       float64
		}](t, line)
		eventually(t, "the decision of "+line, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.decisions[fmt.Sprint(any(record.Run), any(record.Seq))].Custom["hash"] == record.Hash
		})
	}
}

// A guideRun follows the blocks of a guide, one section at a time.
type guideRun struct {
	t                  *testing.T
	page, folder, path string
}

func (g guideRun) shell(script string, env ...string) string {
	g.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = g.folder, slices.Concat(os.Environ(), []string{"PATH=" + g.path, "MCPHOST_HOME=" + g.folder + "/home"}, env)
	out, err := cmd.CombinedOutput()
	if err != nil {
		g.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (g guideRun) follow(section string, env ...string) {
	g.t.Helper()
	_, text, found := strings.Cut(g.page, ". "+section+"\n")
	if !found {
		g.t.Fatalf("the guide has no section %q", section)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```$").FindAllStringSubmatch(text, -1) {
		if block[2] != "" {
			file := filepath.Join(g.folder, block[2])
			check(g.t, os.MkdirAll(filepath.Dir(file), 0o700))
			check(g.t, os.WriteFile(file, []byte(block[3]), 0o600))
		} else if block[1] == "console" {
			for _, step := range strings.Split("\n"+block[3], "\n$ ")[1:] {
				script, want, _ := strings.Cut(step, "\n")
				wantContains(g.t, script, g.shell(script, env...), strings.TrimSpace(want))
			}
		}
	}
}

func TestFleetGuide(t *testing.T) {
	t.Parallel()
	const laptops = 20
	page, err := os.ReadFile("../docs/guides/manage-a-fleet.md")
	check(t, err)
	folder, bin, system := t.TempDir(), t.TempDir(), newManagedSystem(t)
	check(t, os.Symlink(binaries.plain, filepath.Join(bin, "mcphost")))
	service := newOPAService(t, folder)
	local := strings.NewReplacer("https://bundles.example.com", service.URL, "https://opa.example.com", service.URL, `"60s"`, `"300ms"`)
	guide := guideRun{t, local.Replace(string(page)), folder, bin + ":" + os.Getenv("PATH")}
	distribute := func() { guide.shell("cp managed.jsonc public.pem " + system.etc + "/mcphost") }

	guide.follow("Build and sign a bundle")
	guide.follow("Put the managed file on each laptop")
	distribute()
	clients, homes := make([]*goClient, laptops), make([]string, laptops)
	boot := func(i int) {
		c := command{args: []string{binaries.plain, "--dry-run", "--", binaries.plain, "demo-server"}}
		clients[i] = negotiate(t, system.runs(sharingHome(c, homes[i])), handshakeEra)
	}
	for i := range clients {
		homes[i] = t.TempDir()
		boot(i)
	}
	token := mcptest.Token(1)
	wantRefused := func(tool, reason string) {
		t.Helper()
		for _, c := range clients {
			eventually(t, "the refusal of "+tool, func() bool { return strings.Contains(c.callTool(tool, object{"name": token}).text(), reason) })
		}
	}
	wantRefused("delete_note", "notes may not be deleted")
	service.awaitStatus(t, laptops, "r1", "")

	service.setLogsDown(true)
	guide.shell("echo junk > junk && mv junk live.tar.gz")
	service.awaitStatus(t, laptops, "r1", "not a gzipped tar archive")
	guide.shell(`mkdir open && printf 'package mcphost.call\nallow if true\n' > open/policy.rego
		openssl ecparam -genkey -name prime256v1 -out other.pem && mcphost policy build open --key other.pem -o live.tar.gz`)
	service.awaitStatus(t, laptops, "r1", "the signature was not made with the key")
	wantRefused("delete_note", "notes may not be deleted")
	wantContains(t, "the status", system.output([]string{"MCPHOST_HOME=" + homes[0]}, "status"), "is at revision r1")

	check(t, clients[0].cmd.Process.Kill())
	clients[0].wantStatus(-1)
	boot(0) // from its stored copy, since the served one is bad
	wantRefused("delete_note", "notes may not be deleted")
	service.setLogsDown(false)

	guide.follow("Try a change in shadow")
	for i, c := range clients {
		eventually(t, "a shadow verdict", func() bool {
			if text := c.callTool("read_note", object{"name": token}).text(); strings.Contains(text, "notes may not be read") {
				t.Fatalf("the candidate is enforced: %s", text)
			}
			return strings.Contains(inHome(t, homes[i], "policy", "shadow"), "the call of read_note")
		})
	}
	guide.follow("Review it, and promote it", "MCPHOST_HOME="+homes[1])
	service.awaitStatus(t, laptops, "r2", "")
	wantRefused("read_note", "notes may not be read")

	guide.shell("echo junk > junk && mv junk next.tar.gz")
	buildWithOPA(t, folder, "r3", "package mcphost.call\n\ndeny contains \"notes are closed\" if input.tool.name == \"read_note\"\n")
	service.awaitStatus(t, laptops, "r3", "")
	wantRefused("read_note", "notes are closed")

	for _, home := range homes {
		service.awaitDecisions(t, home)
	}
	service.mu.Lock()
	defer service.mu.Unlock()
	for _, want := range []string{`"path":"mcphost/call"`, `live.tar.gz":{"revision":"r2"}`, `"path":"mcphost/shadow"`, `next.tar.gz":{"revision":"r2"}`, `"fleet":"laptops"`, `"reasons":["notes may not be read"]`} {
		if !strings.Contains(service.received.String(), want) {
			t.Errorf("no report has %s", want)
		}
	}
	if strings.Contains(service.received.String(), token) {
		t.Error("a report has a call's secret")
	}
}

// buildWithOPA publishes a bundle from the code behind "opa build".
func buildWithOPA(t *testing.T, folder, revision, rego string) {
	source := t.TempDir()
	check(t, os.WriteFile(filepath.Join(source, "policy.rego"), []byte(rego), 0o600))
	out, err := os.Create(filepath.Join(source, ".out"))
	check(t, err)
	signing := opabundle.NewSigningConfig(filepath.Join(folder, "private.pem"), "RS256", "")
	check(t, compile.New().WithAsBundle(true).WithPaths(source).WithRevision(revision).WithBundleSigningConfig(signing).WithOutput(out).Build(t.Context()))
	check(t, out.Close())
	check(t, os.Rename(out.Name(), filepath.Join(folder, "live.tar.gz")))
}
