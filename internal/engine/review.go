package engine

import (
	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state/pin"
)

// Desk returns what answers the commands that have --at. The plan must be one of mcphost serve.
func (e *Engine) Desk() *review.Desk {
	shared := &e.gateway.shared
	return &review.Desk{
		Rules: e.rules, Approvals: shared.Approvals, Pins: pin.OpenShared(shared.Store, e.notices), Audit: e.plan.Audit, Release: e.options.Version,
	}
}
