package guard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file ties a server's requestState to the caller who was given it, since the server may
// not know callers apart. The seal goes in front of the state, and any replica can check it.

var errForeignState = errors.New("its requestState was not given to this caller by this server; make the request again without it")

const sealBytes = 16

func (g *Guard) seal(requestState string) string {
	mac := hmac.New(sha256.New, g.rules.options.Key())
	mac.Write([]byte("requestState\x00" + g.session.Caller.Key() + g.rules.server.Name + "\x00" + requestState))
	return hex.EncodeToString(mac.Sum(nil)[:sealBytes]) + "."
}

// sealState returns the edit that seals the requestState of a result, if it has one.
func (f *Findings) sealState() []wire.Edit {
	if f.guard.session.Kept == nil {
		return nil
	}
	state := f.message.Result.Get("requestState")
	if !state.IsString() {
		return nil
	}
	start, _ := state.Span()
	return []wire.Edit{wire.Splice(start, start+1, []byte(`"`+f.guard.seal(state.Text())))}
}

// unsealState gives a retry the server's own requestState back. That of a prompt is left to resumeCall.
func (f *Findings) unsealState() *wire.Refusal {
	if f.guard.session.Kept == nil {
		return nil
	}
	state := f.message.Params.Get("requestState")
	if !state.IsSet() || f.message.Method == wire.MethodCallTool && wire.InNamespace(state.Text()) {
		return nil
	}
	seal, own, _ := strings.Cut(state.Text(), ".")
	if !hmac.Equal([]byte(seal+"."), []byte(f.guard.seal(own))) {
		refusal := wire.RefuseInvalid(errForeignState)
		refusal.AsError = true
		return refusal
	}
	return f.edit(state.Replace(wire.Quote(own)))
}
