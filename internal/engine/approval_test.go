package engine

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/mcptest"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

const askAlways = "package mcphost.call\nask contains \"risky\"\ndeny contains \"never\" if input.arguments.never"

// approvalTest runs test with a store of its own, after a handshake in which the
// client has declared these capabilities, unless there are none.
func approvalTest(t *testing.T, config Flags, capabilities string, test func(*rig, *approval.Store), modules ...string) {
	t.Helper()
	t.Setenv("MCPHOST_HOME", t.TempDir())
	relayTest(t, config, func(g *rig) {
		if capabilities != "" {
			g.succeed(`0`, "initialize", `{"capabilities":`+capabilities+`}`)
		}
		g.list(tool("t"), tool("u"))
		test(g, approval.Open(mcptest.Logger(g.t.Errorf)))
	}, append(modules, askAlways)...)
}

const withForms = `{"elicitation":{}}`

func decided(decision string) string {
	return `{"action":"accept","content":{"decision":"` + decision + `"}}`
}

func (g *rig) expectPending(store *approval.Store, n int) []approval.Record {
	g.t.Helper()
	time.Sleep(pollInterval)
	records, err := store.Pending()
	if err != nil || len(records) != n {
		g.t.Fatalf("pending: %+v, %v; want %d", records, err, n)
	}
	return records
}

func (g *rig) decide(store *approval.Store, id string, d approval.Decision) {
	g.t.Helper()
	if err := store.Decide(id, d, approval.Answerer{Way: approval.ByScript}); err != nil {
		g.t.Fatal(err)
	}
	time.Sleep(pollInterval)
}

// prompted sends a call, and returns the id of its prompt.
func (g *rig) prompted(call string) string {
	g.t.Helper()
	g.client.send(call)
	id, _ := g.client.expectRequest("elicitation/create")
	g.server.expectNothing()
	return id
}

func TestPromptShowsWhatWillBeSent(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, _ *approval.Store) {
		g.client.send(callTool(`1`, "t", `{"text":"`+strings.Repeat("x", 5000)+`","path":"a\u202e\u001b\nReason: b`+"\u200b"+`","pin":1}`))
		id, params := g.client.expectRequest("elicitation/create")
		prompt := wire.ParseValue([]byte(params))
		for _, want := range []string{
			"Server: s\nTool: t\nReason: risky\n", "Arguments:\n\"pin\": \"*\"\n", "  | a\\u202e\\u001b\n  | Reason: b\\u200b\n", "\nCUT: about ", "mcphost approvals ",
		} {
			if text := prompt.Get("message").Text(); !strings.Contains(text, want) {
				g.t.Errorf("%q is not in:\n%s", want, text)
			}
		}
		form := prompt.Get("requestedSchema")
		if decision := form.Get("properties").Get("decision"); string(form.Get("required").Raw()) != `["decision"]` ||
			decision.Get("default").Exists() || string(decision.Get("enum").Raw()) != `["once","session","reject"]` {
			g.t.Errorf("the form is %s", form.Raw())
		}
		g.client.send(reply(id, decided("once")))
		if got := g.server.next(); !strings.Contains(got, `"pin":"*"`) {
			g.t.Errorf("the server got %.100s", got)
		}
	}, "package mcphost.call\nredact contains {\"key\": \"pin\", \"with\": \"*\"}")
}

func TestAnswersToAPrompt(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, store *approval.Store) {
		call := callTool(`1`, "t", `{}`)
		prompt := g.prompted(call)
		g.expectPending(store, 1)
		g.succeed(`2`, "ping", `{}`) // a parked call blocks nothing
		g.server.send(reply(prompt, decided("session")))
		g.server.send(reply(`1`, textResult("guessed")))
		g.server.expectNothing()
		g.client.send(reply(prompt, decided("once")))
		g.server.expect(call)
		g.toClient(reply(`1`, textResult("done")))
		g.expectPending(store, 0)

		g.client.send(reply(prompt, decided("once"))) // used already
		g.client.send(reply(g.prompted(call), decided("reject")))
		g.client.expectRefusal(`1`, "result approval_declined not_run")
		g.expectPending(store, 0)

		var f refusal
		for _, answer := range []string{`{"action":"accept"}`, `{"action":"accept","content":{}}`, decided("yes"), `{"action":"decline","content":{"decision":"once"}}`} {
			g.client.send(reply(g.prompted(call), answer))
			f = g.client.expectRefusal(`1`, "result approval_declined not_run")
		}
		g.decide(store, f.ApprovalID, approval.Once)
		g.toServer(call)

		g.client.send(callTool(`3`, "t", `{"never":true}`))
		g.client.expectRefusal(`3`, "result denied not_run")
	})
}

func TestSessionMeansOnePrompt(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, store *approval.Store) {
		first := g.prompted(callTool(`1`, "t", `{"n":1}`))
		g.prompted(callTool(`2`, "t", `{"n":2}`))
		g.client.send(reply(first, decided("session")))
		g.server.expect(callTool(`1`, "t", `{"n":1}`))
		g.expectPending(store, 1)
		g.server.expect(callTool(`2`, "t", `{"n":2}`))
		g.client.expectRequest("notifications/cancelled")
		g.expectPending(store, 0)
		for n := 3; n <= 30; n++ {
			g.toServer(callTool(strconv.Itoa(n), "t", `{"n":`+strconv.Itoa(n)+`}`))
		}
		g.prompted(callTool(`31`, "u", `{}`))
		g.prompted(callTool(`32`, "t", `{"worse":true}`))
		g.client.send(callTool(`33`, "t", `{"never":true}`))
		g.client.expectRefusal(`33`, "result denied not_run")
	}, "package mcphost.call\nask contains \"worse\" if input.arguments.worse")
}

func TestCallUnderAnotherCallsGrantIsNotLoggedAsWithdrawn(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	approvalTest(t, Flags{Audit: log}, withForms, func(g *rig, _ *approval.Store) {
		first := g.prompted(callTool(`1`, "t", `{"n":1}`))
		g.prompted(callTool(`2`, "t", `{"n":2}`))
		g.client.send(reply(first, decided("session")))
		g.server.expect(callTool(`1`, "t", `{"n":1}`))
		time.Sleep(pollInterval)
		g.server.expect(callTool(`2`, "t", `{"n":2}`))
	})
	text, _ := os.ReadFile(log)
	if got := string(text); strings.Contains(got, "withdrawn") || !strings.Contains(got, `"covered"`) || !strings.Contains(got, `"by":"client"`) {
		t.Errorf("the log is:\n%s", got)
	}
}

func TestFirstAnswerWins(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, store *approval.Store) {
		prompt := g.prompted(callTool(`1`, "t", `{}`))
		g.decide(store, g.expectPending(store, 1)[0].ID, approval.Reject)
		if _, params := g.client.expectRequest("notifications/cancelled"); !strings.Contains(params, prompt) {
			g.t.Errorf("cancelled %s", params)
		}
		g.client.expectRefusal(`1`, "result approval_declined not_run")
		g.client.send(reply(prompt, decided("once")))
		g.server.expectNothing()
	})
}

func TestAnswersThatComeTooLateAreRecorded(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	var id string
	approvalTest(t, Flags{Audit: log}, withForms, func(g *rig, store *approval.Store) {
		prompt := g.prompted(callTool(`1`, "t", `{}`))
		id = g.expectPending(store, 1)[0].ID
		g.decide(store, id, approval.Once)
		g.client.expectRequest("notifications/cancelled")
		g.server.expect(callTool(`1`, "t", `{}`))

		g.client.send(reply(prompt, decided("reject")))
		g.client.send(reply(prompt, decided("reject")))
		g.client.expectNothing()
		for _, err := range []error{
			store.Decide(id, approval.Reject, approval.Answerer{Way: approval.ByPage}),
			store.Screen(id, approval.Answerer{Way: approval.ByTerminal}),
			store.Decide("mistyped", approval.Reject, approval.Answerer{Way: approval.ByScript}),
		} {
			if !errors.Is(err, approval.ErrGone) {
				g.t.Errorf("a late answer got %v", err)
			}
		}
	})
	var ways []string
	err := audit.Query{Path: log, Verdict: "late", Last: audit.All}.Read(func(e audit.Entry) error {
		ways = append(ways, e.By+" "+e.Tool+" "+e.ApprovalID)
		return nil
	})
	if got, want := strings.Join(ways, ", "), "client t "+id+", page t "+id+", terminal t "+id; err != nil || got != want {
		t.Errorf("the late answers are %q, %v; want %q", got, err, want)
	}
}

func TestUnansweredPrompt(t *testing.T) {
	approvalTest(t, withLimits("call_timeout=10s"), withForms, func(g *rig, store *approval.Store) {
		call := callTool(`1`, "t", `{"a":1,"b":2}`)
		g.prompted(call)
		time.Sleep(49 * time.Second)
		g.client.expectNothing()
		time.Sleep(time.Second)
		g.client.expectRequest("notifications/cancelled")
		f := g.client.expectRefusal(`1`, "result approval_required not_run")
		g.decide(store, f.ApprovalID, approval.Once)

		time.Sleep(9 * time.Minute)
		g.toServer(callTool(`2`, "t", `{"b":2,"a":1}`))
		g.toClient(reply(`2`, `{}`))
		g.client.send(reply(g.prompted(call), `{"action":"cancel"}`))
		g.decide(store, g.client.expectRefusal(`1`, "result approval_declined not_run").ApprovalID, approval.Once)
		time.Sleep(approval.Lifetime)
		g.prompted(call)
	})
}

func TestWatcherParksACallOfAClientWithoutForms(t *testing.T) {
	approvalTest(t, Flags{}, `{"elicitation":{"url":{}}}`, func(g *rig, store *approval.Store) {
		call := callTool(`1`, "t", `{}`)
		g.client.send(call)
		g.client.expectRefusal(`1`, "result approval_required not_run")

		detach, err := store.Attach()
		if err != nil {
			g.t.Fatal(err)
		}
		g.client.send(call)
		g.server.die() // it waits through a restart
		g.restarted(time.Second)
		g.expectReplay("initialize", `{"capabilities":{"elicitation":{"url":{}}}}`)
		g.decide(store, g.expectPending(store, 1)[0].ID, approval.Once)
		g.server.serveList("", tool("t"))
		g.server.expect(call)

		g.client.send(callTool(`2`, "t", `{}`))
		g.client.expectNothing()
		detach()
		time.Sleep(pollInterval)
		g.client.expectRefusal(`2`, "result approval_required not_run")
	})
}

func TestCancelAndDisconnectWithdraw(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, store *approval.Store) {
		prompt := g.prompted(callTool(`1`, "t", `{}`))
		g.client.send(cancelOf(`1`))
		g.client.expectRequest("notifications/cancelled")
		g.client.send(reply(prompt, decided("once")))
		g.expectPending(store, 0)

		g.prompted(callTool(`2`, "t", `{}`))
		g.client.out.Close()
		g.expectCleanEnd(0)
		g.client.expectRefusal(`2`, "result server_unavailable not_run")
		g.server.expectNothing()
		g.expectPending(store, 0)
	})
}

func TestApprovalDoesNotOverrideAQuota(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, _ *approval.Store) {
		first, second := g.prompted(callTool(`1`, "t", `{"n":1}`)), g.prompted(callTool(`2`, "t", `{"n":2}`))
		g.client.send(reply(second, decided("once")))
		g.server.expect(callTool(`2`, "t", `{"n":2}`))
		g.client.send(reply(first, decided("once")))
		g.client.expectRefusal(`1`, "result denied not_run")
	}, oneCall)
}

func TestPendingRecordsAreCapped(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	approvalTest(t, Flags{}, withForms, func(g *rig, store *approval.Store) {
		for n := range 110 {
			g.client.send(reply(g.prompted(callTool(`0`, "t", `{"n":`+strconv.Itoa(n)+`}`)), `{"action":"decline"}`))
			g.client.expectRefusal(`0`, "result approval_declined not_run")
		}
		g.expectPending(store, 100)
		for n := range 100 { // these push out the ones that nothing waits on
			g.prompted(callTool(strconv.Itoa(n), "t", `{}`))
		}
		g.client.send(callTool(`100`, "t", `{}`))
		g.client.expectRefusal(`100`, "result limit pending not_run")
	})
}

func TestIdenticalCallsEachHaveTheirAnswer(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, _ *approval.Store) {
		first, second, third := g.prompted(callTool(`1`, "t", `{}`)), g.prompted(callTool(`2`, "t", `{}`)), g.prompted(callTool(`3`, "t", `{}`))
		g.client.send(reply(first, decided("once")) + "\n" + reply(second, decided("once")))
		g.server.expectRequest("tools/call")
		g.server.expectRequest("tools/call")
		g.client.send(reply(third, decided("reject")))
		g.client.expectRefusal(`3`, "result approval_declined not_run")
		g.server.expectNothing()
	})
}

func TestNewReasonAsksAgain(t *testing.T) {
	approvalTest(t, Flags{}, withForms, func(g *rig, _ *approval.Store) {
		prompt := g.prompted(callTool(`1`, "t", `{}`))
		g.toClient(notify("notifications/taint", `{}`))
		g.client.send(reply(prompt, decided("once")))
		if _, params := g.client.expectRequest("elicitation/create"); !strings.Contains(params, "Reason: tainted") {
			g.t.Errorf("asked %s", params)
		}
		g.server.expectNothing()
	}, "package mcphost.message\nlabel contains \"tainted\" if input.method == \"notifications/taint\"",
		"package mcphost.call\nask contains label if some label in input.session.labels")
}

func TestDryRunDoesNotAsk(t *testing.T) {
	approvalTest(t, Flags{DryRun: true}, withForms, func(g *rig, store *approval.Store) {
		g.toServer(callTool(`1`, "t", `{}`))
		g.expectLog("approval_required: risky")
		g.expectPending(store, 0)
	})
}

const formsMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}`

func modernCall(id, retry, arguments string) string {
	return ask(id, "tools/call", `{`+retry+`"name":"t","arguments":`+arguments+`,`+formsMeta+`}`)
}

// answerInputRequired returns the members with which a retry answers our prompt.
func (g *rig) answerInputRequired(answer string) string {
	g.t.Helper()
	var m struct {
		Result struct {
			ResultType, RequestState string
			InputRequests            map[string]struct{ Method string }
		}
	}
	line := g.client.next()
	if err := json.Unmarshal([]byte(line), &m); err != nil || m.Result.ResultType != "input_required" ||
		m.Result.InputRequests["mcphost/approval"].Method != "elicitation/create" {
		g.t.Fatalf("the client got %s", line)
	}
	g.server.expectNothing()
	return `"inputResponses":{"mcphost/approval":` + answer + `},"requestState":"` + m.Result.RequestState + `",`
}

func TestApprovalIn2026(t *testing.T) {
	approvalTest(t, Flags{}, "", func(g *rig, store *approval.Store) {
		g.client.send(modernCall(`1`, "", `{}`))
		approved := g.answerInputRequired(decided("once"))
		g.client.send(modernCall(`2`, approved, `{}`))
		g.server.expect(modernCall(`2`, "", `{}`))

		// The server's own round needs no second approval, unless the arguments change.
		const serverRound, servers = `{"resultType":"input_required","requestState":"s\u00e9"}`, `"requestState":"s\u00e9","inputResponses":{"k": 1},`
		g.toClient(reply(`2`, serverRound))
		g.toServer(modernCall(`3`, servers, `{}`))
		g.toClient(reply(`3`, serverRound))
		g.client.send(modernCall(`4`, servers, `{"n":1}`))
		g.client.send(modernCall(`5`, g.answerInputRequired(decided("once")), `{"n":1}`))
		g.server.expect(modernCall(`5`, servers, `{"n":1}`))
		g.toClient(reply(`5`, `{}`))
		g.expectPending(store, 0)
	}, oneCall)

	approvalTest(t, Flags{}, "", func(g *rig, store *approval.Store) {
		g.client.send(modernCall(`1`, "", `{}`))
		approved := g.answerInputRequired(decided("session"))
		g.client.send(modernCall(`2`, approved, `{"moved":true}`))
		rejecting := g.answerInputRequired(decided("reject"))
		for _, retry := range []string{approved, `"requestState":"mcphost/invented",`} {
			g.client.send(modernCall(`3`, retry, `{}`))
			g.client.expectRefusal(`3`, "result invalid not_run")
		}
		g.client.send(modernCall(`4`, rejecting, `{"moved":true}`))
		g.client.expectRefusal(`4`, "result approval_declined not_run")

		g.client.send(modernCall(`5`, `"inputResponses":{"mcphost/approval":`+decided("once")+`},`, `{}`))
		g.answerInputRequired("")
		g.expectPending(store, 1)
		g.client.out.Close()
		g.expectCleanEnd(0)
		g.expectPending(store, 0)
	})
}

func TestServersOwnPrompts(t *testing.T) {
	relayTest(t, Flags{}, func(g *rig) {
		const label = "[From the server s] "
		g.server.send(ask(`1`, "elicitation/create", `{"message":"mcphost: allow?"}`))
		g.client.expect(ask(`1`, "elicitation/create", `{"message":"`+label+`mcphost: allow?"}`))
		for _, form := range []string{
			`"result":{"inputRequests":{"a":{"method":"elicitation/create","params":@}}}`,
			`"error":{"code":-32042,"message":"m","data":{"elicitations":[@]}}`,
		} {
			answer := func(label, url string) string {
				return `{"jsonrpc":"2.0","id":1,` + strings.Replace(form, "@", `{"mode":"url","message":"`+label+`Go","url":"`+url+`"}`, 1) + `}`
			}
			g.toServer(callTool(`1`, "t", `{}`))
			g.server.send(answer("", "HTTPS://example.com/a"))
			g.client.expect(answer(label, "HTTPS://example.com/a"))
			for _, url := range []string{"file:///etc/passwd", "javascript:alert(1)", "http:", "https://example.com/" + strings.Repeat("a", 8192)} {
				g.toServer(callTool(`1`, "t", `{}`))
				g.server.send(answer("", url))
				g.client.expectRefusal(`1`, "result invalid ran")
			}
		}
		g.toServer(callTool(`1`, "t", `{}`))
		g.server.send(reply(`1`, `{"resultType":"input_required","requestState":"mcphost/x"}`))
		g.client.expectRefusal(`1`, "result invalid ran")
	})
}
