//go:build interop

package e2e

import (
	"strings"
	"testing"
)

func TestResultPolicyJudgesTaskOutput(t *testing.T) {
	t.Parallel()
	const heading, reason = "Research Report: ", "no reports on the merger"
	for topic, want := range map[string]func(*testing.T, toolResult){
		"the weather": func(t *testing.T, r toolResult) { r.wantText(t, heading+"the weather") },
		"the merger": func(t *testing.T, r toolResult) {
			r.wantRefusal(t, refusal{Code: "denied", Outcome: "ran", Reasons: []string{reason}})
			if strings.Contains(r.text(), heading) {
				t.Errorf("the report came through: %s", r.text())
			}
		},
	} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			// The tool and arguments show that the output was traced to its call.
			c := connectTS(t, ts1, hosted(npmEverything(t), policyFlag(t, `package mcphost.result
				deny contains "`+reason+`" if {
					input.tool.name == "simulate-research-query"
					input.arguments.topic == "the merger"
					contains(input.texts[_], "`+heading+`")
				}`)))
			c.do("ping", nil) // the server adds the tool once it is initialised
			c.listTools()

			steps := decode[[]struct {
				Type   string
				Result toolResult
			}](t, c.do("runTask", toolCall("simulate-research-query", object{"topic": topic})))
			if len(steps) < 2 || steps[0].Type != "taskCreated" || steps[len(steps)-1].Type != "result" {
				t.Fatalf("the steps are %+v, want a task and then its result", steps)
			}
			want(t, steps[len(steps)-1].Result)
			c.finish()
		})
	}
}
