package guard

import (
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/state/approval"
)

// A grant lets a tool be called for one reason, for the rest of the session.
type grant struct{ tool, reason string }

// grantsFor returns the ids of the session's grants for all reasons, or nil if one has none.
func (g *Guard) grantsFor(tool string, reasons []string) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var ids []string
	for _, reason := range reasons {
		id, ok := g.grants[grant{tool, reason}]
		if !ok {
			return nil
		}
		ids = append(ids, id)
	}
	return slices.Compact(ids)
}

// useGrant reports whether the session's grants cover all reasons, and if so notes on c
// which approval it passes under. It forgets a grant that has been revoked.
func (g *Guard) useGrant(c *call, reasons []string) bool {
	ids := g.grantsFor(c.Tool, reasons)
	for _, id := range ids {
		if id != "" && !g.rules.approvals.Stands(id) { // one that could not be stored has no id
			g.mu.Lock()
			maps.DeleteFunc(g.grants, func(_ grant, other string) bool { return other == id })
			g.mu.Unlock()
			return false
		}
	}
	if len(ids) > 0 {
		c.approve(approval.Record{ID: ids[len(ids)-1]})
	}
	return len(ids) > 0
}

// endGrants takes the session's grants off the list of those that stand.
func (g *Guard) endGrants() {
	g.mu.Lock()
	granted := len(g.grants) > 0
	g.mu.Unlock()
	if !granted && !g.sandbox.grantsForSession() {
		return
	}
	if err := g.rules.approvals.EndSession(g.id); err != nil {
		g.rules.log.Warn(err.Error())
	}
}
