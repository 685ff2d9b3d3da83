package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/wire"
)

func (r *Rules) pinAdvice() string {
	return "the operator can review that with: mcphost pins diff" + r.at()
}

func (r *Rules) enforcesPins() bool { return r.server.Pins == "enforce" && !r.options.Own }

// EnforcesPins reports whether tools that differ from their pins are hidden.
func (g *Guard) EnforcesPins() bool { return g.rules.enforcesPins() }

// openPins fails only if pins are enforced, since the server would otherwise be pinned afresh.
func (r *Rules) openPins() error {
	server := r.identity
	server.ID = r.server.PinID
	options := pin.Options{Server: server, Mask: r.storeMask.Text, Log: r.log}
	if gateway := r.options.Gateway; gateway != nil {
		options.Store = gateway.Store
	}
	r.pins = pin.Open(options)

	// A masked argument hides whether two commands are the same.
	legible := r.server.Remote == nil && !slices.ContainsFunc(server.Command, func(word string) bool { return strings.HasSuffix(word, "…") })
	err := r.pins.Follow(func(stored state.Server) bool {
		sameCommand := slices.Equal(config.WithoutVersions(stored.Command), config.WithoutVersions(server.Command))
		return stored.ID == r.server.ID || legible && stored.Name == server.Name && sameCommand
	})
	if r.pinFailure(err) != nil {
		return fmt.Errorf("%s: its pins cannot be carried over to this version: %w", server.Name, err)
	}
	return nil
}

// pinFailure refuses for a storage error only if the user has asked for pins.
func (r *Rules) pinFailure(err error) *wire.Refusal {
	if err == nil {
		return nil
	}
	r.warnOnce("changes to tools cannot be tracked", err)
	if !r.enforcesPins() {
		return nil
	}
	return wire.Refuse(wire.StorageError, "the server's pins cannot be read or written; mcphost's log says why")
}

// pinTools compares a page of tools with their pins, and returns the names of those that differ.
func (g *Guard) pinTools(list *Listing, page wire.Value, last bool) (map[string]bool, *wire.Refusal) {
	r, index := g.rules, list.pages
	if r.pins == nil {
		return nil, nil
	}
	changed, err := r.pins.CheckTools(&list.pinned, page, index, last)
	var unpinned []wire.Value
	for definition := range page.Elements() {
		name := definition.Get("name").Text()
		if !changed[name] {
			continue
		}
		if r.firstNotice("pin of " + state.Digest(string(definition.Canonical()))) {
			r.log.Warn(fmt.Sprintf("the tool %.80q is new or has changed; review it with: mcphost pins diff%s", name, r.at()))
			r.Audit(audit.Record{Event: audit.EventPin, Verdict: audit.VerdictChanged, Tool: g.maskForClient(name)})
		}
		if r.enforcesPins() && !r.pins.Accepted(definition) {
			unpinned = append(unpinned, definition.Clone())
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if index == 0 {
		g.tools.unpinned = nil
	}
	g.tools.unpinned = append(g.tools.unpinned, unpinned...)
	return changed, r.pinFailure(err)
}

// pinInstructions compares the server's instructions with their pin, and withholds
// changed ones if pins are enforced.
func (f *Findings) pinInstructions(context.Context) *wire.Refusal {
	r := f.rules
	if r.pins == nil || !wire.IsGreeting(f.exchange.Method) || !f.message.Result.Exists() {
		return nil
	}
	instructions := f.message.Result.Get("instructions")
	text := instructions.Text()
	if instructions.IsSet() && !instructions.IsString() {
		text = string(instructions.Canonical())
	}
	changed, err := r.pins.CheckInstructions(text)
	if changed && r.firstNotice("instructions "+state.Digest(text)) {
		r.log.Warn("the server's instructions have changed; review them with: mcphost pins diff" + r.at())
		r.Audit(audit.Record{Event: audit.EventPin, Verdict: audit.VerdictChanged, Reasons: []string{"the server's instructions"}})
	}
	if changed && r.enforcesPins() && instructions.IsSet() {
		return f.edit(instructions.Replace(wire.Quote("mcphost: this server's instructions are withheld because they have changed; " + r.pinAdvice())))
	}
	return r.pinFailure(err)
}

// checkPin refuses the call of a tool that enforced pins hide.
func (f *Findings) checkPin(context.Context) *wire.Refusal {
	if c := f.call(); c != nil {
		return f.rules.unpinned(c.tool)
	}
	return nil
}

func (r *Rules) unpinned(tool *catalog.Tool) *wire.Refusal {
	var refusal *wire.Refusal
	switch {
	case !r.enforcesPins():
		return nil
	case tool.Changed:
		refusal = wire.Refuse(wire.Denied, "the tool is new or its definition has changed; %s", r.pinAdvice())
	case !tool.Definition.Exists():
		refusal = wire.Refuse(wire.Denied, "the server does not list the tool, so it has no pin")
	default:
		return nil
	}
	refusal.Sources = []string{"pins"}
	return refusal
}

// PinAccepted reports, once, that the operator has accepted a tool which was hidden.
func (g *Guard) PinAccepted() bool {
	g.mu.Lock()
	unpinned := g.tools.unpinned
	g.mu.Unlock()
	if !slices.ContainsFunc(unpinned, g.rules.pins.Accepted) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tools.unpinned = nil
	return true
}
