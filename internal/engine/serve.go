package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/proctree"
)

// This file has what an endpoint for many callers needs to know of its engine.

// Log returns the log for notices. It masks secrets and never blocks.
func (e *Engine) Log() *slog.Logger { return e.notices }

// FlushLog waits a moment for the notices so far to be written.
func (e *Engine) FlushLog() { e.log.Flush() }

// Join returns a context that also ends if the engine gives up, with the reason as its cause.
func (e *Engine) Join(ctx context.Context) (_ context.Context, release func()) { return e.join(ctx) }

// Bounds let through whatever some server may be sent.
func (e *Engine) Bounds() wire.Stats { return e.widestBounds() }

// IdleTimeout returns the longest idle_timeout of any server, or zero if one has none.
func (e *Engine) IdleTimeout() (longest time.Duration) {
	for _, rules := range e.rules {
		server := rules.Server()
		switch timeout := server.Limits.Duration(limits.IdleTimeout); {
		case e.isOwn(server):
		case timeout == 0:
			return 0
		default:
			longest = max(longest, timeout)
		}
	}
	return longest
}

// endpointFiles returns those with which a tool could let someone in, or pose as the endpoint.
func (e *Engine) endpointFiles() []string {
	if e.plan.Serve == nil {
		return nil
	}
	return slices.DeleteFunc([]string{e.plan.Serve.Keys, e.plan.Serve.TLS.Key}, func(file string) bool { return file == "" })
}

// FindCommand fails if the one server's command is not there. A lazy server would show that
// only to its first caller.
func (e *Engine) FindCommand() error {
	server := e.rules[0].Server()
	if e.plan.Merged || server.Remote != nil {
		return nil
	}
	if _, err := proctree.LookPath(server.Command[0], server.Env, server.Dir); err != nil {
		return cannotRun(err)
	}
	return nil
}
