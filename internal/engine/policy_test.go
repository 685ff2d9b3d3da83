package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

func TestRefusalFormIsAsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/refusals.md")
	if err != nil {
		t.Fatal(err)
	}
	var documented bytes.Buffer
	if err := json.Compact(&documented, regexp.MustCompile("(?s)```json(.*?)```").FindSubmatch(page)[1]); err != nil {
		t.Fatal(err)
	}
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("write"))
		g.client.send(callTool(`1`, "write", `{}`))
		g.client.expect(reply(`1`, documented.String()))
		g.client.send(ask(`2`, "prompts/list", `{}`))
		g.client.expect(`{"jsonrpc":"2.0","id":2,"error":{"code":-31001,"message":"mcphost: denied: no prompts",` +
			`"data":{"code":"denied","reasons":["no prompts"],"outcome":"not_run"}}}`)
		g.server.expectNothing()
		g.expectLog(`mcphost: s: refused the call of "write": denied: no writing`)
	}, denyWrite, "package mcphost.message\ndeny contains \"no prompts\" if input.method == \"prompts/list\"")
}

func TestInputs(t *testing.T) {
	show := func(point, value string) string {
		return fmt.Sprintf("package mcphost.%s\nwarn contains concat(\" \", [%q, json.marshal(%s)])", point, point, value)
	}
	const toolInput = `{"_meta":{},"annotations":{"readOnlyHint":true},"changed":false,"description":"d","destructive":false,"idempotent":false,` +
		`"input_schema":{"type":"object"},"listed":true,"name":"t","open_world":true,"read_only":true}`
	relayTest(t, Flags{}, func(g *rig) {
		g.toServer(ask(`0`, "initialize", `{"clientInfo":{"name":"old","version":"1"}}`))
		g.expectLog(`message {"caller":{"claims":{},"groups":[],"id":` + string(wire.Quote(wire.Caller{}.ID())) + `,"issuer":"","method":"local","scopes":[]},` +
			`"client":{"name":"old","version":"1"},"facts":{},"from":"client","kind":"request","method":"initialize",` +
			`"params":{"clientInfo":{"name":"old","version":"1"}},"secrets":[],"server":{"command":["fake"],"name":"s","url":""},` +
			`"session":{"calls":{},"labels":[],"recent":[]},"stats":{"bytes":99,"depth":3,"nodes":15},"texts":["old","1"]}`)
		g.list(`{"name":"t","description":"d","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
		g.expectLog(`tool [` + toolInput + `,["t","d","type","object"]]`)

		g.toServer(ask(`1`, "tools/call", `{"name":"t","_meta":`+modernMeta+`}`))
		g.expectLog(`call [{"name":"new","version":"2"},{},{"calls":{"s":{"t":0}},"labels":[],"recent":[]}]`)
		time.Sleep(time.Second)
		g.toServer(callTool(`2`, "t", `{"n":1234567890123456789}`))
		g.expectLog(`{"n":1234567890123456789},{"calls":{"s":{"t":1}},"labels":[],"recent":[{"age_ms":1000,"server":"s","tool":"t"}]}]`)
		g.toClient(reply(`2`, `{"content":[{"type":"image","data":"AAAA"},{"type":"text","text":"hi","data":"x"}],"structuredContent":{"data":"y"}}`))
		g.expectLog(`result [{"n":1234567890123456789},["image","text","hi","x","data","y"]]`)
		g.toClient(`{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"bad"}}`)
		g.expectLog(`result [{},["bad"]]`)
	}, show("message", "input"), show("tool", "[input.tool, input.texts]"),
		show("call", "[input.client, input.arguments, input.session]"), show("result", "[input.arguments, input.texts]"))
}

func TestMessagePolicyOnAnswersAndNotifications(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.toClient(ask(`1`, "roots/list", `{}`))
		g.client.send(reply(`1`, `{"roots":[{"uri":"SECRET"}]}`))
		g.server.expectRefusal(`1`, "-31001 denied ran")
		g.server.send(notify("notifications/message", `{"data":{"SECRET":1}}`))
		g.client.send(notify("notifications/x", `{"a":"SECRET"}`))
		g.client.expectNothing()
		g.server.expectNothing()
	}, "package mcphost.message\ndeny contains \"no\" if \"SECRET\" in input.texts")
}

const hideWriters = "package mcphost.tool\ndeny contains \"hidden\" if startswith(input.tool.name, \"w\")"

func TestHiddenTools(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.toServer(ask(`1`, "tools/list", `{}`))
		g.server.send(reply(`1`, toolPage("c", tool("w1"), tool("w2"))))
		g.client.expect(reply(`1`, toolPage("c")))

		const kept = `{ "name":"r", "x":1234567890123456789, "y":"\u00e9" }`
		g.toServer(ask(`2`, "tools/list", `{"cursor":"c","_meta":`+modernMeta+`}`))
		g.server.send(reply(`2`, `{"ttlMs":3600000, "cacheScope":"public", "tools":[`+tool("w3")+`, `+kept+`,`+tool("w4")+`]}`))
		g.client.expect(reply(`2`, `{"ttlMs":5000, "cacheScope":"private", "tools":[`+kept+`]}`))

		g.client.send(callTool(`3`, "w1", `{}`))
		g.client.expectRefusal(`3`, "result denied not_run")
		g.toServer(callTool(`4`, "r", `{}`))
	}, hideWriters)
}

func TestOwnListing(t *testing.T) {
	const onlyListed = "package mcphost.call\nallow if input.tool.listed"
	t.Run("copies the era, and lets later messages by", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			first := ask(`1`, "tools/call", `{"name":"b","_meta":`+strings.Replace(modernMeta, "{", `{"progressToken":1,`, 1)+`}`)
			g.client.send(first)
			if params := g.server.serveList("c", tool("a")); params != `{"_meta":`+modernMeta+`}` {
				g.t.Errorf("listed with %s", params)
			}
			id, _ := g.server.expectRequest("tools/list")
			g.client.send(callTool(`2`, "a", `{}`))
			g.client.send(callTool(`3`, "a", `{}`))
			g.client.send(callTool(`4`, "missing", `{}`))
			g.client.send(cancelOf(`2`))
			g.toServer(ask(`5`, "ping", `{}`))
			g.server.send(reply(id, toolPage("c", tool("b")))) // the cursor repeats
			g.server.expect(first)
			g.server.expect(callTool(`3`, "a", `{}`))
			g.server.expectNothing()
			g.client.expectRefusal(`4`, "result denied not_run")
			g.client.expectNothing()
		}, onlyListed)
	})
	t.Run("stops at 100 pages", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			g.client.send(callTool(`1`, "t0", `{}`))
			g.client.send(callTool(`2`, "later", `{}`))
			for page := range 100 {
				g.server.serveList(strconv.Itoa(page), tool("t"+strconv.Itoa(page)))
			}
			g.server.expect(callTool(`1`, "t0", `{}`))
			g.client.expectRefusal(`2`, "result server_unavailable not_run")
		}, onlyListed)
	})
	t.Run("follows a change", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			g.list(tool("a"))
			g.toClient(notify("notifications/tools/list_changed", `{}`))
			g.client.send(callTool(`1`, "a", `{}`))
			g.server.serveList("")
			g.client.expectRefusal(`1`, "result denied not_run")
		}, onlyListed)
	})
	t.Run("follows ttlMs", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			g.toServer(ask(`0`, "tools/list", `{}`))
			g.toClient(reply(`0`, `{"ttlMs":0,"tools":[`+tool("a")+`]}`))
			g.toServer(callTool(`1`, "a", `{}`))
			time.Sleep(6 * time.Second)
			g.client.send(callTool(`2`, "a", `{}`))
			g.server.serveList("", tool("A"))
			g.client.expectRefusal(`2`, "result invalid not_run")
		}, onlyListed)
	})
	t.Run("is not repeated if it kills the server", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			g.client.send(callTool(`1`, "a", `{}`))
			g.server.expectRequest("tools/list")
			g.server.die()
			g.client.expectRefusal(`1`, "result server_unavailable not_run")
			g.restarted(time.Second)
			g.server.expectNothing()
		}, onlyListed)
	})
	t.Run("does not stop a dry run", func(t *testing.T) {
		relayTest(t, Flags{DryRun: true}, func(g *rig) {
			g.client.send(callTool(`1`, "a", `{}`))
			id, _ := g.server.expectRequest("tools/list")
			g.server.send(`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":1,"message":"no"}}`)
			g.server.expect(callTool(`1`, "a", `{}`))
		}, onlyListed)
	})
	t.Run("fails closed", func(t *testing.T) {
		relayTest(t, Flags{}, func(g *rig) {
			refuseList := func(code string) {
				id, _ := g.server.expectRequest("tools/list")
				g.server.send(`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":` + code + `,"message":"no"}}`)
			}
			g.client.send(callTool(`1`, "a", `{}`))
			refuseList("-32603")
			g.client.expectRefusal(`1`, "result server_unavailable not_run")
			g.client.send(callTool(`2`, "a", `{}`))
			refuseList("-32601")
			g.server.expect(callTool(`2`, "a", `{}`))
			time.Sleep(time.Minute) // until then, an unlisted tool causes no new listing
			g.client.send(callTool(`3`, "a", `{}`))
			time.Sleep(ownTimeout)
			g.client.expectRefusal(`3`, "result timeout call_timeout not_run")
		}, hideWriters)
	})
}

const oneCall = `package mcphost.call
deny contains "quota" if input.session.calls[input.server.name][input.tool.name] >= 1
deny contains "bad" if input.arguments.bad`

func TestQuotaHoldsForParallelCalls(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.client.send(callTool(`0`, "t", `{"bad":true}`))
		for id := 1; id < 20; id++ {
			g.client.send(callTool(strconv.Itoa(id), "t", `{}`))
		}
		g.server.serveList("", tool("t"))
		g.server.expect(callTool(`1`, "t", `{}`))
		g.server.expectNothing()
	}, oneCall)
}

func TestRetryIsDecidedAgainAndCountedOnce(t *testing.T) {
	retry := func(id, state, arguments string) string {
		return ask(id, "tools/call", `{"name":"t","requestState":"`+state+`","arguments":`+arguments+`}`)
	}
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("t"))
		g.toServer(callTool(`1`, "t", `{}`))
		g.toClient(reply(`1`, `{"resultType":"input_required","requestState":"a"}`))
		g.client.send(retry(`2`, "invented", `{}`))
		g.client.expectRefusal(`2`, "result denied not_run")
		g.toServer(retry(`3`, "a", `{}`))
		g.toClient(reply(`3`, `{"resultType":"input_required","requestState":"b"}`))
		g.client.send(retry(`4`, "a", `{}`))
		g.client.expectRefusal(`4`, "result denied not_run")
		g.client.send(retry(`5`, "b", `{"bad":true}`))
		if f := g.client.expectRefusal(`5`, "result denied not_run"); f.String() != "denied: bad" {
			g.t.Errorf("refused as %s", &f)
		}
	}, oneCall, "package mcphost.result\nallow if input.result.content")
}

func TestLabels(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("fetch"), tool("send"))
		g.toServer(callTool(`1`, "fetch", `{}`))
		g.server.send(reply(`1`, textResult("SECRET")))
		g.client.expectRefusal(`1`, "result denied ran")
		g.toServer(callTool(`2`, "send", `{}`)) // the withheld result added no label
		g.toServer(callTool(`3`, "fetch", `{}`))
		g.toClient(reply(`3`, textResult("page")))
		g.client.send(callTool(`4`, "send", `{}`))
		g.client.expectRefusal(`4`, "result denied not_run")
	}, denySecret,
		"package mcphost.result\nlabel contains \"untrusted\" if input.tool.name == \"fetch\"",
		"package mcphost.call\ndeny contains \"tainted\" if { \"untrusted\" in input.session.labels; input.tool.name == \"send\" }")
}

const failing = "package mcphost.result\ndeny contains \"big\" if to_number(input.result.n) > 1"

func TestPolicyErrorFailsClosedWithoutQuoting(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("t"))
		g.toServer(callTool(`1`, "t", `{}`))
		g.server.send(reply(`1`, `{"n":"LEAK"}`))
		if f := g.client.expectRefusal(`1`, "result policy_error ran"); strings.Contains(f.String(), "LEAK") {
			g.t.Errorf("the refusal quotes the server: %s", &f)
		}
		g.expectLog("policy.rego:2")
	}, failing)
}

func TestUnresolvedPathSaysWhatToDo(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.list(tool("t"))
		g.client.send(callTool(`1`, "t", `{"path":"relative"}`))
		if f := g.client.expectRefusal(`1`, "result policy_error not_run"); !strings.Contains(f.String(), "absolute path") {
			g.t.Errorf("refused as %s", &f)
		}
	}, "package mcphost.call\nallow if mcphost.path_resolve(input.arguments.path) != \"/\"")
}

func TestDryRunLogsAndKeepsLimits(t *testing.T) {
	config := withLimits("depth=5")
	config.DryRun = true
	relayTest(t, config, func(g *rig) {
		g.toServer(ask(`0`, "tools/list", `{}`))
		g.toClient(reply(`0`, toolPage("", tool("write"))))
		g.toServer(callTool(`1`, "write", `{}`))
		g.toClient(reply(`1`, `{"n":"x"}`))
		g.expectLog(`dry run: mcphost.tool would refuse the tool "write": denied: hidden`)
		g.expectLog(`dry run: mcphost.call would refuse the call of "write": denied: no writing`)
		g.expectLog(`dry run: mcphost.result would refuse the result of "write": policy_error`)
		g.client.send(callTool(`2`, "write", `{"a":[[[1]]]}`))
		g.client.expectRefusal(`2`, "result limit depth not_run")
	}, hideWriters, denyWrite, failing)
}
