package guard

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file has the steps that apply policies, and builds each package's input. A
// package without rules costs nothing.

// ServerInput returns input.server.
func ServerInput(s config.Server) []byte {
	var url string
	if s.Remote != nil {
		url = s.Remote.URL
	}
	return wire.Object(
		wire.Member{Name: "name", JSON: wire.Quote(s.Name)},
		wire.Member{Name: "command", JSON: wire.Strings(s.Command)},
		wire.Member{Name: "url", JSON: wire.Quote(url)},
	)
}

// noteClientOf records who a request says that the client is, and whether it shows apps.
func (g *Guard) noteClientOf(request *wire.Message) {
	if request.Method == wire.MethodInitialize {
		g.noteClient(request.Params.Get("clientInfo"))
		g.clientHasApps.Store(wire.DeclaresApps(request.Params.Get("capabilities")))
		return
	}
	meta := request.Params.Get("_meta")
	if info := meta.Get(wire.MetaClient); info.IsObject() {
		g.noteClient(info)
	}
	if capabilities := meta.Get(wire.MetaCapabilities); capabilities.IsObject() {
		g.clientHasApps.Store(wire.DeclaresApps(capabilities))
	}
}

func (g *Guard) noteClient(info wire.Value) {
	input := wire.Object(
		wire.Member{Name: "name", JSON: wire.Quote(info.Get("name").Text())},
		wire.Member{Name: "version", JSON: wire.Quote(info.Get("version").Text())},
	)
	g.clientInput.Store(&input)
}

// applyClientPolicies evaluates mcphost.message and, for a call, also mcphost.tool and
// mcphost.call. All of them run, so that the refusal has every reason.
func (f *Findings) applyClientPolicies(ctx context.Context) *wire.Refusal {
	refusal := f.judgeMessage(ctx)
	refusal = refusal.And(f.judgeInputResponses(ctx))
	if c := f.call(); c != nil {
		refusal = refusal.And(f.judgeTool(ctx, c.tool))
		refusal = refusal.And(f.judgeCall(ctx, c))
	}
	return refusal
}

// judgeInputResponses evaluates mcphost.message on each entry of a request's inputResponses,
// as the response that it would be in the handshake era.
func (f *Findings) judgeInputResponses(ctx context.Context) *wire.Refusal {
	if !f.policies.Has(opa.Message) {
		return nil
	}
	for _, result := range f.message.Params.Get("inputResponses").Members() {
		response := wire.Parse(wire.NewResult(wire.StringID(""), result.Raw()), wire.Stats{}).Messages[0]
		for _, method := range wire.InputMethods(result) {
			in := opa.Input{"result": result.ObjectOrEmpty()}
			if refusal := f.decideMessage(ctx, wire.Response, method, response.Whole(method), result.Stats(), in); refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

// applyServerPolicies evaluates mcphost.message on the message, and on each entry of its
// inputRequests as a request of the server.
func (f *Findings) applyServerPolicies(ctx context.Context) *wire.Refusal {
	if c := f.exchange.call; c != nil && !f.repeated {
		f.guard.noteInterim(c, f.message.Result)
	}
	refusal := f.judgeMessage(ctx)
	if refusal != nil || !f.policies.Has(opa.Message) || f.message.Kind == wire.Request {
		return refusal
	}
	for _, body := range f.message.Bodies(f.exchange.Method) {
		for _, entry := range body.Get("inputRequests").Members() {
			in := opa.Input{"params": entry.Get("params").RawIfSet()}
			refusal := f.decideMessage(ctx, wire.Request, entry.Get("method").Text(), wire.InputRequest(entry), entry.Stats(), in)
			if refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

// applyResultPolicies evaluates mcphost.result on every output of a call in the message.
// The output inside a task is replaced rather than refused, so that the task still ends.
// On a message that is already refused, it only finds what to mask in the recording.
func (f *Findings) applyResultPolicies(ctx context.Context) *wire.Refusal {
	if !f.policies.Has(opa.Result) {
		return nil
	}
	if f.refusal == nil {
		return f.judgeOutputs(ctx)
	}
	if f.guard.record != nil {
		_ = f.judgeOutputs(ctx)
	}
	return nil
}

func (f *Findings) judgeOutputs(ctx context.Context) *wire.Refusal {
	var edits []wire.Edit
	outputs := f.message.Outputs(f.exchange.Method)
	f.outputs = make([][]redact.Rule, len(outputs))
	for i, output := range outputs {
		c := f.callBehind(output.Value)
		if c == nil {
			if refusal := f.rules.unknownTask(); refusal != nil {
				return refusal
			}
			continue
		}
		switch refusal := f.judgeResult(ctx, c, output); {
		case refusal == nil:
			f.outputs[i] = f.redactions
		case output.Value == f.message.Root:
			return refusal
		default:
			f.rules.log.Info(fmt.Sprintf("withheld the result of %.80q", c.Tool), "refusal", refusal)
			edits = append(edits, withhold(output.Value, f.guard.filterReasons(ctx, wire.MethodCallTool, c, f.message.ID, refusal))...)
		}
	}
	return f.edit(edits...)
}

// withhold returns the edits that put a refusal in the place of a task's output.
func withhold(task wire.Value, refusal *wire.Refusal) []wire.Edit {
	var edits []wire.Edit
	for _, member := range []wire.Member{
		{Name: "result", JSON: refusal.ToolResult(wire.Ran)},
		{Name: "error", JSON: refusal.ErrorObject(wire.CodeRefusal, wire.Ran)},
		{Name: "statusMessage", JSON: refusal.Quoted()},
	} {
		if value := task.Get(member.Name); value.IsSet() {
			edits = append(edits, value.Replace(member.JSON))
		}
	}
	return edits
}

// texts returns input.texts, or nil if no policy at this point reads it.
func (f *Findings) texts(point opa.Point, parts ...wire.Part) []byte {
	if !f.policies.Reads(point, "texts") {
		return nil
	}
	return redact.Texts(parts...)
}

func (f *Findings) judgeMessage(ctx context.Context) *wire.Refusal {
	m, method := f.message, f.exchange.Method
	if !f.policies.Concerns(opa.Message, method) {
		return nil
	}
	in := opa.Input{"params": m.Params.RawIfSet(), "result": m.Result.Raw(), "error": m.Error.Raw()}
	return f.decideMessage(ctx, m.Kind, method, m.Whole(method), m.Stats, in)
}

func (f *Findings) decideMessage(ctx context.Context, kind wire.Kind, method string, whole wire.Part, stats wire.Stats, in opa.Input) *wire.Refusal {
	in["from"] = wire.Quote(string(f.from))
	in["kind"] = wire.Quote(string(kind))
	in["method"] = wire.Quote(method)
	in["texts"] = f.texts(opa.Message, whole)
	if f.policies.Reads(opa.Message, "stats") {
		in["stats"], _ = json.Marshal(stats) // numbers always marshal
	}
	if f.policies.Reads(opa.Message, "secrets") {
		sent := whole
		if f.rewritten && f.from == wire.FromServer && whole.Value == f.message.Root {
			sent = f.arrived.Whole(method)
		}
		var err error
		in["secrets"], err = f.guard.redactor.ReportChanged(ctx, sent, whole, opa.Message.ScannedFields()...)
		if err != nil {
			return f.rules.unscanned(err)
		}
	}
	return f.decide(ctx, query{opa.Message, describeMessage(f.from, kind, method), in, f.exchange.call})
}

func describeMessage(from wire.Side, kind wire.Kind, method string) string {
	return fmt.Sprintf("the %s's %s %.80q", from, kind, method)
}

func (f *Findings) judgeTool(ctx context.Context, tool *catalog.Tool) *wire.Refusal {
	if !f.policies.Has(opa.Tool) {
		return nil
	}
	in := opa.Input{"tool": tool.Input(), "texts": f.texts(opa.Tool, wire.ToolDefinition(tool.Definition))}
	return f.decide(ctx, query{opa.Tool, fmt.Sprintf("the tool %.80q", tool.Name), in, nil})
}

func (f *Findings) judgeCall(ctx context.Context, c *call) *wire.Refusal {
	c.arguments = f.message.Params.Get("arguments").ObjectOrEmpty()
	if !f.policies.Concerns(opa.Call, c.tool.Name) {
		return nil
	}
	in := opa.Input{"tool": c.tool.Input(), "arguments": c.arguments}
	q := query{opa.Call, fmt.Sprintf("the call of %.80q", c.Tool), in, c}
	return f.decideContent(ctx, q, f.params(), "arguments")
}

func (f *Findings) params() wire.Part { return f.message.Whole(f.exchange.Method).Member("params") }

// judgeResult judges the result or error that is a member of holder: a response, or
// a task that carries its output.
func (f *Findings) judgeResult(ctx context.Context, c *call, holder wire.Part) *wire.Refusal {
	result, failure, status := holder.Member("result"), holder.Member("error"), holder.Member("statusMessage")
	in := opa.Input{
		"tool":      c.tool.Input(),
		"arguments": c.arguments,
		"result":    result.RawIfSet(),
		"error":     failure.RawIfSet(),
		"texts":     f.texts(opa.Result, result, failure, status),
	}
	if !failure.IsSet() && !result.IsSet() && status.IsSet() { // all that a failed task has to say
		in["error"] = wire.Object(wire.Member{Name: "message", JSON: status.Raw()})
	}
	q := query{opa.Result, fmt.Sprintf("the result of %.80q", c.Tool), in, c}
	return f.decideContent(ctx, q, holder, "result", "error")
}
