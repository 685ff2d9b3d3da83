package guard

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Candidate is the shadow policies of one server. It reports where they differ from the enforced ones.
type Candidate struct {
	shadow            *Shadow
	live              *Rules
	rules             *Rules // for its twins; they store nothing
	sources, replaces []string

	latest  atomic.Pointer[opa.Set] // nil until it has loaded
	dropped atomic.Int64

	// Only the Shadow's goroutine uses the rest.
	current         *opa.Set
	enforced, whole *opa.Set      // whole is enforced, with current in its place
	traffic         audit.Traffic // that no record has counted yet
}

// Add gives a server a candidate, before its first session. The candidate has these sources, and
// takes the place of those that it replaces.
func (s *Shadow) Add(live *Rules, sources, replaces []string) *Candidate {
	server, options := live.server, live.options
	server.Pins = "off"
	options.Observers, options.Explain, options.Telemetry, options.Policies = nil, false, nil, nil
	rules := newRules(server, options, options.Log.Logger())
	rules.log = oplog.WarnOnce(oplog.ForServer(options.Log.Logger(), server.Name+" (shadow)"))
	c := &Candidate{shadow: s, live: live, rules: rules, sources: sources, replaces: replaces}
	s.candidates, live.candidates = append(s.candidates, c), append(live.candidates, c)
	return c
}

// SetPolicies has set judge the messages that are still to be judged.
func (c *Candidate) SetPolicies(set *opa.Set) {
	c.latest.Store(set)
	c.shadow.restsUntil.Store(0)
}

func (c *Candidate) judge(ctx context.Context, m *sample) {
	defer func() {
		if cause := recover(); cause != nil {
			c.dropped.Add(1)
			c.rules.log.Warn("a message could not be judged; please report this as a bug in mcphost", "error", fmt.Sprint(cause))
		}
	}()
	if latest := c.latest.Load(); latest != c.current {
		c.writeTally()
		c.current, c.enforced = latest, nil
	}
	if c.current == nil || c.shadow.rests() || ctx.Err() != nil {
		c.dropped.Add(1)
		return
	}
	if c.enforced != m.policies {
		c.enforced, c.whole = m.policies, m.policies.Substitute(c.shadow.managed, c.replaces, c.current)
	}
	if m.launch != nil && !c.whole.Has(opa.Launch) && !m.policies.Has(opa.Launch) {
		return
	}
	began := time.Now()
	f, outcome := c.twinFor(m.live).judge(opa.At(ctx, m.time), m, c.whole)
	if time.Since(began) >= c.whole.Timeout() && (f == nil || f.recorded.Action == recording.Error || f.refusal != nil && f.refusal.Limit != "") {
		c.shadow.rest()
		c.rules.log.Warn("after each timeout, the shadow policies skip the next minute's messages; simplify the rule that passed policy_timeout")
	}
	switch {
	case outcome == unjudged || ctx.Err() != nil:
		c.dropped.Add(1)
	case outcome == compared:
		c.compare(m, f)
	}
}

func (c *Candidate) compare(m *sample, f *Findings) {
	c.traffic.Messages++
	if m.isCall() {
		c.traffic.Calls++
	}
	before, after := m.verdict, *f.recorded
	comparison := telemetry.Comparison{Layer: c.shadow.Layer(), Outcome: "same"}
	if before.SameEffect(after) {
		c.live.options.Telemetry.Shadowed(comparison, 1)
		return
	}
	record := c.newRecord(audit.VerdictChanged)
	record.Shadow.Enforced, record.Shadow.Candidate = m.live.onlyIn(before, after), m.live.onlyIn(after, before)
	record.Sources = f.recordedSources
	if after.Action == recording.Allow && len(record.Shadow.Candidate.Hidden) == 0 { // a rule is lifted
		record.Sources = m.sources
	}
	record.Sources = slices.Compact(slices.Sorted(slices.Values(record.Sources)))
	record.From, record.Method = string(f.from), m.live.Mask(m.exchange.Method)
	if m.launch != nil {
		record.From, record.Method = "", "launch"
	}
	if m.number != 0 { // any other record may be merged with its repeats
		record.Call, record.Tool, record.Shadow.Traffic = m.number, m.live.Mask(m.label), c.takeTraffic()
		if m.definition().Definition.Exists() {
			comparison.Tool = record.Tool
		}
	}
	m.live.audit(record)
	comparison.Outcome, comparison.Enforced, comparison.Candidate = audit.VerdictChanged, string(before.Action), string(after.Action)
	c.live.options.Telemetry.Shadowed(comparison, 1)
}

// onlyIn returns a verdict without the list items that the other has too. It masks the rest again,
// since only the live guard knows the values of the session's handles.
func (g *Guard) onlyIn(v, other recording.Verdict) recording.Verdict {
	only := func(these, notThese []string) []string {
		return g.maskAll(slices.DeleteFunc(slices.Clone(these), func(text string) bool {
			_, found := slices.BinarySearch(notThese, text)
			return found
		}))
	}
	return recording.Verdict{
		Action: v.Action, Reasons: g.maskAll(v.Reasons), Hidden: only(v.Hidden, other.Hidden), Labels: only(v.Labels, other.Labels),
		Redactions: only(v.Redactions, other.Redactions), Warnings: only(v.Warnings, other.Warnings),
	}
}

func (c *Candidate) newRecord(verdict string) audit.Record {
	record := audit.Record{Event: audit.EventShadow, Verdict: verdict, Shadow: &audit.Shadow{Layer: c.shadow.Layer(), Sources: c.sources}}
	if c.current == nil {
		return record
	}
	record.Rules = c.rules.inForce(c.current)
	record.Shadow.Digest = record.Rules.Digest
	return record
}

func (c *Candidate) takeTraffic() audit.Traffic {
	traffic := c.traffic
	traffic.Dropped, c.traffic = int(c.dropped.Swap(0)), audit.Traffic{}
	c.live.options.Telemetry.Shadowed(telemetry.Comparison{Layer: c.shadow.Layer(), Outcome: "dropped"}, traffic.Dropped)
	return traffic
}

// writeTally records the traffic since the last record, if there was any.
func (c *Candidate) writeTally() {
	if traffic := c.takeTraffic(); traffic != (audit.Traffic{}) {
		record := c.newRecord(audit.VerdictCounted)
		record.Shadow.Traffic = traffic
		c.live.Audit(record)
	}
}

// noteSources keeps which policies are behind a refusal or a request for approval.
func (f *Findings) noteSources(refusals ...*wire.Refusal) {
	for _, refusal := range refusals {
		if refusal != nil {
			f.recordedSources = append(f.recordedSources, refusal.Sources...)
		}
	}
}
