package relay

import (
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// endSpans tells the telemetry what became of a closed request.
func (r *Relay) endSpans(req *request, verdict telemetry.Verdict, why wire.RefusalCode) {
	if req.operation != nil {
		req.operation.End(r.guard.ListedTool(req.exchange), verdict, why)
	}
}
