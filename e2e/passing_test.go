package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// stallsOn is a policy that never ends on a call or a result with the text "stall".
func stallsOn(point, more string) string {
	return "package mcphost." + point + `
deny contains "never" if {
	input.arguments.text == "stall"
	print("stalling")
	some a in numbers.range(1, 100000)
	some b in numbers.range(1, 100000)
	a + b < 0
}
` + more
}

func TestOthersPassASlowMessage(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"call", "result"} {
		for _, first := range []bool{true, false} { // the first call also waits for the list of tools
			t.Run(fmt.Sprint(point, " first=", first), func(t *testing.T) {
				p := start(t, hosted(rogueServer(), policyFlag(t, stallsOn(point, "")), "--limit=policy_timeout=off"))
				if !first {
					p.wantEcho(1)
				}
				p.call(2, "echo", rogueArguments{Text: "stall"})
				p.awaitLog("stalling")
				p.send(`{"jsonrpc":"2.0","id":3,"method":"ping"}`)
				wantContains(t, "the answer", p.readLine(), `"id":3`)
				p.wantEcho(4)
				if point == "result" {
					check(t, p.cmd.Process.Kill())
					return
				}
				p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
				p.wantEcho(5)
				p.finish() // which it could not, if the policy were still running
				if log := inHome(t, p.home, "audit", "show", "--json"); strings.Count(log, `"event":"call"`) < 3 || strings.Count(log, `"verdict":"forwarded"`) != p.log.count("rogue got tools/call") {
					t.Errorf("the log does not match what the server got:\n%s", log)
				}
			})
		}
	}
}

func TestHistoryIsCommittedInOrderBehindASlowCall(t *testing.T) {
	t.Parallel()
	const once = `deny contains "only once" if input.session.calls[input.server.name].echo > 0`
	p := start(t, hosted(rogueServer(), policyFlag(t, stallsOn("call", once)), "--limit=policy_timeout=off"))
	p.call(1, "echo", rogueArguments{Text: "stall"})
	p.awaitLog("stalling")
	for id := 2; id <= 6; id++ {
		p.call(id, "echo", rogueArguments{Text: "next"})
	}
	p.send(`{"jsonrpc":"2.0","id":7,"method":"ping"}`)
	wantContains(t, "the first answer", p.readLine(), `"id":7`)
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	for range 5 {
		if line := p.readLine(); strings.Contains(line, "only once") == strings.Contains(line, `"id":2`) {
			t.Errorf("only the first call in line may run, but got %s", line)
		}
	}
	p.finish()
}

func TestUnansweredCallsAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	p := start(t, hosted(rogueServer(), "--limit=message_bytes=64KiB"))
	for id := 1; id <= 5; id++ {
		p.call(id, "hang", rogueArguments{Text: filler(56 << 10)})
	}
	p.result(5).wantRefusal(t, refusal{Code: "limit", Limit: "pending", Outcome: "not_run"})
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	p.call(6, "echo", rogueArguments{Text: strings.Repeat("a ", 28<<10)})
	p.result(6).wantText(t, "a a ")
	check(t, p.cmd.Process.Kill())
}

func TestUnlistedToolsDoNotEachCauseAListing(t *testing.T) {
	t.Parallel()
	p := start(t, hosted(rogueServer(), "--policy=builtin:ask-destructive"))
	const calls = 30
	for id := 1; id <= calls; id++ {
		p.call(id, fmt.Sprint("unlisted", id), rogueArguments{})
		p.result(id).wantRefusal(t, refusal{Code: "approval_required", Outcome: "not_run"})
	}
	p.finish()
	if listings := p.log.count("rogue got tools/list"); listings > calls/2 {
		t.Errorf("the tools were listed %d times", listings)
	}
}
