package guard

import (
	"cmp"
	"encoding/json"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file says who is behind a message.

// caller returns the session's caller, with the groups and claims of their latest token.
func (g *Guard) caller() *wire.Caller {
	if g.session.Latest == nil {
		return &g.session.Caller
	}
	return cmp.Or(g.session.Latest(), &g.session.Caller)
}

// Caller returns the session's caller as they are now.
func (g *Guard) Caller() wire.Caller { return *g.caller() }

// SetEnvironment gives the guard that of the caller's next launch, which is not the one in the plan.
func (g *Guard) SetEnvironment(env []string) { g.environment.Store(&env) }

// caller returns the caller as they were when the exchange began.
func (f *Findings) caller() *wire.Caller {
	if f.exchange.caller != nil {
		return f.exchange.caller
	}
	return f.guard.caller()
}

type spelledCaller struct {
	caller *wire.Caller
	input  []byte
}

// callerInput returns input.caller, which it builds once for each token.
func (g *Guard) callerInput(caller *wire.Caller) []byte {
	last := g.lastCaller.Load()
	if last == nil || last.caller != caller {
		last = &spelledCaller{caller, caller.Input()}
		g.lastCaller.Store(last)
	}
	return last.input
}

// Masked returns a caller that is fit to be stored, since a claim may be a secret.
func (r *Rules) Masked(caller wire.Caller) *wire.Caller {
	if len(caller.Claims) > 0 {
		caller.Claims = json.RawMessage(r.storeMask.Text(string(caller.Claims)))
	}
	return &caller
}

// callerToRecord returns the caller if the recording does not have them as they are now.
func (f *Findings) callerToRecord() *wire.Caller {
	caller := f.caller()
	if f.guard.recordedCaller.Swap(caller) == caller {
		return nil
	}
	return f.rules.Masked(*caller)
}
