//go:build interop

package e2e

import "testing"

func (c *tsClient) wantEra(want era) {
	c.t.Helper()
	wantSame(c.t, "the version", decode[string](c.t, c.do("getNegotiatedProtocolVersion", nil)), string(want))
}

func TestTS2ReachesTheReferenceServerInBothEras(t *testing.T) {
	t.Parallel()
	for s, e := range map[sdk]era{ts2: handshakeEra, ts2Auto: statelessEra} {
		t.Run(string(s), func(t *testing.T) {
			t.Parallel()
			wantSameAnswers(t, s, referenceServer, []tsStep{
				{"getNegotiatedProtocolVersion", nil, string(e)},
				{"callTool", toolCall("test_multiple_content_types", nil), "test://embedded-in-multiple"},
				{"listTools", nil, "test_simple_text"},
				{"callTool", toolCall("test_input_required_result_elicitation", nil), "Hello, Ada!"},
				{"callTool", toolCall("test_input_required_result_sampling", nil), "Sampling response: Paris"},
				{"asked", nil, "What is the capital of France?"},
				{"readResource", object{"uri": "test://static-text"}, "the static text resource"},
				{"getPrompt", object{"name": "test_simple_prompt"}, "a simple prompt"},
			})
		})
	}
}

func TestTS2AcceptsRefusalsInTheNewerEra(t *testing.T) {
	t.Parallel()
	c := connectTS(t, ts2Auto, hosted(referenceServer(), "--policy=builtin:no-sampling", "--policy=builtin:allow-tools",
		`--set=tools=["test_input_required_result_sampling"]`))
	c.wantEra(statelessEra)
	if tools := c.listTools(); len(tools) != 1 {
		t.Errorf("the tools are %v, want only the allowed one", tools)
	}
	c.callTool("test_simple_text", nil).wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
	c.callTool("test_input_required_result_sampling", nil).wantRefusal(t, refusal{Code: "denied", Outcome: "ran"})
	wantSame(t, "what the client was asked", c.do("asked", nil), "[]")
	c.finish()
}

func TestTS2FallsBackForAnOlderServer(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]command{
		"that refuses the probe":  npmEverything(t),
		"that exits on the probe": rogueServer(exitOnDiscover),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connectTS(t, ts2Auto, hosted(server, permissive))
			c.wantEra(handshakeEra)
			c.callTool("echo", object{"message": "hello", "text": "hello"}).wantText(t, "hello")
			c.finish()
		})
	}
}
