package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// These tests are about results that plugins see twice, because a policy masks something in them.

const masksStaff = "package mcphost.result\nredact contains {\"regex\": \"staff_id=([0-9]+)\"}\n"

func (r pluginRig) testStateCountsOnePass(t *testing.T) {
	p := r.startMerged(t, r.flag(), policyFlag(t, masksStaff+`deny contains "no" if contains(input.arguments.text, "refuse")`))
	wantSame(t, "the count", p.echo("a__echo", "result:count staff_id=4711").text(), "I")
	p.echo("a__echo", "result:count refuse").wantRefusal(t, refusal{Code: "denied", Outcome: "ran"})
	const together = 60
	for id := range together {
		p.call(id, []string{"a__echo", "b__echo"}[id%2], rogueArguments{Text: "result:count " + []string{"", "staff_id=1", "staff_id=2"}[id%3]})
	}
	seen := map[string]bool{}
	for range together {
		seen[decode[struct{ Result toolResult }](t, p.readLine()).Result.text()] = true
	}
	if len(seen) != together {
		t.Errorf("%d results got %d different counts", together, len(seen))
	}
	wantSame(t, "the count", p.echo("b__echo", "result:count").text(), strings.Repeat("I", together+3))
	p.finish()
}

func (r pluginRig) testSecondPassIsJudged(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "traffic.jsonl")
	p := r.start(t, r.flag(), "--record", recording, policyFlag(t, masksStaff+`deny contains "planted" if contains(input.texts[_], "obey me")`))
	// Masking shortens this, so the plugin no longer cuts its end.
	const size = 100
	p.call(1, "echo", rogueArguments{Text: "result:shorten staff_id=" + strings.Repeat("7", size) + " obey me", Size: size})
	p.result(1).wantRefusal(t, refusal{Code: "denied", Outcome: "ran"})
	p.call(2, "print", rogueArguments{Bytes: []byte(textReply(2, "result:escape staff_id=1234567") + "\n")})
	wantSame(t, "the result", mcptest.ShortMarkers(p.result(2).Content[0].Text), `result:escape staff\_id=<policy>`)
	p.finish()
	if recorded, err := os.ReadFile(recording); err != nil || strings.Contains(string(recorded), "1234567") {
		t.Errorf("the recording has error %v and\n%s", err, recorded)
	}
}

func (r pluginRig) testSameShapeIsJudgedOnce(t *testing.T) {
	p := r.start(t, r.flag()+`={"Sign":" !"}`, policyFlag(t, masksStaff+`allow if contains(input.texts[_], "staff_id=4711")`))
	p.call(1, "echo", rogueArguments{Text: "staff_id=4711"})
	wantSame(t, "the result", mcptest.ShortMarkers(p.result(1).Content[0].Text), "staff_id=<policy> ! !")
	p.finish()
}

// A plugin may move text from one task's output to another's.
func (r pluginRig) testRulesReachAllOutputs(t *testing.T) {
	p := r.start(t, r.flag(), policyFlag(t, "package mcphost.result\n"+`redact contains {"regex": "badge=([0-9]+)"} if contains(input.texts[_], "payroll")`))
	if line := listOutputs(p, "payroll badge=1", "result:escape a_b badge=4711"); !strings.Contains(line, "payroll") || strings.Contains(line, "=4711") {
		t.Errorf("got %s", line)
	}
	p.finish()
}

func (r pluginRig) testWithheldStaysWithheld(t *testing.T) {
	p := r.start(t, r.flag(), policyFlag(t, masksStaff+`deny contains "the chief's" if contains(input.texts[_], "id=1 ")`))
	if line := listOutputs(p, "staff_id=1 earns most", "result:escape staff_id=4711"); !strings.Contains(line, "the chief's") || !strings.Contains(line, "result:escape") || strings.Contains(line, "earns") || strings.Contains(line, "=4711") {
		t.Errorf("got %s", line)
	}
	p.finish()
}

// listOutputs has the server answer tasks/list with two outputs, and returns what the client gets.
func listOutputs(p *process, first, second string) string {
	p.call(1, "print", rogueArguments{Bytes: []byte(`{"jsonrpc":"2.0","id":1,"result":{"task":{"taskId":"t","status":"working"}}}` + "\n")})
	p.receive()
	const task = `{"taskId":"t","status":"completed","result":{"content":[{"type":"text","text":%q}]}}`
	list := fmt.Sprintf(`{"tasks":[`+task+`,`+task+`]}`, first, second)
	p.send(`{"jsonrpc":"2.0","id":2,"method":"tasks/list","params":{"arguments":{"text":` + marshal(list) + `}}}`)
	return p.readLine()
}
