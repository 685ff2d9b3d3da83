package guard

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file keeps a user's names, plugins and redact rules from getting round the managed policies.

// asManaged returns a query as the managed policies are to see it: with each server under
// the name that the administrator knows it by.
func (r *Rules) asManaged(q query) query {
	q.input = maps.Clone(q.input)
	server := r.server
	server.Name = server.ManagedName
	q.input["server"] = ServerInput(server)
	if session := q.input["session"]; session != nil {
		q.input["session"] = renameServers(session, r.options.ManagedNames)
	}
	return q
}

// renameServers changes the names in input.session. The counts of two servers of one name add up.
func renameServers(input []byte, names map[string]string) []byte {
	var session struct {
		Labels json.RawMessage           `json:"labels"`
		Calls  map[string]map[string]int `json:"calls,omitzero"`
		Recent []struct {
			Server string `json:"server"`
			Tool   string `json:"tool"`
			Age    int64  `json:"age_ms"`
		} `json:"recent,omitzero"`
	}
	_ = json.Unmarshal(input, &session) // the history made it
	rename := func(name string) string {
		if managed, ok := names[name]; ok {
			return managed
		}
		return name
	}
	if own := session.Calls; own != nil {
		session.Calls = map[string]map[string]int{}
		for name, tools := range own {
			if session.Calls[rename(name)] == nil {
				session.Calls[rename(name)] = map[string]int{}
			}
			for tool, count := range tools {
				session.Calls[rename(name)][tool] += count
			}
		}
	}
	for i := range session.Recent {
		session.Recent[i].Server = rename(session.Recent[i].Server)
	}
	renamed, _ := json.Marshal(session) // as above
	return renamed
}

// isManaged reports whether a plugin is the administrator's. Those of the entry come first.
func (f *Findings) isManaged(plugin *filter.Filter) bool {
	for i, entry := range f.rules.server.Plugins {
		if f.guard.filters[i] == plugin {
			return entry.Managed
		}
	}
	return false
}

// checkReplacement refuses a user's plugin's edit of something that the managed policies have
// yet to judge. An edit of a call is fine, since they see the call as the server will.
func (f *Findings) checkReplacement(plugin *filter.Filter) *wire.Refusal {
	managed, _ := f.policies.Layers()
	if managed == nil || f.from == wire.FromClient || f.isManaged(plugin) {
		return nil
	}
	judgesOutput := managed.Has(opa.Result) && len(f.message.Outputs(f.exchange.Method)) > 0
	judgesTools := managed.Has(opa.Tool) || managed.Reads(opa.Call, "tool") || managed.Reads(opa.Result, "tool")
	if !managed.Has(opa.Message) && !judgesOutput && (!judgesTools || !f.listsTools()) {
		return nil
	}
	refusal := wire.Refuse(wire.PluginError, "the plugin %s has changed a message that the managed policies must see as it was sent; remove the plugin, or ask an administrator to add it to managed.jsonc", plugin.Name)
	refusal.Sources = []string{plugin.Name}
	return refusal
}

// judgeMasked puts a call before the managed policies again, after a user's redact rule has changed it.
func (f *Findings) judgeMasked(ctx context.Context, c *call) *wire.Refusal {
	managed, _ := f.policies.Layers()
	if managed == nil || !f.userRedacts {
		return nil
	}
	all, arguments := f.policies, c.arguments
	defer func() { f.policies, c.arguments = all, arguments }()
	f.policies = opa.Layered(managed, opa.Join())
	return f.judgeMessage(ctx).And(f.judgeCall(ctx, c))
}

// onlyDryRun reports whether nothing that a policy or plugin says of this server is enforced.
func (r *Rules) onlyDryRun() bool { return r.server.DryRun && r.server.ManagedName == "" }
