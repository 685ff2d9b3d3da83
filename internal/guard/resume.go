package guard

import (
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file makes the requestState of a caller's prompt work in any session, on any replica.
// The state carries what the retry has to give back to the server. Its digest is in the
// request's record, so it cannot be altered, and works once.

// carried returns the end of a requestState, which holds the server's own part of a retry.
func (s *suspension) carried() string {
	if !s.requestState.Exists() && !s.inputResponses.Exists() {
		return ""
	}
	return "." + base64.RawURLEncoding.EncodeToString(wire.Object(
		wire.Member{Name: "requestState", JSON: s.requestState.Raw()}, wire.Member{Name: "inputResponses", JSON: s.inputResponses.Raw()}))
}

// resumeStored returns the question that a requestState was made for. local is that
// question if this session has asked it.
func (g *Guard) resumeStored(tool, requestState string, local *Question) (*Question, *wire.Refusal) {
	wanted := approval.Record{Kind: approval.Call, Server: g.rules.identity, Tool: g.label(tool), Caller: g.caller()}
	record, err := g.rules.approvals.Resume(&wanted, requestState)
	if errors.Is(err, approval.ErrGone) {
		return nil, wire.RefuseInvalid(errStalePrompt)
	} else if err != nil {
		g.rules.warnOnce("the answer to a prompt cannot be taken", err)
		return nil, unstored()
	}
	if local != nil { // it knows whether the call has been counted
		return local, nil
	}
	_, carried, _ := strings.Cut(requestState, ".")
	text, _ := base64.RawURLEncoding.DecodeString(carried) // its digest has matched
	retry := wire.ParseValue(text)
	return &Question{
		guard: g, caller: wanted.Caller, id: record.ID, wanted: record, call: g.newCall(tool, wire.Value{}),
		asked: &wire.Refusal{Code: wire.ApprovalRequired, Reasons: record.Reasons},
		retry: &suspension{time.Now().Add(approval.Lifetime), retry.Get("requestState"), retry.Get("inputResponses")},
	}, nil
}

func unstored() *wire.Refusal {
	return wire.Refuse(wire.StorageError, "this needs approval, and the gateway's approvals cannot be read or written; try again shortly, or tell its operator")
}
