package engine

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/wire"
)

var token = mcptest.Token(1)

// expectMasked checks the next line, in which each marker is written as <RULE>, and
// the block that explains markers is left out.
func (p *peer) expectMasked(want string) {
	p.t.Helper()
	if got := mcptest.ShortMarkers(mcptest.WithoutNotice(p.next())); got != want {
		p.t.Fatalf("the %s got\n%s\nwant\n%s", p.name, got, want)
	}
}

func TestEverythingFromTheServerIsMasked(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		fromServer := func(form string) {
			g.t.Helper()
			g.server.send(strings.NewReplacer("@", token, "#", token).Replace(form))
			g.client.expectMasked(strings.NewReplacer("@", "<github-pat>", "#", token).Replace(form))
		}
		for method, outcome := range map[string]string{
			"initialize":     `"result":{"instructions":"@"}`,
			"tools/list":     `"result":{"tools":[{"name":"t","inputSchema":{"default":"@"}}],"nextCursor":"#"}`,
			"resources/read": `"result":{"contents":[{"uri":"u","text":"@"}]}`,
			"prompts/get":    `"result":{"requestState":"#","inputRequests":{"a":{"method":"sampling/createMessage","params":{"systemPrompt":"@"}}}}`,
			"tasks/get":      `"result":{"taskId":"#","statusMessage":"@","result":{"content":[{"type":"text","text":"@"}]}}`,
			"x/unknown":      `"error":{"code":1,"message":"@","data":["@"]},"extra":"@"`,
		} {
			g.toServer(ask(`"`+token+`"`, method, `{"sent":"`+token+`"}`))
			fromServer(`{"jsonrpc":"2.0","id":"#",` + outcome + `}`)
		}
		fromServer(notify("notifications/progress", `{"progressToken":"#","message":"@"}`))
		fromServer(ask(`"#"`, "sampling/createMessage", `{"systemPrompt":"@"}`))

		g.server.send("banner " + token)
		g.expectLog("stdout: banner [REDACTED:github-pat:")
	})
}

func TestRedactionCanBeSwitchedOff(t *testing.T) {
	for _, config := range []Flags{{Redact: new(false)}, {RedactSkip: []string{"github-pat"}}} {
		relayTest(t, config, func(g *rig) {
			g.toServer(callTool(`1`, "t", `{}`))
			g.toClient(reply(`1`, textResult(token)))
		})
	}
}

func TestWriteBackIsRefusedByAnyMcphost(t *testing.T) {
	var marker string
	relayTest(t, Flags{}, func(g *rig) {
		g.server.send(notify("notifications/x", `{"a":"`+token+`"}`))
		marker = regexp.MustCompile(`\[REDACTED.*\]`).FindString(g.client.next())
	})
	relayTest(t, Flags{Redact: new(false), DryRun: true}, func(g *rig) {
		g.client.send(callTool(`1`, "write", `{"text":"A=1\nB=`+marker+`"}`))
		if f := g.client.expectRefusal(`1`, "result denied not_run"); !strings.Contains(f.String(), "line 2 of /arguments/text") ||
			!strings.Contains(f.String(), "Edit around that line") {
			g.t.Errorf("refused as %s", &f)
		}
		g.toServer(callTool(`2`, "write", `{"text":"[REDACTED:github-pat:0123456789abcdef] `+token+`"}`))
	})
}

func TestPoliciesSeeSecretsAndDoNotRepeatThem(t *testing.T) {
	relayTest(t, Flags{Policies: []string{"builtin:no-secrets-out"}}, func(g *rig) {
		g.list(tool("t"))
		g.client.send(callTool(`1`, "t", `{"body":["`+token+`"]}`))
		if f := g.client.expectRefusal(`1`, "result denied not_run"); !strings.Contains(f.String(), "/arguments/body/0") {
			g.t.Errorf("refused as %s", &f)
		}
		g.toServer(callTool(`2`, "t", `{}`))
		g.server.send(reply(`2`, textResult(token)))
		f := g.client.expectRefusal(`2`, "result denied ran")
		if got := mcptest.ShortMarkers(f.Reasons[0]); got != "github-pat at /result/content/0/text is <github-pat>" {
			g.t.Errorf("refused as %s", got)
		}
		if g.expectLog("warning"); strings.Contains(g.log.String(), token) {
			g.t.Error("the token is in the log")
		}
	}, `package mcphost.result
deny contains $"{s.rule} at {s.pointer} is {input.result.content[0].text}" if some s in input.secrets
warn contains text if some text in input.texts`)
}

func TestRedactRules(t *testing.T) {
	for _, dryRun := range []bool{false, true} {
		relayTest(t, Flags{Redact: new(false), DryRun: dryRun}, func(g *rig) {
			g.list(tool("t"))
			g.client.send(callTool(`1`, "t", `{"n":1234567890123456789, "ssn":5}`))
			g.server.expectMasked(callTool(`1`, "t", `{"n":1234567890123456789, "ssn":"<policy>"}`))
			g.toClient(reply(`1`, `{"resultType":"task","taskId":"id-1"}`))
			g.server.send(notify("notifications/tasks", `{"taskId":"id-1","result":`+textResult("is id-22.")+`}`))
			text := wire.ParseValue([]byte(g.client.next())).Get("params").Get("result").Get("content").Raw()
			if !strings.HasPrefix(mcptest.ShortMarkers(string(text)), `[{"type":"text","text":"is id-*<policy>."}`) {
				g.t.Errorf("the client got %s", text)
			}
			g.client.send(callTool(`3`, "t", `{"ssn":1,"save":`+string(text)+`}`))
			g.client.expectRefusal(`3`, "result denied not_run")

			if dryRun {
				g.toServer(callTool(`2`, "t", `{}`))
			} else {
				g.client.send(callTool(`2`, "t", `{}`))
				g.client.expectRefusal(`2`, "result policy_error not_run")
			}
			g.expectLog(`nothing is at the pointer "/arguments/ssn"`)
		}, "package mcphost.call\nredact contains {\"pointer\": \"/arguments/ssn\"}",
			"package mcphost.result\nredact contains {\"regex\": `id-(\\d+)`, \"with\": \"*\"}")
	}
}

func TestDryRunMasksDespiteAnotherSourcesError(t *testing.T) {
	relayTest(t, Flags{DryRun: true}, func(g *rig) {
		g.list(tool("t"))
		g.toServer(callTool(`1`, "t", `{}`))
		g.server.send(reply(`1`, `{"n":"x"}`))
		g.client.expectMasked(reply(`1`, `{"n":"<policy>"}`))
	}, failing, "package mcphost.result\nredact contains {\"key\": \"n\"}")
}

func TestMaskingDoesNotInflatePastTheLimit(t *testing.T) {
	relayTest(t, withLimits("message_bytes=1KiB"), func(g *rig) {
		g.toServer(callTool(`1`, "t", `{}`))
		g.server.send(reply(`1`, textResult(strings.Repeat("redis://:k3Yq@h ", 50))))
		g.client.expectRefusal(`1`, "result limit message_bytes ran")
	})
}

func TestMaskThatBreaksTheOutputSchema(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		g.list(`{"name":"t","outputSchema":{"properties":{"url":{"format":"uri"},"note":{"type":"string"}}}}`)
		g.toClient(notify("notifications/tools/list_changed", `{}`))
		g.toServer(callTool(`1`, "t", `{}`))
		g.server.send(reply(`1`, `{"structuredContent":{"note":"`+token+`"}}`))
		g.client.expectMasked(reply(`1`, `{"structuredContent":{"note":"<github-pat>"}}`))

		notice, _ := json.Marshal(schemaNotice)
		for text, want := range map[string]string{
			token:  `{"type":"text","text":"<github-pat>"}`,
			"done": `{"type":"text","text":"done"},{"type":"text","text":"{\"url\":\"h:<github-pat>\"}"}`,
		} {
			g.toServer(callTool(`2`, "t", `{}`))
			g.server.send(reply(`2`, `{"x":1,"content":[{"type":"text","text":"`+text+`"}],"structuredContent":{"url":"h:`+token+`"}}`))
			g.client.expectMasked(reply(`2`, `{"isError":true,"content":[{"type":"text","text":`+string(notice)+`},`+want+`],"x":1}`))
		}
	})
}
