package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/wire"
)

// A dialogue stands in for the relay in a trial: it pairs responses with their requests.
type dialogue struct {
	run, server string
	guard       *guard.Guard
	unanswered  map[wire.Key][]openRequest // each side has its own ids; the latest is last
}

type openRequest struct {
	*guard.Exchange
	call int // its number in a recording, or 0
}

// try puts the next message before the plugins. from may be empty.
func (d *dialogue) try(ctx context.Context, from wire.Side, m *wire.Message, call int) guard.TrialResult {
	if m.Fault != nil {
		return guard.NotTried(m.Fault)
	}
	id := m.ID.Key()
	if m.Kind != wire.Response {
		x, result := d.guard.TryRequest(ctx, cmp.Or(from, usualSender(m.Method)), m)
		if m.Kind == wire.Request && x != nil {
			d.unanswered[id] = append(d.unanswered[id], openRequest{x, call})
		}
		return result
	}
	for i, request := range slices.Backward(d.unanswered[id]) {
		if request.From == from {
			continue
		}
		if d.unanswered[id] = slices.Delete(d.unanswered[id], i, i+1); len(d.unanswered[id]) == 0 {
			delete(d.unanswered, id)
		}
		return d.guard.TryResponse(ctx, request.Exchange, m)
	}
	return guard.NotTried(errors.New("it answers no request; put one with the same id on an earlier line"))
}

// repeats reports whether a recorded call is one that has waited for a person, and was judged again.
// Plugins see it only once.
func (d *dialogue) repeats(m *wire.Message, call int) bool {
	return call != 0 && m.Kind == wire.Request && slices.ContainsFunc(d.unanswered[m.ID.Key()], func(r openRequest) bool { return r.call == call })
}

// cutSender takes "client:" or "server:" off the start of a line.
func cutSender(line []byte) (from wire.Side, rest []byte) {
	for _, side := range []wire.Side{wire.FromClient, wire.FromServer} {
		if rest, ok := bytes.CutPrefix(line, []byte(side+":")); ok {
			return side, bytes.TrimSpace(rest)
		}
	}
	return "", line
}

// usualSender takes the client for methods that either side may send.
func usualSender(method string) wire.Side {
	switch method {
	case wire.MethodInitialized, wire.MethodCancelled, wire.MethodRootsChanged:
		return wire.FromClient
	case wire.MethodElicit, "sampling/createMessage", "roots/list":
		return wire.FromServer
	}
	if strings.HasPrefix(method, "notifications/") {
		return wire.FromServer
	}
	return wire.FromClient
}
