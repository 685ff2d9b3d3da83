package guard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

func loadPlugin(ctx context.Context, plugin config.Plugin, l *limits.Set, log *oplog.Log) (*filter.Filter, error) {
	if plugin.SHA256 != "" { // before any of it is compiled
		sum, err := state.FileDigest(plugin.Path)
		if err != nil {
			return nil, fmt.Errorf("plugin %s: %w", plugin.Path, err)
		}
		if sum != plugin.SHA256 {
			return nil, notThePinned(plugin, sum)
		}
	}
	loaded, err := filter.Load(ctx, filter.Spec{Path: plugin.Path, Name: plugin.Name, Settings: plugin.Settings, Secrets: plugin.Secrets}, l, log)
	if err == nil && plugin.SHA256 != "" && loaded.SHA256() != plugin.SHA256 { // the file has changed meanwhile
		return nil, errors.Join(notThePinned(plugin, loaded.SHA256()), loaded.Close())
	}
	return loaded, err
}

func notThePinned(plugin config.Plugin, sum string) error {
	return fmt.Errorf("plugin %s: its SHA-256 is %s, not the one in the config; if you meant to change the file, put that there", plugin.Path, sum)
}

// Withdrawable returns a context for judging messages, and a function that gives up on them.
// A plugin that would lose its variables by that still finishes the message that it has.
func Withdrawable(ctx context.Context) (context.Context, context.CancelFunc) {
	return filter.Withdrawable(ctx)
}

// runPlugins passes the message through each plugin in turn.
func (f *Findings) runPlugins(ctx context.Context) *wire.Refusal {
	// Policies are to see the same definitions whoever asked for the list.
	if len(f.guard.filters) == 0 || f.exchange.Own && !f.listsTools() {
		return nil
	}
	c := f.call()
	if c != nil && c.filtered != nil {
		f.message, f.facts = c.filtered, c.facts
		return nil
	}
	refusal := f.filterMessage(ctx, f.beginFirstPass())
	f.noteFiltered()
	switch {
	case refusal != nil:
		f.keepState(ctx)
	case c != nil:
		c.filtered, c.facts = f.message, f.facts
	}
	return refusal
}

func (f *Findings) filterMessage(ctx context.Context, stored *filter.State) *wire.Refusal {
	behind, refusal := f.callForPlugins()
	if refusal != nil {
		return refusal
	}
	c, place := f.call(), f.guard.placeFor(f.from, f.exchange.Method, behind)
	place.State = stored
	for _, plugin := range f.guard.filters {
		switch refusal := f.runPlugin(ctx, plugin, place); {
		case refusal == nil:
		case refusal.Code == wire.ApprovalRequired && c != nil: // a later step may still deny
			c.asked = c.asked.And(refusal)
		default:
			return refusal
		}
	}
	return nil
}

// placeFor returns what plugins are given beside a message. c is the call that it is about, or nil.
func (g *Guard) placeFor(from wire.Side, method string, c *call) filter.Context {
	place := filter.Context{
		From: string(from), Method: method, Server: g.rules.server.Name,
		Arguments: []byte("{}"), State: g.session.PluginState, Marker: g.redactor.PluginMarker,
	}
	if c != nil {
		place.Tool = c.Tool
	}
	if c != nil && c.arguments != nil {
		place.Arguments = c.arguments
	}
	return place
}

// noteFiltered keeps a call's arguments for its refusal, and tells the audit log which
// plugins have changed the message.
func (f *Findings) noteFiltered() {
	if c := f.call(); c != nil {
		c.arguments = f.message.Params.Get("arguments").ObjectOrEmpty()
	}
	switch c := f.exchange.call; {
	case c != nil:
		c.noteChanges(f.changedBy)
	case f.changedBy != nil && !f.exchange.Own:
		f.guard.audit(audit.Record{Event: audit.EventRedaction, From: string(f.from), Method: f.guard.Mask(f.exchange.Method), ChangedBy: f.changedBy})
	}
}

func (c *call) noteChanges(plugins []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changedBy = plugins
}

// callForPlugins returns the call that the message is about, if any. A plugin is told
// of one call, so that must be behind all the message's outputs.
func (f *Findings) callForPlugins() (*call, *wire.Refusal) {
	if c := f.exchange.call; c != nil {
		return c, nil
	}
	outputs := f.message.Outputs(f.exchange.Method)
	if f.from != wire.FromServer || len(outputs) == 0 {
		return nil, nil
	}
	behind := f.callBehind(outputs[0].Value)
	if behind != nil && !slices.ContainsFunc(outputs, func(o wire.Part) bool { return f.callBehind(o.Value) != behind }) {
		return behind, nil
	}
	if slices.ContainsFunc(f.guard.filters, func(plugin *filter.Filter) bool { return plugin.Wants("result") }) {
		return nil, f.rules.unknownTask()
	}
	return nil, nil
}

func (f *Findings) runPlugin(ctx context.Context, plugin *filter.Filter, place filter.Context) *wire.Refusal {
	if !plugin.Wants(place.Point(f.message)) {
		return nil
	}
	shown, masks, refusal := f.showPlugin(ctx, plugin)
	if refusal != nil {
		return refusal
	}
	outcome, err := plugin.Apply(ctx, place, shown)
	if outcome.Message != shown {
		if refusal := f.checkReplacement(plugin); refusal != nil {
			return refusal
		}
		f.countMasks(masks)
		f.takeReplacement(plugin, shown, outcome.Message)
	}
	if outcome.Facts != nil && err == nil {
		if f.facts == nil {
			f.facts = facts{}
		}
		f.facts[f.guard.factsKey(plugin, place.Point(shown))] = outcome.Facts
	}
	reason := cmp.Or(outcome.Reason, "the plugin "+plugin.Name+" gave no reason")
	switch {
	case err != nil:
		f.rules.log.Warn(plugin.Name+" failed", "error", err)
		refusal = f.rules.pluginFailure("the plugin "+plugin.Name, err)
		refusal.Code = wire.PluginError
	case outcome.Action == plugins.Deny:
		refusal = f.guard.denial(reason)
	case outcome.Action == plugins.Ask:
		refusal = f.guard.approvalRequired(reason)
	default:
		return nil
	}
	refusal.Sources = []string{plugin.Name}
	if f.isManaged(plugin) {
		return refusal
	}
	return f.enforce(plugin.Name, describeMessage(f.from, f.message.Kind, place.Method), refusal)
}

// takeReplacement goes on with what a plugin has made of the message that it was shown.
func (f *Findings) takeReplacement(plugin *filter.Filter, shown, replacement *wire.Message) {
	if !bytes.Equal(shown.Raw(), replacement.Raw()) {
		f.changedBy = append(f.changedBy, plugin.Name)
	}
	if added := redact.AddedPluginMarkers(shown.Raw(), replacement.Raw()); len(added) > 0 && f.from == wire.FromServer {
		f.countMasks(added)
		if acceptable := f.keepAcceptable(replacement); acceptable.Fault == nil {
			replacement = acceptable
		}
	}
	f.message, f.rewritten = replacement, true
}

// showPlugin returns the message as a plugin is to see it, and what is masked there. A
// plugin that reworded a secret would keep the scanner from finding it afterwards.
func (f *Findings) showPlugin(ctx context.Context, plugin *filter.Filter) (*wire.Message, map[string]int, *wire.Refusal) {
	if f.from == wire.FromClient || plugin.Secrets {
		return f.message, nil, nil
	}
	return f.maskedOutput(ctx, nil)
}

func (r *Rules) pluginFailure(plugin string, err error) *wire.Refusal {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return r.server.Limits.Refusal(limits.PluginTimeout, plugin+" took longer than")
	case errors.Is(err, plugins.ErrStateFull):
		return r.server.Limits.Refusal(limits.PluginMemory, plugin+" has filled this session's state, which may take an eighth of")
	case errors.Is(err, plugins.ErrMemory):
		return r.server.Limits.Refusal(limits.PluginMemory, plugin+" needed more than")
	case errors.Is(err, filter.ErrReplacement):
		return wire.Refuse(wire.PluginError, "%s failed: %v", plugin, err)
	}
	return wire.Refuse(wire.PluginError, "%s failed; mcphost's log says how", plugin)
}
