package e2e

import "testing"

func TestNoSamplingHolds(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, e era) {
		const reason = "this server may not use the client's model (sampling)"
		c := connect(t, hosted(referenceServer(), "--policy=builtin:no-sampling"), e)

		if e == handshakeEra {
			// The server is the one refused, and reports it in its own way.
			result := c.callTool("test_sampling", map[string]any{"prompt": "Name a city"})
			wantContains(t, "the result", result.text(), "sampling failed")
			wantContains(t, "the result", result.text(), reason)
		} else {
			for _, tool := range []string{"test_input_required_result_sampling", "test_input_required_result_multiple_inputs"} {
				c.callTool(tool, nil).wantRefusal(t, refusal{Code: "denied", Outcome: "ran", Reasons: []string{reason}})
			}
		}

		c.callTool("test_input_required_result_elicitation", nil).wantText(t, "Hello, Ada!")
		if prompts := c.heardOf(sampled); len(prompts) > 0 {
			t.Errorf("the client's model was asked %s", prompts)
		}
		c.finish()
	})
}
