package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

// A reason may quote a request as the plugins left it, with a real value where the model
// wrote a pseudonym. So the plugins see it on its way out, as they would the server's answer.

// ForAsker returns a refusal as the sender of a request is to read it. The log and the
// audit log get the original. It may wait for a plugin.
func (g *Guard) ForAsker(x *Exchange, id wire.ID, refusal *wire.Refusal) *wire.Refusal {
	if x.From != wire.FromClient {
		return refusal
	}
	return g.filterReasons(context.Background(), x.Method, x.call, id, refusal)
}

// mayQuote reports whether the reasons of a refusal can hold any part of a message.
func mayQuote(refusal *wire.Refusal) bool {
	switch refusal.Code {
	case wire.Denied, wire.ApprovalRequired, wire.ApprovalDeclined, wire.PolicyError, wire.Invalid:
		return true
	default:
		return refusal.Code != wire.PluginError && len(refusal.Sources) > 0
	}
}

// filterReasons passes the reasons through the plugins, as the answer to a request. c is nil
// unless that request is a known call.
func (g *Guard) filterReasons(ctx context.Context, method string, c *call, id wire.ID, refusal *wire.Refusal) *wire.Refusal {
	if len(g.filters) == 0 || !mayQuote(refusal) {
		return refusal
	}
	original := asAnswer(method, id, refusal)
	answer, place := original, g.placeFor(wire.FromServer, method, c)
	filtered := *refusal
	for _, plugin := range g.filters {
		outcome, err := plugin.Apply(ctx, place, answer)
		if err != nil {
			g.rules.log.Warn(plugin.Name+" failed on the reasons of a refusal", "error", err)
		}
		// A plugin that has refused a result for its size or its words may well refuse to hear why.
		ownWords := slices.Equal(refusal.Sources, []string{plugin.Name})
		objects := err != nil || outcome.Action == plugins.Deny && !ownWords || len(reasonsIn(outcome.Message)) == 0
		switch {
		case !objects:
			answer = outcome.Message
		case !g.rules.server.DryRun:
			filtered.Reasons = []string{withheldBy(plugin)}
			return &filtered
		}
	}
	if answer != original {
		filtered.Reasons = g.denial(reasonsIn(answer)...).Reasons
	}
	return &filtered
}

func withheldBy(plugin *filter.Filter) string {
	return "the reason is withheld, since the plugin " + plugin.Name + " did not pass it; mcphost's log has it"
}

// asAnswer returns a tool's result with one text for each reason or, for any other method, an error.
func asAnswer(method string, id wire.ID, refusal *wire.Refusal) *wire.Message {
	if !id.Valid() {
		id = wire.StringID("")
	}
	if method != wire.MethodCallTool && method != wire.MethodTaskResult {
		failure := fmt.Appendf(nil, `{"code":%d,"message":%s}`, wire.CodeRefusal, wire.Quote(strings.Join(refusal.Reasons, "; ")))
		return wire.Parse(wire.NewError(id, failure), wire.Stats{}).Messages[0]
	}
	var blocks [][]byte
	for _, reason := range refusal.Reasons {
		blocks = append(blocks, textBlock(reason))
	}
	result := fmt.Appendf(nil, `{"isError":true,"content":%s,"_meta":{%q:{"code":%q}}}`, wire.Array(blocks), wire.MetaRefusal, refusal.Code)
	return wire.Parse(wire.NewResult(id, result), wire.Stats{}).Messages[0]
}

func reasonsIn(answer *wire.Message) []string {
	reasons := []string{answer.Error.Get("message").Text()}
	for block := range answer.Result.Get("content").Elements() {
		reasons = append(reasons, block.Get("text").Text())
	}
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}
