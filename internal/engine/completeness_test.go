package engine

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/wire"
)

// These tests are of the less usual ways in which something may travel.

func sampled(text string) string {
	return `{"role":"assistant","model":"m","content":{"type":"text","text":"` + text + `"}}`
}

// refusesAnswer checks that an answer is kept from the server, in each form that it can take.
func (g *rig) refusesAnswer(answer, reason string) {
	g.t.Helper()
	responses := `"inputResponses":{"a":` + answer + `}}`
	for form, want := range map[string]string{
		ask("1", "tools/call", `{"name":"t",`+responses):     "result denied not_run",
		ask("1", "resources/read", `{"uri":"u",`+responses):  "-31001 denied not_run",
		ask("1", "tasks/update", `{"taskId":"t",`+responses): "-31001 denied not_run",
	} {
		g.client.send(form)
		if refusal := g.client.expectRefusal("1", want); !strings.Contains(refusal.String(), reason) {
			g.t.Errorf("%s was refused as %s", form, &refusal)
		}
	}
	g.toClient(ask("2", "sampling/createMessage", `{}`))
	g.client.send(reply("2", answer))
	if refusal := g.server.expectRefusal("2", "-31001 denied ran"); !strings.Contains(refusal.String(), reason) {
		g.t.Errorf("the response was refused as %s", &refusal)
	}
}

func TestAnswersToTheServerAreJudgedLikeArguments(t *testing.T) {
	relayTest(t, Flags{Policies: []string{"builtin:no-secrets-out"}}, func(g *rig) {
		g.list(tool("t"))
		g.refusesAnswer(sampled(token), "/result/content/text of the answer to sampling/createMessage holds a secret")
		g.refusesAnswer(sampled(g.member.guard.Mask(token)), "holds a [REDACTED:…] marker")
		g.toServer(ask("3", "tools/call", `{"name":"t","inputResponses":{"a":`+sampled("fine")+`}}`))
	})
}

func TestInputResponsesHaveTheMethodThatTheyAnswer(t *testing.T) {
	const rules = `package mcphost.message
deny contains input.method if {
	input.kind == "response"
	input.from == "client"
}`
	relayTest(t, Flags{}, func(g *rig) {
		for answer, method := range map[string]string{`{"action":"accept"}`: wire.MethodElicit, `{"roots":[]}`: wire.MethodListRoots, sampled("a"): wire.MethodSample} {
			g.client.send(ask("1", "tools/call", `{"name":"t","inputResponses":{"a":`+answer+`}}`))
			if refusal := g.client.expectRefusal("1", "result denied not_run"); refusal.Reasons[0] != method {
				g.t.Errorf("%s was taken for an answer to %s", answer, refusal.Reasons)
			}
		}
	}, rules)
}

func TestTextInABlobIsAmongTheTexts(t *testing.T) {
	const rules = `package mcphost.result
deny contains "it is marked" if {
	some text in input.texts
	contains(text, "CONFIDENTIAL")
}`
	result := func(mimeType, data string) string {
		return `{"content":[{"type":"resource","resource":{"uri":"u",` + mimeType + `"blob":"` + base64.StdEncoding.EncodeToString([]byte(data)) + `"}}]}`
	}
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("t"))
		for _, mimeType := range []string{`"mimeType":"text/plain",`, `"mimeType":"application/octet-stream",`, ""} {
			g.toServer(callTool("1", "t", `{}`))
			g.server.send(reply("1", result(mimeType, "A CONFIDENTIAL plan\n")))
			g.client.expectRefusal("1", "result denied ran")
		}
		g.toServer(callTool("1", "t", `{}`))
		g.toClient(reply("1", result(`"mimeType":"image/png",`, strings.Repeat("\x00\x01\x02", 50)+"CONFIDENTIAL")))
	}, rules)
}

const hideDangerous = `package mcphost.tool
deny contains "dangerous" if contains(input.tool.description, "danger")`

func pageBeforeEmptyCursor(tools ...string) string {
	return `{"tools":[` + strings.Join(tools, ",") + `],"nextCursor":""}`
}

func TestEmptyCursorLeadsToAnotherPage(t *testing.T) {
	const dangerous = `{"name":"b","description":"danger"}`
	relayTest(t, Flags{}, func(g *rig) {
		g.client.send(callTool("1", "b", `{}`))
		id, _ := g.server.expectRequest("tools/list")
		g.server.send(reply(id, pageBeforeEmptyCursor(tool("a"))))
		if params := g.server.serveList("", dangerous); params != `{"cursor":""}` {
			g.t.Errorf("the second page was asked for with %s", params)
		}
		g.client.expectRefusal("1", "result denied not_run")
	}, hideDangerous)
}

func TestClientsPageAfterAnEmptyCursorIsPinnedAtFirstSight(t *testing.T) {
	relayTest(t, Flags{Pins: "enforce"}, func(g *rig) {
		g.toServer(ask("1", "tools/list", `{}`))
		g.toClient(reply("1", pageBeforeEmptyCursor(tool("a"))))
		g.toServer(ask("2", "tools/list", `{"cursor":""}`))
		g.toClient(reply("2", toolPage("", tool("b"))))
		g.toServer(callTool("3", "a", `{}`))
		g.toServer(callTool("4", "b", `{}`))
	})
}

func TestServerThatEndsItsListWithAnEmptyCursorStillWorks(t *testing.T) {
	for _, secondAnswer := range []string{`"result":` + pageBeforeEmptyCursor(tool("a")), `"error":{"code":-32602,"message":"no such cursor"}`} {
		relayTest(t, Flags{}, func(g *rig) {
			g.client.send(callTool("1", "a", `{}`))
			id, _ := g.server.expectRequest("tools/list")
			g.server.send(reply(id, pageBeforeEmptyCursor(tool("a"))))
			id, _ = g.server.expectRequest("tools/list")
			g.server.send(`{"jsonrpc":"2.0","id":` + id + `,` + secondAnswer + `}`)
			g.server.expect(callTool("1", "a", `{}`))
		}, hideDangerous)
	}
	// Nor do the listings of a client that starts with an empty cursor add up.
	relayTest(t, withLimits("tools=1"), func(g *rig) {
		for range 3 {
			g.toServer(ask("1", "tools/list", `{"cursor":""}`))
			g.toClient(reply("1", pageBeforeEmptyCursor(tool("a"))))
		}
	})
}

func TestPinsFollowAServerToItsNextVersion(t *testing.T) {
	run := func(command, definition, shown string) {
		runRig(t, loadPlan(t, Flags{Command: strings.Fields(command), Pins: "enforce"}), Options{}, func(g *rig) {
			g.toServer(ask("1", "tools/list", `{}`))
			g.server.send(reply("1", toolPage("", definition)))
			g.client.expect(reply("1", toolPage("", shown)))
		})
	}
	// Pins that are stored under the whole command are taken over.
	t.Setenv("MCPHOST_HOME", t.TempDir())
	first := strings.Fields("npx notes@1.0.0")
	stored := pin.Open(pin.Options{Server: state.NewServer("notes", first, first), Log: mcptest.Logger(t.Errorf)})
	if _, err := stored.CheckTools(new(pin.Listing), wire.ParseValue([]byte("["+pinned+"]")), 0, true); err != nil {
		t.Fatal(err)
	}
	run("npx notes@1.1.0", altered, "")
	run("npx notes@1.2.0", pinned, pinned)
	run("npx notes@latest", altered, "")

	servers, err := pin.OpenStore(mcptest.Logger(t.Errorf)).Servers()
	if err != nil || len(servers) != 1 || servers[0].Server.Command[1] != "notes@latest" {
		t.Errorf("the pins are %+v, %v", servers, err)
	}
	run("npx notes@latest --other", altered, altered)
}

func TestReorderedSetIsNoChangeToAPinnedTool(t *testing.T) {
	t.Setenv("MCPHOST_HOME", t.TempDir())
	for i, c := range []struct {
		schema string
		shown  bool
	}{
		{`"required":["a","b"],"properties":{"a":{"enum":[1,2]}},"prefixItems":[1,2]`, true},
		{`"required":["b","a"],"properties":{"a":{"enum":[2,1]}},"prefixItems":[1,2]`, true},
		{`"required":["b"],"properties":{"a":{"enum":[1,2]}},"prefixItems":[1,2]`, false},
		{`"required":["a","b"],"properties":{"a":{"enum":[1,2]}},"prefixItems":[2,1]`, false},
	} {
		relayTest(t, Flags{Pins: "enforce"}, func(g *rig) {
			g.toServer(ask("1", "tools/list", `{}`))
			g.server.send(reply("1", toolPage("", `{"name":"t","inputSchema":{`+c.schema+`}}`)))
			if shown := strings.Contains(g.client.next(), `"t"`); shown != c.shown {
				g.t.Errorf("definition %d is shown: %t", i, shown)
			}
		})
	}
}

func TestRefusalOfACallForATaskIsAnError(t *testing.T) {
	const rules = `package mcphost.call
deny contains "it has a widget" if input.tool._meta.ui.resourceUri`
	relayTest(t, Flags{}, func(g *rig) {
		g.list(`{"name":"t","_meta":{"ui":{"resourceUri":"ui://t"}}}`)
		g.client.send(ask("1", "tools/call", `{"name":"t","task":{"ttl":1000}}`))
		g.client.expectRefusal("1", "-31001 denied not_run")
		g.client.send(ask("2", "tools/call", `{"name":"t","task":null}`))
		g.client.expectRefusal("2", "result denied not_run")
	}, rules)
}

func TestLauncherThatFindsNoProgramHasItsPathNamed(t *testing.T) {
	t.Setenv("PATH", "/only/this")
	relayTest(t, Flags{}, func(g *rig) {
		g.server.status = 127
		g.server.die()
		g.expectLog(`cannot find a program such as node. Its PATH is "/only/this"`)
	})
}
