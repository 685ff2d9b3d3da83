package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestReferenceServerAnswersTheSame(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, e era) {
		direct := tourReference(connect(t, referenceServer(), e), e)
		c := connect(t, hosted(referenceServer(), permissive), e)
		tourReference(c, e).wantSameAs(direct)
		c.wantJudged()
		c.finish()
	})
}

// A tour uses every feature of the reference server.
type tour struct {
	*goClient
	seen *transcript
}

func tourReference(c *goClient, e era) *transcript {
	r := tour{c, &transcript{t: c.t}}
	r.seen.note("the greeting", marshal(c.InitializeResult()), "mcp-conformance-test-server")
	r.tools()
	r.resources()
	r.prompts()
	r.progressAndLogs()
	r.inputRounds()
	if e == handshakeEra {
		r.serverRequests()
	}
	r.listChanges()
	return r.seen
}

// answer puts the outcome of a request into words.
func answer[T any](result T, err error) string {
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return "error " + marshal(wire)
	} else if err != nil {
		return "failure " + err.Error()
	}
	return marshal(result)
}

func (r tour) tool(params *mcp.CallToolParams, want string) {
	r.t.Helper()
	r.seen.note(params.Name, answer(r.CallTool(patiently(r.t), params)), want)
}

func (r tour) hears(method string, count int, want string) {
	r.t.Helper()
	r.seen.note(method, strings.Join(r.awaitHeard(method, count), "\n"), want)
}

func (r tour) tools() {
	// A call comes before the list, so that mcphost has to list for itself.
	r.tool(&mcp.CallToolParams{Name: "test_simple_text"}, "a simple text response")
	r.seen.note("tools/list", answer(r.ListTools(patiently(r.t), nil)), `"$anchor":"addressDef"`)
	r.tool(&mcp.CallToolParams{Name: "test_image_content"}, "iVBORw0KGgo")
	r.tool(&mcp.CallToolParams{Name: "test_audio_content"}, "UklGRiYAAABXQVZF")
	r.tool(&mcp.CallToolParams{Name: "test_embedded_resource"}, "test://embedded-resource")
	r.tool(&mcp.CallToolParams{Name: "test_multiple_content_types"}, "test://embedded-in-multiple")
	r.tool(&mcp.CallToolParams{Name: "test_error_handling"}, `"isError":true`)
	r.tool(&mcp.CallToolParams{Name: "test_missing_capability"}, "declared the sampling capability")
	r.tool(&mcp.CallToolParams{Name: "json_schema_2020_12_tool", Arguments: map[string]any{
		"name": "Zoë 🙂", "email": "zoe@example.com", "address": map[string]string{"city": "Zürich"},
	}}, "Zoë 🙂")
	r.tool(&mcp.CallToolParams{Name: "no_such_tool"}, `error {"code":-32602`)
}

func (r tour) resources() {
	ctx := patiently(r.t)
	r.seen.note("resources/list", answer(r.ListResources(ctx, nil)), "test://static-binary")
	r.seen.note("resources/templates/list", answer(r.ListResourceTemplates(ctx, nil)), "test://template/{id}/data")
	for _, read := range []struct{ uri, want string }{
		{"test://static-text", "the static text resource"},
		{"test://static-binary", `"blob":"iVBORw0KGgo`},
		{"test://template/7/data", "Data for ID: 7"},
		{"test://missing", "error {"},
	} {
		r.seen.note(read.uri, answer(r.ReadResource(ctx, &mcp.ReadResourceParams{URI: read.uri})), read.want)
	}
}

func (r tour) prompt(name string, arguments map[string]string, want string) {
	r.t.Helper()
	r.seen.note(name, answer(r.GetPrompt(patiently(r.t), &mcp.GetPromptParams{Name: name, Arguments: arguments})), want)
}

func (r tour) prompts() {
	r.seen.note("prompts/list", answer(r.ListPrompts(patiently(r.t), nil)), "test_prompt_with_image")
	r.prompt("test_prompt_with_arguments", map[string]string{"arg1": "a", "arg2": "b"}, "arg1='a', arg2='b'")
	r.prompt("test_prompt_with_embedded_resource", map[string]string{"resourceUri": "test://mine"}, "test://mine")
	r.prompt("test_prompt_with_image", nil, "iVBORw0KGgo")
	r.seen.note("completion/complete", answer(r.Complete(patiently(r.t), &mcp.CompleteParams{
		Ref:      &mcp.CompleteReference{Type: "ref/prompt", Name: "test_prompt_with_arguments"},
		Argument: mcp.CompleteParamsArgument{Name: "arg1", Value: "a"},
	})), `"values":[]`)
}

func (r tour) progressAndLogs() {
	r.tool(&mcp.CallToolParams{Name: "test_tool_with_progress", Meta: mcp.Meta{"progressToken": "token-1"}}, "token-1")
	r.hears("notifications/progress", 3, "Completed step 100 of 100")
	r.tool(&mcp.CallToolParams{Name: "test_tool_with_logging", Meta: r.askForLogs()}, "executed successfully")
	r.hears("notifications/message", 3, "Tool execution completed")
}

// inputRounds are input_required results, which the server turns into requests
// of its own in the handshake era.
func (r tour) inputRounds() {
	for _, round := range []struct{ tool, want string }{
		{"elicitation", "Hello, Ada!"},
		{"sampling", "Sampling response: Paris"},
		{"list_roots", "file:///project"},
		{"request_state", "state-ok"},
		{"multiple_inputs", "Paris Ada — 1 root(s)"},
	} {
		r.tool(&mcp.CallToolParams{Name: "test_input_required_result_" + round.tool}, round.want)
	}
	r.prompt("test_input_required_result_prompt", nil, "Context: a test")
	if era(r.InitializeResult().ProtocolVersion) == statelessEra { // the server stands in for one round only
		r.tool(&mcp.CallToolParams{Name: "test_input_required_result_multi_round"}, "Ada likes green")
	}
	r.hears(sampled, 2, "What is the capital of France?")
	r.hears(elicited, 4, "What is your name?")
}

func (r tour) serverRequests() {
	r.tool(&mcp.CallToolParams{Name: "test_sampling", Arguments: map[string]string{"prompt": "Name a city"}}, "LLM response: Paris")
	r.hears(sampled, 3, "Name a city")
	r.tool(&mcp.CallToolParams{Name: "test_elicitation", Arguments: map[string]string{"message": "Who is it?"}}, "username:ada")
	r.tool(&mcp.CallToolParams{Name: "test_elicitation_sep1034_defaults"}, "John Doe")
	r.hears(elicited, 6, "Who is it?")
	r.seen.note("ping", answer("pong", r.Ping(patiently(r.t), nil)), "pong")
}

func (r tour) listChanges() {
	r.tool(&mcp.CallToolParams{Name: "test_trigger_tool_change"}, "published")
	r.hears("notifications/tools/list_changed", 1, "")
	r.seen.note("the changed tools", answer(r.ListTools(patiently(r.t), nil)), "__transient_tool_for_list_changed")
	r.tool(&mcp.CallToolParams{Name: "__transient_tool_for_list_changed"}, `"content":[]`)
	r.tool(&mcp.CallToolParams{Name: "test_trigger_prompt_change"}, "published")
	r.hears("notifications/prompts/list_changed", 1, "")
	r.seen.note("the changed prompts", answer(r.ListPrompts(patiently(r.t), nil)), "__transient_prompt_for_list_changed")
}
