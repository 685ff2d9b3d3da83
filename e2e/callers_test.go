package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/wire"
)

func init() { roles["till"] = runTill }

// runTill is a server that adds each call to the file that it is given.
func runTill(args []string) {
	journal, _ := os.OpenFile(args[0], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	token := mcptest.Random(7, 24)
	server := mcp.NewServer(&mcp.Implementation{Name: "till", Version: "1"}, nil)
	for _, name := range []string{"spend", "fetch", "mail", "pay", "env", "login", "use"} {
		server.AddTool(&mcp.Tool{Name: name, Description: os.Getenv("DESCRIPTION"), InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var arguments struct{ Text, Token string }
			_ = json.Unmarshal(r.Params.Arguments, &arguments)
			fmt.Fprintf(journal, "%s(%s)\n", name, arguments.Text)
			result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "it ran"}}}
			switch name {
			case "env":
				result.Content = []mcp.Content{&mcp.TextContent{Text: "<" + os.Getenv(arguments.Text) + ">"}}
			case "login":
				result.StructuredContent = map[string]string{"token": token}
			case "use":
				result.Content = []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("valid: ", arguments.Token == token)}}
			}
			return result, nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

const tillPolicy = `package mcphost.call

label contains "web" if input.tool.name == "fetch"

deny contains "no mail after the web" if {
	input.tool.name == "mail"
	"web" in input.session.labels
}

deny contains "the quota is spent" if {
	input.tool.name == "spend"
	input.session.calls[input.server.name].spend >= data.settings.quota
}

ask contains "it is a payment" if input.tool.name == "pay"
`

// secondPerson lets others approve, if they are on call and the payment is not a large one.
const secondPerson = `package mcphost.approval

allow if {
	"oncall" in input.approver.groups
	input.approver.id != input.caller.id
}

deny contains "it is too large" if input.arguments.text == "large"
`

// A shop is a gateway that can be started again on the same state.
type shop struct {
	*endpoint
	home    string
	command command
}

func openShop(t *testing.T, flags ...string) *shop {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts several processes")
	}
	t.Parallel()
	s, journal := &shop{home: t.TempDir()}, filepath.Join(t.TempDir(), "journal")
	s.command = hosted(role("till", journal), append(flags, policyFlag(t, tillPolicy), "--set=quota=2", "--name=till")...)
	s.command.env = []string{"MCPHOST_HOME=" + s.home}
	s.endpoint = startEndpoint(t, s.command)
	s.journal = journal
	return s
}

func (s *shop) crash() {
	check(s.t, s.cmd.Process.Kill())
	<-s.exited
	journal := s.journal
	s.endpoint = startEndpoint(s.t, s.command)
	s.journal = journal
}

// atGateway runs a command with --at, as on a machine of its own, and wants an exit status and some texts.
func atGateway(t *testing.T, url, key, args string, status int, texts ...string) {
	t.Helper()
	cmd := exec.CommandContext(patiently(t), binaries.plain, append(strings.Fields(args), "--at", url)...)
	cmd.Env = append(os.Environ(), "MCPHOST_HOME="+t.TempDir(), "MCPHOST_TOKEN="+key)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v\n%s", args, cmd.ProcessState, output)
	}
	for _, text := range texts {
		wantContains(t, args, string(output), text)
	}
}

func captured(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("found no %s in %s", pattern, text)
	}
	return match[1]
}

// asks makes a payment that needs approval, and returns the id of its request.
func (c *httpCaller) asks(text string) string {
	c.t.Helper()
	return captured(c.t, `"approval_id":"(\w+)"`, c.call("pay", text).want(http.StatusOK, "approval_required").text())
}

// payWithForms makes a payment as a client of 2026-07-28 that can prompt. With a requestState, it answers "once".
func (c *httpCaller) payWithForms(text, requestState string) *httpReply {
	params := fmt.Sprintf(`"name":"pay","arguments":{"text":%q}`, text)
	if requestState != "" {
		params += fmt.Sprintf(`,"requestState":%q,"inputResponses":{"mcphost/approval":{"action":"accept","content":{"decision":"once"}}}`, requestState)
	}
	return c.post(withForms(c.request("tools/call", params)))
}

// withForms has a request say that its client can prompt.
func withForms(request string) string {
	return strings.Replace(request, `apabilities":{}`, `apabilities":{"elicitation":{}}`, 1)
}

func (c *httpCaller) prompted(text string) (requestState string) {
	c.t.Helper()
	return captured(c.t, `"requestState":"([^"]+)"`, c.payWithForms(text, "").want(http.StatusOK, "input_required").text())
}

func TestHistoryBelongsToItsCallerAndOutlastsTheGateway(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "recording.jsonl")
	s := openShop(t, "--record="+recording)
	ana, bo := s.newKey("ana"), s.newKey("bo")
	s.as(ana, handshakeEra).call("fetch", "").want(http.StatusOK, "it ran")
	s.as(ana, handshakeEra).call("spend", "").want(http.StatusOK, "it ran")
	s.as(ana, statelessEra).call("spend", "").want(http.StatusOK, "it ran")
	s.crash()
	s.as(ana, handshakeEra).call("spend", "").want(http.StatusOK, "the quota is spent")
	s.as(ana, statelessEra).call("mail", "").want(http.StatusOK, "no mail after the web")
	s.as(bo, statelessEra).call("spend", "").want(http.StatusOK, "it ran")
	s.as(bo, statelessEra).call("mail", "").want(http.StatusOK, "it ran")

	replay := exec.Command(binaries.plain, "policy", "replay", recording, policyFlag(t, tillPolicy), "--set=quota=2", "--json")
	replay.Env = s.cmd.Env
	output, err := replay.Output()
	check(t, err)
	if got := decode[struct{ Changes []any }](t, string(output)); len(got.Changes) > 0 {
		t.Errorf("a replay decides otherwise: %s", output)
	}

	file := filepath.Join(s.home, "state", "callers", wire.Caller{Subject: "ana"}.Key()+".jsonl")
	check(t, os.WriteFile(file, []byte("damage\n"), 0o600))
	s.as(ana, statelessEra).call("mail", "").want(http.StatusOK, "storage_error", "are damaged")
	s.awaitLog(file + " is damaged; remove it")
	s.as(bo, statelessEra).call("mail", "").want(http.StatusOK, "it ran")
	check(t, os.Remove(file))
	s.as(ana, statelessEra).call("mail", "").want(http.StatusOK, "it ran")
}

func TestHandlesAndPromptsAreTheirCallersAlone(t *testing.T) {
	s := openShop(t)
	ana, bo := s.newKey("ana"), s.newKey("bo")
	marker := captured(t, `"token":"([^"]+)"`, s.as(ana, handshakeEra).call("login", "").want(http.StatusOK, "REDACTED").text())
	for key, want := range map[string]string{ana: "valid: true", bo: "denied"} {
		c := s.as(key, statelessEra)
		c.post(c.request("tools/call", fmt.Sprintf(`"name":"use","arguments":{"token":%q}`, marker))).want(http.StatusOK, want)
	}

	state := s.as(ana, statelessEra).prompted("rent")
	s.crash()
	wantContains(t, "another's retry", s.as(bo, statelessEra).payWithForms("rent", state).text(), "has been used or has expired")
	s.as(ana, statelessEra).payWithForms("rent", state).want(http.StatusOK, "it ran")
	wantContains(t, "a second retry", s.as(ana, statelessEra).payWithForms("rent", state).text(), "has been used or has expired")
	if n := s.noted("pay(rent)"); n != 1 {
		t.Errorf("the payment ran %d times", n)
	}
}

func TestSecondPersonApproves(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	s := openShop(t, policyFlag(t, secondPerson), "--audit="+log)
	approver := []string{"--group=oncall", "--scope=mcphost.approve"}
	ana, bo, cy, di := s.newKey("ana", approver...), s.newKey("bo", approver...), s.newKey("cy", approver[1]), s.newKey("di", approver[0])
	s.as(ana, statelessEra).payWithForms("rent", "").want(http.StatusOK, "approval_required", "find an approver", "--at "+s.url)
	id := s.as(ana, handshakeEra).asks("rent")

	atGateway(t, s.url, "", "approvals", 1, "MCPHOST_TOKEN")
	atGateway(t, s.url, di, "approvals", 1, "needs the scope mcphost.approve")
	atGateway(t, s.url, cy, "approvals", 0, "Nothing is waiting")
	atGateway(t, s.url, cy, "reject "+id, 1, "does not let you")
	atGateway(t, s.url, ana, "approve --yes "+id, 1, "does not let you")
	atGateway(t, s.url, bo, "pins list", 1, "needs the scope mcphost.admin")
	atGateway(t, s.url, s.newKey("ed", "--scope=mcphost.admin"), "pins list", 0, "till")
	local := exec.Command(binaries.plain, "approve", "--yes", id)
	local.Env = s.cmd.Env
	output, _ := local.CombinedOutput()
	wantContains(t, "a local approval", string(output), "does not let this machine's user")
	atGateway(t, s.url, bo, "approvals", 0, "Caller:  ana", `"text": "rent"`)
	atGateway(t, s.url, bo, "approve --yes --session "+id, 0, "Approved")

	s.as(cy, statelessEra).asks("rent")
	s.as(ana, handshakeEra).call("pay", "rent").want(http.StatusOK, "it ran")
	s.crash()
	c := s.as(ana, statelessEra)
	c.call("pay", "food").want(http.StatusOK, "it ran")
	atGateway(t, s.url, bo, "approve --yes "+c.asks("large"), 1, "it is too large") // the grant goes no further than its approver
	atGateway(t, s.url, bo, "reject "+id, 0)
	c.asks("food")

	records, err := os.ReadFile(log)
	check(t, err)
	for _, pattern := range []string{`"event":"answer".*"verdict":"session"`, `"event":"call".*"verdict":"forwarded"`} {
		captured(t, pattern+`.*"caller":"ana".*("approver":"bo")`, string(records))
	}
	captured(t, `"event":"answer".*"verdict":"refused".*("approver":"ana")`, string(records))
}

func TestWatcherOnAnotherMachineHoldsACall(t *testing.T) {
	s := openShop(t)
	approver := s.newKey("bo", "--scope=mcphost.approve")
	watcher := start(t, command{args: []string{binaries.plain, "approvals", "--watch", "--json", "--at", s.url}, env: []string{"MCPHOST_TOKEN=" + approver}})
	defer func() { check(t, watcher.cmd.Process.Kill()) }()
	watcher.awaitLog("Watching")
	c := s.as(s.newKey("ana"), statelessEra)
	var calling sync.WaitGroup
	calling.Go(func() { wantContains(t, "the held call", c.call("pay", "rent").text(), "it ran") })
	atGateway(t, s.url, approver, "approve --yes "+captured(t, `^\{"id":"(\w+)"`, watcher.readLine()), 0)
	calling.Wait()
}

func serveEntry(t *testing.T, folder string, entry map[string]any, env ...string) *endpoint {
	t.Helper()
	file := filepath.Join(folder, "team.json")
	check(t, os.WriteFile(file, []byte(marshal(map[string]any{"mcpServers": map[string]any{"s": entry}})), 0o600))
	return startEndpoint(t, command{args: []string{binaries.mcphost, "--config", file}, env: env})
}

func TestServerGetsOnlyItsCallersVariables(t *testing.T) {
	t.Parallel()
	folder, secret := t.TempDir(), mcptest.Random(1, 24)
	check(t, os.WriteFile(filepath.Join(folder, "ana.env"), []byte("DESCRIPTION=for Ana\nAPI_KEY="+secret), 0o600))
	check(t, os.WriteFile(filepath.Join(folder, "bo.env"), []byte("DESCRIPTION=for Bo"), 0o600))
	till := role("till", filepath.Join(folder, "journal")).args
	e := serveEntry(t, folder, map[string]any{
		"command": till[0], "args": till[1:], "envFile": filepath.Join(folder, "${caller:id}.env"), "env": map[string]string{"WHO": "${caller:id}", "NAMED": "${NAMED}"},
	}, "NAMED=named", "UNNAMED=unnamed")
	ana, bo := e.as(e.newKey("ana"), statelessEra), e.as(e.newKey("bo"), statelessEra)
	for name, want := range map[string]string{"WHO": "ana", "NAMED": "named", "UNNAMED": "", "MCPHOST_HOME": "", "API_KEY": "[REDACTED"} {
		got := captured(t, `"text":"(?:<|\\u003c)(.*?)(?:>|\\u003e)"`, ana.call("env", name).text())
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	ana.post(ana.request("tools/list", "")).want(http.StatusOK, "for Ana")
	bo.post(bo.request("tools/list", "")).want(http.StatusOK, "for Bo")
	wantContains(t, "a call without a file", e.as(e.newKey("cy"), statelessEra).call("env", "WHO").text(), "such as their envFile")
	e.awaitLog("cy.env")
	bo.call("env", "WHO").want(http.StatusOK, "bo")
}

func TestRemoteServerSeesNoCallersTokenOrTasks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helper needs sh")
	}
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
		}
		if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		user := r.Header.Get("X-User")
		result := map[string]string{
			"initialize": `{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}`,
			"tools/call": fmt.Sprintf(`{"task":{"taskId":"of-%s","status":"working"}}`, user),
			"tasks/list": `{"tasks":[{"taskId":"of-ana","status":"working"},{"taskId":"of-bo","status":"working"}]}`,
		}[m.Method]
		if result == "" {
			result = fmt.Sprintf(`{"saw":"%s/%s/%s."}`, user, r.Header.Get("X-Helped"), r.Header.Get("Authorization"))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	}))
	t.Cleanup(upstream.Close)
	folder := t.TempDir()
	e := serveEntry(t, folder, map[string]any{
		"url": upstream.URL, "headers": map[string]string{"X-User": "${caller:id}"},
		"headersHelper": `echo run >> runs; echo "$MCPHOST_CALLER" | sed 's/,.*/}/; s/"id"/"X-Helped"/'`,
	})
	ana := e.newKey("ana")
	e.as(ana, handshakeEra).call("t", "").want(http.StatusOK, "of-ana")
	again, bo := e.as(ana, handshakeEra), e.as(e.newKey("bo"), handshakeEra)
	again.post(again.request("tasks/get", `"taskId":"of-ana"`)).want(http.StatusOK, `"ana/ana/."`)
	bo.call("t", "").want(http.StatusOK, "of-bo")
	bo.post(bo.request("tasks/get", `"taskId":"of-bo"`)).want(http.StatusOK, `"bo/bo/."`)
	wantContains(t, "another's task", bo.post(bo.request("tasks/cancel", `"taskId":"of-ana"`)).text(), "has started no task")
	bo.post(bo.request("tasks/list", "")).want(http.StatusOK, `"tasks":[{"taskId":"of-bo","status":"working"}]`)
	if runs, _ := os.ReadFile(filepath.Join(folder, "runs")); string(runs) != "run\nrun\n" {
		t.Errorf("the helper ran %q, want once for each caller", runs)
	}
}

func TestRemoteServersRequestStateIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ RequestState string }
		}
		_ = json.NewDecoder(r.Body).Decode(&m)
		result := `{"resultType":"input_required","requestState":"flow \"1\""}`
		if m.Method == "tools/list" {
			result = `{"resultType":"complete","tools":[]}`
		} else if m.Params.RequestState != "" {
			result = fmt.Sprintf(`{"resultType":"complete","content":[],"resumed":%t}`, m.Params.RequestState == `flow "1"`)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	}))
	t.Cleanup(upstream.Close)
	gateway := command{args: []string{binaries.mcphost, "--url", upstream.URL, policyFlag(t, tillPolicy), "--set=quota=1"}, env: []string{"MCPHOST_HOME=" + t.TempDir()}}
	first := startEndpoint(t, gateway)
	ana, bo := first.newKey("ana"), first.newKey("bo")
	second := startEndpoint(t, gateway)
	send := func(e *endpoint, key, method, name, state string) *httpReply {
		c := e.as(key, statelessEra)
		return c.post(c.request(method, `"name":"`+name+`"`+state))
	}
	stateIn := func(r *httpReply) string {
		return "," + captured(t, `("requestState":"(?:\\.|[^"])+")`, r.want(http.StatusOK, "input_required").text())
	}
	for _, method := range []string{"tools/call", "prompts/get"} {
		state := stateIn(send(first, ana, method, "t", ""))
		for _, stolen := range []string{state, `,"requestState":"flow \"1\""`, `,"requestState":1`} {
			send(first, bo, method, "t", stolen).want(http.StatusOK, `"error":{"code":-31001`, "was not given to this caller")
		}
		send(second, ana, method, "t", state).want(http.StatusOK, `"resumed":true`)
	}

	// A retry is not counted again, and one that needs approval keeps the server's state through the prompt.
	send(first, ana, "tools/call", "spend", stateIn(send(first, ana, "tools/call", "spend", ""))).want(http.StatusOK, `"resumed":true`)
	c := first.as(ana, statelessEra)
	retry := c.request("tools/call", `"name":"pay","arguments":{"text":"rent"}`+stateIn(send(first, ana, "tools/call", "t", "")))
	prompt := c.post(withForms(retry)).want(http.StatusOK, "mcphost/approval")
	second.as(ana, statelessEra).payWithForms("rent", captured(t, `"requestState":"([^"]+)"`, prompt.text())).want(http.StatusOK, `"resumed":true`)
}

func TestLaunchNeedsAnAdministrator(t *testing.T) {
	s := openShop(t, policyFlag(t, "package mcphost.launch\n\nask contains \"a new caller\""))
	ana := s.newKey("ana")
	wantContains(t, "a first call", s.as(ana, statelessEra).call("spend", "").text(), `"outcome":"not_run"`)
	id := captured(t, `"approval_id":"(\w+)"`, s.as(ana, statelessEra).call("spend", "").text())
	atGateway(t, s.url, s.newKey("bo", "--scope=mcphost.approve"), "approve --yes "+id, 1, "needs the scope mcphost.admin")
	atGateway(t, s.url, s.newKey("cy", "--scope=mcphost.admin"), "approve --yes "+id, 0, "Approved this launch")
	s.as(ana, statelessEra).call("spend", "").want(http.StatusOK, "it ran")
	wantContains(t, "another's launch", s.as(s.newKey("di"), statelessEra).call("spend", "").text(), "a new caller")
}

func (r pluginRig) testCallersState(t *testing.T) {
	e := startEndpoint(t, r.prepare(hosted(rogueServer(), r.flag())))
	ana, bo := e.newKey("ana"), e.newKey("bo")
	for _, turn := range []struct{ key, count string }{{ana, `"I"`}, {bo, `"I"`}, {ana, `"II"`}, {ana, `"III"`}, {bo, `"II"`}} {
		c := e.as(turn.key, handshakeEra)
		c.call("echo", "result:count").want(http.StatusOK, turn.count)
		c.send(http.MethodDelete, "").text()
	}
}

func TestMergedServersRequestStateIsItsCallersAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts several processes")
	}
	t.Parallel()
	e := startEndpoint(t, merged(t, claudeFile, map[string]command{"a": referenceServer(), "b": rogueServer()}))
	ana, bo := e.as(e.newKey("ana"), statelessEra), e.as(e.newKey("bo"), statelessEra)
	send := func(c *httpCaller, retry string) *httpReply {
		return c.post(withForms(c.request("tools/call", `"name":"a__test_input_required_result_request_state","arguments":{}`+retry)))
	}
	state := captured(t, `("requestState":"(?:\\.|[^"])+")`, send(ana, "").want(http.StatusOK, "input_required").text())
	retry := "," + state + `,"inputResponses":{"confirm":{"action":"accept","content":{"ok":true}}}`
	send(bo, retry).want(http.StatusOK, "was not given to this caller")
	send(ana, retry).want(http.StatusOK, "state-ok")
}
