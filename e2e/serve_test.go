package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// bearer adds a token to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (e *endpoint) goClient(in era) *goClient {
	e.t.Helper()
	c := negotiateOver(e.t, e.process, &mcp.StreamableClientTransport{Endpoint: e.url, HTTPClient: &http.Client{Transport: bearer(e.key)}}, in)
	wantSame(e.t, "the revision", c.InitializeResult().ProtocolVersion, string(in))
	if in == statelessEra {
		c.awaitHeard(listening, 1)
	}
	return c
}

func TestServeAnswersAsTheServerDoes(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		direct := tourReference(connect(t, referenceServer(), in), in)
		c := startEndpoint(t, hosted(referenceServer(), permissive)).goClient(in)
		for i, entry := range direct.entries {
			if in == statelessEra {
				direct.entries[i].answer = strings.ReplaceAll(entry.answer, `"cacheScope":"public"`, `"cacheScope":"private"`)
			}
		}
		tourReference(c, in).wantSameAs(direct)
		c.wantJudged()
	})
}

func TestServeMergesLocalAndRemoteServers(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		far, near := serveDesk(t), role("desk", filepath.Join(t.TempDir(), "journal"))
		file := filepath.Join(t.TempDir(), "team.json")
		check(t, os.WriteFile(file, []byte(marshal(map[string]any{"mcpServers": map[string]any{
			"near": map[string]any{"command": near.args[0], "args": near.args[1:]},
			"far":  map[string]any{"url": far.url, "headers": map[string]string{"Authorization": "Bearer " + far.key}},
		}})), 0o600))
		e := startEndpoint(t, command{args: []string{binaries.mcphost, "--config", file, "--limit=processes=1"}})
		for _, key := range []string{e.key, e.newKey("bob"), e.key} { // who take the one process in turns
			c := e.as(key, in)
			eventually(t, "both servers' tools", func() bool {
				list := c.post(c.request("tools/list", "")).text()
				return strings.Contains(list, "near__pid") && strings.Contains(list, "far__pid")
			})
			c.call("near__pid", "").want(http.StatusOK, `"pid `)
			c.call("far__pid", "").want(http.StatusOK, `"pid `)
		}
	})
}

func TestServeKeepsItsGeneratedKey(t *testing.T) {
	t.Parallel()
	first := serveDesk(t)
	again := hosted(referenceServer())
	again.env = []string{"MCPHOST_HOME=" + first.home}
	wantSame(t, "the key", startEndpoint(t, again).key, first.key)
	if first.log.count(first.key) > 0 {
		t.Error("the key is in the log")
	}
}

func TestServeRefusesBadRequests(t *testing.T) {
	t.Parallel()
	e := serveDesk(t, "--limit=message_bytes=64KiB")
	old, now := e.as(e.key, handshakeEra), e.as(e.key, statelessEra)
	other := e.stranger(e.newKey("mallory"), handshakeEra)
	other.header.Set("Mcp-Session-Id", old.header.Get("Mcp-Session-Id"))
	before := old.pid()
	inRegion := now.request("tools/call", `"name":"pid","arguments":{"region":"zürich"}`)
	for _, c := range []struct {
		caller       *httpCaller
		method, body string
		header       string
		status       int
		want         string
	}{
		{old, "POST", old.toolCall("pid", ""), "Authorization:", 401, "needs the header Authorization"},
		{old, "POST", old.toolCall("pid", ""), "Authorization: Bearer guess", 401, "not a key of this endpoint"},
		{old, "POST", old.toolCall("pid", ""), "Host: rebound.example", 403, "Host header"},
		{old, "POST", old.toolCall("pid", ""), "Origin: http://localhost:1", 403, "origins"},
		{old, "POST", old.toolCall("pid", ""), "Origin: null", 403, "origins"},
		{old, "POST", old.toolCall("pid", ""), "Content-Type: text/plain", 415, "application/json"},
		{old, "POST", old.toolCall("pid", ""), "Accept: text/html", 406, "Accept"},
		{old, "POST", old.toolCall("pid", ""), "Mcp-Session-Id:", 400, "initialize"},
		{old, "POST", old.toolCall("pid", ""), "Mcp-Session-Id: gone", 404, "-32001"},
		{old, "POST", old.toolCall("pid", ""), "Mcp-Protocol-Version: 1999-01-01", 400, "revision"},
		{old, "POST", old.toolCall("pid", ""), "X-Filler: " + strings.Repeat("x", 80<<10), 431, ""},
		{old, "POST", old.toolCall("pid", strings.Repeat("x", 64<<10)), "", 413, "message_bytes=64KiB"},
		{old, "POST", `{"jsonrpc":"2.0","id":1,"method":"ping","params":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}", "", 413, "depth=100"},
		{old, "POST", `{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`, "", 400, "-32600"},
		{old, "POST", `{"jsonrpc":`, "", 400, "-32700"},
		{old, "POST", ``, "", 400, "-32700"},
		{old, "POST", `[]`, "", 400, "-32600"},
		{old, "POST", "[" + old.toolCall("pid", "") + "]", "", 400, "no batches"},
		{old, "POST", old.toolCall("pid", "") + "\n" + old.toolCall("pid", ""), "", 400, "-32700"},
		{old, "PUT", "", "", 405, "POST"},
		{other, "POST", other.toolCall("pid", ""), "", 404, "-32001"},
		{other, "GET", "", "", 404, "-32001"},
		{other, "DELETE", "", "", 404, "-32001"},
		{now, "GET", "", "", 405, "POST"},
		{now, "POST", now.toolCall("pid", ""), "Mcp-Protocol-Version:", 400, "-32020"},
		{now, "POST", now.toolCall("pid", ""), "Mcp-Method: tools/list", 400, "-32020"},
		{now, "POST", now.toolCall("pid", ""), "Mcp-Name: large", 400, "-32020"},
		{now, "POST", now.toolCall("pid", ""), "Mcp-Name: =?base64?cGlk?=", 200, `"pid `},
		{now, "POST", now.toolCall("pid", ""), "Mcp-Param-Region: bern", 400, "-32020"},
		{now, "POST", inRegion, "", 400, "-32020"},
		{now, "POST", inRegion, "Mcp-Param-Region: bern", 400, "-32020"},
		{now, "POST", inRegion, "Mcp-Param-Region: =?base64?esO8cmljaA==?=", 200, `"pid `},
		{now, "POST", old.toolCall("pid", ""), "", 400, "-32602"},
		{now, "POST", now.request("ping", ""), "", 404, "-32601"},
		{now, "POST", now.request("no/such", ""), "", 404, "-32601"},
		{now, "POST", now.request("tools/list", ""), "Accept: application/json", 200, `"cacheScope":"private"`},
	} {
		t.Logf("%s %.80s %.80s", c.method, c.body, c.header)
		r := c.caller.send(c.method, c.body, c.header).want(c.status, c.want)
		if c.status == http.StatusUnauthorized {
			wantContains(t, "the challenge", r.Header.Get("WWW-Authenticate"), "/.well-known/oauth-protected-resource/mcp")
		}
	}
	old.post("", "Host: rebound.example").want(http.StatusForbidden)
	e.awaitLog(`from "http://localhost:1" with status 403`)
	e.awaitLog("with status 401: the token was refused because it is not a key")
	wantSame(t, "the log's lines on hosts", fmt.Sprint(e.log.count(`for the host "rebound.example"`), e.log.count("guess")), "1 0")
	wantSame(t, "the session's process", old.pid(), before)
	old.send("DELETE", "").want(http.StatusNoContent)
	old.call("pid", "").want(http.StatusNotFound, "-32001")
}

func TestServeAnswersABatch(t *testing.T) {
	t.Parallel()
	e := serveDesk(t, policyFlag(t, "package mcphost.call\ndeny contains \"not for you\" if input.tool.name == \"large\""))
	c := e.stranger(e.key, "2025-03-26")
	r := c.post(c.request("initialize", strings.Replace(initializeParams, "2025-11-25", "2025-03-26", 1))).want(http.StatusOK)
	c.header.Set("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
	r = c.post(`[{"jsonrpc":"2.0","method":"notifications/initialized"},`+c.toolCall("pid", "")+","+c.toolCall("large", "")+"]").want(http.StatusOK, `"pid `, "denied")
	wantSame(t, "the number of answers", fmt.Sprint(len(decode[[]any](t, r.text()))), "2")
}

func TestServeKeepsOneCallersClientsApart(t *testing.T) {
	t.Parallel()
	e := serveDesk(t)
	first, second := e.as(e.key, statelessEra), e.as(e.key, statelessEra) // with the same ids and progress tokens
	early, late := newGate(t, "early"), newGate(t, "late")
	firstCall, secondCall := first.hold(late), second.hold(early)
	early.open(t)
	secondCall.want(http.StatusOK, `"id":1,`, "waited for early")
	late.open(t)
	firstCall.want(http.StatusOK, `"id":1,`, "waited for late")
	wantSame(t, "the second client's process", second.pid(), first.pid())
	if e.as(e.newKey("bob"), statelessEra).pid() == first.pid() {
		t.Error("two callers share a process")
	}

	changes := first.listen()
	second.call("grow", "extra").want(http.StatusOK)
	wantContains(t, "the change", changes.event(), fmt.Sprintf(`subscriptionId":%d}`, first.lastID.Load()))
}

func TestServeCancelsOnDisconnectOnlyWithoutSessions(t *testing.T) {
	t.Parallel()
	e := serveDesk(t)
	old := e.as(e.key, handshakeEra)
	old.hold(newGate(t, "never")).Body.Close()
	e.as(e.key, statelessEra).hold(newGate(t, "never")).Body.Close()
	e.awaitNoted("cancelled", 1)
	old.post(`{"jsonrpc":"2.0","id":2,"method":"ping"}`).want(http.StatusBadRequest, "still pending")

	call := old.hold(newGate(t, "never"))
	old.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`).want(http.StatusAccepted)
	call.want(http.StatusOK) // its stream ends
	e.awaitNoted("cancelled", 2)
}

func TestServeEndsTheStreamsOfARemovedKey(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		e := serveDesk(t, policyFlag(t, "package mcphost.call\ndeny contains \"not for you\" if not \"staff\" in input.caller.groups"))
		e.as(e.key, in).call("pid", "").want(http.StatusOK, "denied")
		kept, removed := e.as(e.newKey("alice", "--group=staff"), in), e.as(e.newKey("bob", "--group=staff"), in)
		g := newGate(t, "gate")
		keptCall, call, changes := kept.hold(g), removed.hold(g), removed.listen()

		file := filepath.Join(e.home, "state", "serve", "keys.json")
		text, err := os.ReadFile(file)
		check(t, err)
		before, _, _ := strings.Cut(string(text), `{"id":"bob"`)
		check(t, os.WriteFile(file, []byte(before+"]}"), 0o600)) // which leaves a comma, as deleting the line does
		call.want(http.StatusOK, `"code":"auth"`, `"outcome":"unknown"`)
		changes.want(http.StatusOK)
		removed.call("pid", "").want(http.StatusUnauthorized)
		e.awaitNoted("cancelled", 1)

		check(t, os.WriteFile(file, []byte(before), 0o600))
		e.awaitLog("until the file is mended")
		g.open(t)
		keptCall.want(http.StatusOK, "waited for")

		changes = kept.listen()
		check(t, os.WriteFile(file, nil, 0o600)) // which is a mistake too
		changes.want(http.StatusOK)
		kept.call("pid", "").want(http.StatusUnauthorized)
	})
}

func TestServeEvictsTheLongestIdleProcess(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		e := serveDesk(t, "--limit=processes=2")
		alice, bob, carol := e.as(e.key, in), e.as(e.newKey("bob"), in), e.as(e.newKey("carol"), in)
		alices, bobs := alice.pid(), bob.pid()
		carol.pid()
		wantSame(t, "the process that was used later", bob.pid(), bobs)

		g := newGate(t, "gate")
		calls := []*httpReply{bob.hold(g), carol.hold(g)}
		alice.call("pid", "").want(http.StatusOK, `"limit":"processes"`, `"outcome":"not_run"`)
		alice.post(alice.request("tools/list", "")).want(http.StatusOK, `"large"`)
		g.open(t)
		for _, call := range calls {
			call.want(http.StatusOK, "waited for")
		}
		if alice.pid() == alices {
			t.Error("the evicted process has answered")
		}
	})
}

func TestServeLimitsEachCaller(t *testing.T) {
	t.Parallel()
	e := serveDesk(t, "--limit=processes_per_caller=1", "--limit=sessions=3")
	first, second, third := e.as(e.key, handshakeEra), e.as(e.key, handshakeEra), e.as(e.key, handshakeEra)
	call := first.hold(newGate(t, "never"))
	second.call("pid", "").want(http.StatusOK, `"limit":"processes_per_caller"`)
	fourth := e.stranger(e.key, handshakeEra)
	fourth.post(fourth.request("initialize", initializeParams)).want(http.StatusServiceUnavailable, "sessions=3")

	e.as(e.newKey("bob"), handshakeEra).pid() // in the place of the session that was unused longest
	third.call("pid", "").want(http.StatusNotFound)
	first.send("DELETE", "").want(http.StatusNoContent)
	call.want(http.StatusOK, `"outcome":"unknown"`)
	second.pid()

	e = serveDesk(t, "--limit=requests_per_second=2")
	flooder := e.stranger(e.key, statelessEra)
	eventually(t, "a refusal", func() bool { return strings.Contains(flooder.post("").text(), "requests_per_second=2") })
	e.as(e.newKey("bob"), statelessEra).pid()
}

func TestServeSharesOnlyTheListsOfAnUnusedServer(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, in era) {
		e := serveDesk(t)
		alice := e.as(e.key, in)
		alice.call("grow", "alices_own").want(http.StatusOK)
		alice.post(alice.request("tools/list", "")).want(http.StatusOK, "alices_own")
		bob := e.as(e.newKey("bob"), in)
		if list := bob.post(bob.request("tools/list", "")).want(http.StatusOK, `"large"`).text(); strings.Contains(list, "alices_own") {
			t.Errorf("another caller is shown %s", list)
		}
	})
}

func TestServeSaysAtOnceThatACommandIsMissing(t *testing.T) {
	t.Parallel()
	start(t, command{args: []string{binaries.mcphost, "serve", "--listen=127.0.0.1:0", "--", "no-such-server"}}).wantStatus(127)
}

func TestServeJudgesAWaitingCallByItsOwnToken(t *testing.T) {
	t.Parallel()
	g, desk := newGate(t, "start"), role("desk", filepath.Join(t.TempDir(), "journal"))
	file := filepath.Join(t.TempDir(), "team.json")
	check(t, os.WriteFile(file, []byte(marshal(map[string]any{"mcpServers": map[string]any{
		"quick": map[string]any{"command": desk.args[0], "args": desk.args[1:]},
		"late":  map[string]any{"command": desk.args[0], "args": append(desk.args[1:], string(g))},
	}})), 0o600))
	e := startEndpoint(t, command{args: []string{binaries.mcphost, "--config", file,
		policyFlag(t, "package mcphost.call\ndeny contains \"only staff\" if {input.tool.name == \"pid\"; not \"staff\" in input.caller.groups}")}})
	c, staff := e.stranger(e.newKey("bob"), "2025-03-26"), "Authorization: Bearer "+e.newKey("bob", "--group=staff")
	greeting := c.post(c.request("initialize", strings.Replace(initializeParams, "2025-11-25", "2025-03-26", 1)))
	c.header.Set("Mcp-Session-Id", greeting.want(http.StatusOK).Header.Get("Mcp-Session-Id"))
	c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).want(http.StatusAccepted)

	// The progress of the second call shows that the first has arrived.
	calls := c.post("[" + c.toolCall("late__pid", "") + "," + c.toolCall("quick__wait", string(g)) + "]")
	c.post(c.request("ping", ""), staff).want(http.StatusOK)
	g.open(t)
	calls.want(http.StatusOK, "only staff")
	c.post(c.toolCall("late__pid", ""), staff).want(http.StatusOK, `"pid `)
}

func TestServeListsToolsByTheLatestToken(t *testing.T) {
	t.Parallel()
	desk := role("desk", filepath.Join(t.TempDir(), "journal"))
	entry := map[string]any{"command": desk.args[0], "args": desk.args[1:]}
	file := filepath.Join(t.TempDir(), "team.json")
	check(t, os.WriteFile(file, []byte(marshal(map[string]any{"mcpServers": map[string]any{"one": entry, "two": entry}})), 0o600))
	policy := policyFlag(t, "package mcphost.tool\ndeny contains \"only staff\" if {input.tool.name == \"grow\"; not \"staff\" in input.caller.groups}")
	for tool, host := range map[string]command{"grow": hosted(desk, policy), "one__grow": {args: []string{binaries.mcphost, "--config", file, policy}}} {
		e := startEndpoint(t, host)
		staff, demoted := e.newKey("bob", "--group=staff"), "Authorization: Bearer "+e.newKey("bob")
		for _, in := range []era{handshakeEra, statelessEra} {
			c := e.as(staff, in)
			shown := func(headers ...string) bool {
				return strings.Contains(c.post(c.request("tools/list", ""), headers...).want(http.StatusOK, `"tools"`).text(), marshal(tool))
			}
			eventually(t, "the tool to be shown", func() bool { return shown() })
			if refusal := c.post(c.toolCall(tool, "x"), demoted).text(); strings.Contains(refusal, "grown") {
				t.Errorf("a hidden tool has run: %s", refusal)
			}
			eventually(t, "the tool to be hidden", func() bool { return !shown(demoted) })
			eventually(t, "the tool to be shown again", func() bool { return shown() })
		}
	}
}
