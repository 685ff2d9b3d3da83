package guard

import (
	"cmp"
	"context"

	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file asks mcphost.approval who may approve.

// Objections returns why the policies do not let someone approve a gateway's record, or nil.
// arguments returns those of its call, or nil if they were not kept.
func (r *Rules) Objections(record *approval.Record, approver wire.Caller, arguments func() []byte) []string {
	return r.objections(record, *record.Caller, approver, arguments)
}

func (r *Rules) objections(record *approval.Record, caller, approver wire.Caller, arguments func() []byte) []string {
	policies := r.policies.Load()
	if !policies.Has(opa.Approval) {
		return nil
	}
	q := query{point: opa.Approval, subject: "an approver", input: opa.Input{
		"server": r.serverInput, "caller": caller.Input(), "approver": approver.Input(),
		"kind": wire.Quote(string(record.Kind)), "reasons": wire.Strings(record.Reasons), "arguments": []byte("{}"),
		"tool": wire.Object(wire.Member{Name: "name", JSON: wire.Quote(record.Tool)}),
	}}
	if record.Kind != approval.Launch && policies.Reads(opa.Approval, "arguments") {
		q.input["arguments"] = arguments()
		if q.input["arguments"] == nil {
			return []string{"mcphost.approval needs the call's arguments, which are too large or no longer stored"}
		}
	}
	managed, unmanaged := policies.Layers()
	if managed == nil {
		return r.objectionsOf(unmanaged, q)
	}
	return append(r.objectionsOf(managed, r.asManaged(q)), r.objectionsOf(unmanaged, q)...)
}

// objectionsOf holds even in a dry run, in which only a managed policy asks.
func (r *Rules) objectionsOf(policies *opa.Set, q query) []string {
	decision, err := policies.Decide(context.Background(), opa.Approval, q.input) // policy_timeout bounds it
	if err != nil {
		return r.policyFailure(q, err).Reasons
	}
	var objections []string
	for _, reason := range decision.Reasons[:min(len(decision.Reasons), maxReasons)] {
		objections = append(objections, Shorten(r.storeMask.Text(reason), maxReason))
	}
	return objections
}

// objections returns why someone may not approve the question, or nil. A nil approver
// has answered on this machine, and so is the local user.
func (q *Question) objections(approver *wire.Caller) []string {
	caller := cmp.Or(q.wanted.Caller, q.caller, q.guard.caller())
	if approver == nil {
		approver = new(wire.Caller)
	}
	if q.wanted.Caller == nil { // without a gateway there is only one person, also under call --as
		approver = caller
	}
	return q.guard.rules.objections(&q.wanted, *caller, *approver, func() []byte { return q.details })
}

func nameApprover(record *audit.Record, approver *wire.Caller) {
	if approver != nil {
		record.Approver, record.ApproverIssuer = approver.Subject, approver.Issuer
	}
}
