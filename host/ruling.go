package host

import (
	"context"
	"errors"

	"github.com/mcphost/mcphost/internal/limits"
	"github.com/mcphost/mcphost/internal/session"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/policy"
)

// A ruling gathers the policies' decisions on one message. From the first one
// that reads the session until conclude, it holds the session's lock, so that
// deciding, counting and labelling are one step.
type ruling struct {
	*relay
	counted *session.Call // the call to count if the message passes
	current *session.Call // the call whose result is being judged
	labels  []string
	locked  bool
}

func (r *relay) newRuling() *ruling { return &ruling{relay: r} }

// judgeMessage decides on a message that only mcphost.message applies to.
func (r *relay) judgeMessage(from side, m *wire.Message, method string) *refusal {
	j := r.newRuling()
	return j.conclude(j.message(from, m, method))
}

func (j *ruling) lock() {
	if !j.locked {
		j.session.Lock()
		j.locked = true
	}
}

// conclude ends the ruling with its verdict, which it returns. Only a message
// that passes leaves a trace in the session.
func (j *ruling) conclude(f *refusal) *refusal {
	if f == nil && (j.counted != nil || len(j.labels) > 0) {
		j.lock()
		j.session.Label(j.labels)
		if j.counted != nil {
			j.session.Count(j.counted)
		}
	}
	if j.locked {
		j.session.Unlock()
	}
	return f
}

// decide evaluates one package, adding the input that all of them share. The
// subject names what is being decided on, for the log.
func (j *ruling) decide(p policy.Point, subject string, in policy.Input) *refusal {
	in["server"] = j.serverInput
	if p != policy.Launch {
		in["client"] = *j.clientInput.Load()
	}
	if p != policy.Launch && p != policy.Tool && j.policies.Reads(p, "session") {
		view := session.View{
			Calls:   j.policies.Reads(p, "session", "calls"),
			Recent:  j.policies.Reads(p, "session", "recent"),
			Current: j.current,
		}
		if j.counted != nil {
			view.Current, view.Before = j.counted, true
		}
		j.lock()
		in["session"] = j.session.Input(view)
	}

	decision, err := j.policies.Decide(j.ctx, p, in)
	for _, warning := range decision.Warnings {
		j.logf("warning on %s: %s", subject, warning)
	}
	var f *refusal
	switch {
	case err != nil:
		j.logf("mcphost.%s failed on %s: %v", p, subject, err)
		f = j.policyFailure(p, err)
	case !decision.Allowed:
		f = &refusal{Code: codeDenied, Reasons: decision.Reasons}
	}
	if f != nil && !j.DryRun {
		return f
	}
	if f != nil {
		j.logf("dry run: mcphost.%s would refuse %s: %s", p, subject, f)
	}
	j.labels = append(j.labels, decision.Labels...)
	return nil
}

// policyFailure keeps err itself from the peer, as it may quote the message.
func (s *setup) policyFailure(p policy.Point, err error) *refusal {
	if errors.Is(err, context.DeadlineExceeded) {
		f := s.pastLimit(limits.PolicyTimeout, "a policy in mcphost."+string(p)+" took longer than")
		f.Code = codePolicyError
		return f
	}
	return refuse(codePolicyError, "a policy in mcphost.%s could not be evaluated; mcphost's log names its file and line", p)
}
