package telemetry

import "github.com/mcphost/mcphost/internal/wire"

// other stands for a method or an error that has no name of the protocol's or of mcphost's.
const other = "_OTHER"

// attributes describe a span or a series of a metric. What is empty is left out. A peer chooses
// none of these freely, but for the names of the tools that a server lists.
type attributes struct {
	server, method, tool, version string
	errorType, statusCode         string
	verdict, refusal, rule        string

	layer, outcome, enforced, candidate string // of a shadow policy

	transport Transport
	networked bool // the transport is to be named
	overflow  bool // it stands for all series past the limit
}

func (a *attributes) encode(w *encoder, field byte) {
	w.attribute(field, "mcp.method.name", a.method)
	w.attribute(field, "mcp.protocol.version", a.version)
	w.attribute(field, "gen_ai.tool.name", a.tool)
	w.attribute(field, "error.type", a.errorType)
	w.attribute(field, "rpc.response.status_code", a.statusCode)
	w.attribute(field, "mcphost.server", a.server)
	w.attribute(field, "mcphost.verdict", a.verdict)
	w.attribute(field, "mcphost.refusal.code", a.refusal)
	w.attribute(field, "mcphost.mask.rule", a.rule)
	w.attribute(field, "mcphost.shadow.layer", a.layer)
	w.attribute(field, "mcphost.shadow.outcome", a.outcome)
	w.attribute(field, "mcphost.shadow.enforced", a.enforced)
	w.attribute(field, "mcphost.shadow.candidate", a.candidate)
	if a.overflow {
		pair, value := w.beginAttribute(field, "otel.metric.overflow")
		w.integer(2, 1) // bool_value
		w.end(value)
		w.end(pair)
	}
	if !a.networked {
		return
	}
	if a.method == wire.MethodCallTool {
		w.attribute(field, "gen_ai.operation.name", "execute_tool")
	}
	if a.transport.protocol == "" {
		w.attribute(field, "network.transport", "pipe")
		return
	}
	w.attribute(field, "network.transport", "tcp")
	w.attribute(field, "network.protocol.name", a.transport.protocol)
	w.attribute(field, "server.address", a.transport.address)
	w.numberAttribute(field, "server.port", a.transport.port)
}
