package guard

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
)

// This file says in a record who asked, and under which rules.

// inSession adds the session to a record, and its client unless the record is a result.
func (g *Guard) inSession(record audit.Record) audit.Record {
	record.Session = g.session.ID
	if record.Event != audit.EventResult {
		record.Client = g.clientLabel()
		record.Caller, record.Issuer = g.session.Caller.Subject, g.session.Caller.Issuer
	}
	return record
}

type labelledClient struct {
	input []byte
	label string
}

// clientLabel masks the client's name and version once, though each request may repeat them.
func (g *Guard) clientLabel() string {
	input := *g.clientInput.Load()
	if last := g.lastClient.Load(); last != nil && bytes.Equal(last.input, input) {
		return last.label
	}
	var client struct{ Name, Version string }
	_ = json.Unmarshal(input, &client) // noteClient made it
	label := Shorten(g.rules.storeMask.Text(strings.TrimSpace(client.Name+" "+client.Version)), maxLabel)
	g.lastClient.Store(&labelledClient{input, label})
	return label
}

const maxRevisions = 16 // in one record

type describedRules struct {
	policies *opa.Set
	rules    audit.Rules
}

// inForce names a set of policies and the server's plugins.
func (r *Rules) inForce(policies *opa.Set) audit.Rules {
	if last := r.lastRules.Load(); last != nil && last.policies == policies {
		return last.rules
	}
	var rules audit.Rules
	var sums []string
	for _, digest := range policies.Digests() {
		rules.Policies = append(rules.Policies, audit.Source{Name: digest.Source, SHA256: digest.SHA256})
		sums = append(sums, digest.SHA256)
		if digest.Revision != "" && len(rules.Revisions) < maxRevisions {
			if rules.Revisions == nil {
				rules.Revisions = map[string]string{}
			}
			rules.Revisions[Shorten(digest.Source, maxLabel)] = Shorten(digest.Revision, maxLabel)
		}
	}
	for _, plugin := range r.filters {
		rules.Plugins = append(rules.Plugins, audit.Source{Name: plugin.Name, SHA256: plugin.SHA256()})
		sums = append(sums, plugin.SHA256())
	}
	if len(sums) > 0 {
		rules.Digest = state.Digest(sums...)[:16]
	}
	r.lastRules.Store(&describedRules{policies, rules})
	return rules
}
