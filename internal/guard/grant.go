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

// useGrant reports whether the session's grants cover a question, and if so notes on
// its call which approval that passes under.
func (q *Question) useGrant() bool {
	var used approval.Record
	var found bool
	if q.wanted.Caller != nil {
		used, found = q.callersGrant()
	} else if q.call != nil {
		used, found = q.sessionsGrant()
	}
	q.answer = used
	if found && q.call != nil {
		q.call.approve(approval.Record{ID: used.ID, Approver: used.Approver})
	}
	return found
}

// sessionsGrant looks among those of this connection. It forgets one that has been revoked.
func (q *Question) sessionsGrant() (_ approval.Record, found bool) {
	g := q.guard
	ids := g.grantsFor(q.call.Tool, q.asked.Reasons)
	if len(ids) == 0 || q.objections(nil) != nil {
		return approval.Record{}, false
	}
	for _, id := range ids {
		if id != "" && !g.rules.approvals.Stands(id) { // one that could not be stored has no id
			g.mu.Lock()
			maps.DeleteFunc(g.grants, func(_ grant, other string) bool { return other == id })
			g.mu.Unlock()
			return approval.Record{}, false
		}
	}
	return approval.Record{ID: ids[len(ids)-1]}, true
}

// callersGrant looks in the store, where all of a caller's sessions and all replicas find them.
// A grant reaches only as far as its approver could have approved this very call.
func (q *Question) callersGrant() (last approval.Record, found bool) {
	var covered []string
	for _, grant := range q.guard.rules.approvals.SessionGrants(&q.wanted) {
		helps := slices.ContainsFunc(q.asked.Reasons, func(reason string) bool { return slices.Contains(grant.Reasons, reason) })
		if helps && q.objections(grant.Approver) == nil {
			covered, last = append(covered, grant.Reasons...), grant
		}
	}
	return last, covered != nil && approval.Covers(covered, q.asked.Reasons)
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
