package guard

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// Launch decides whether the server may start. The executable is empty for a remote
// server. Ask means that a person is watching and has yet to answer. Once they approve,
// the launch is to be judged again, since the executable may have changed meanwhile.
//
// sandbox is nil if the server is to run without one. A launch that passes is audited
// here, and a refused one by RefuseLaunch.
func (g *Guard) Launch(ctx context.Context, executable string, sandbox *state.Sandbox) (Verdict, error) {
	l := &launch{Findings: g.newFindings(&Exchange{From: wire.FromServer}, nil), executable: executable, sandbox: sandbox}
	l.policies = g.rules.policies.Load()
	l.digest = sync.OnceValues(func() (string, error) {
		if executable == "" {
			return "", nil
		}
		return state.FileDigest(executable)
	})
	refusal, err := l.checkDigest()
	if err == nil && refusal == nil {
		refusal, err = l.applyPolicies(ctx)
		l.offerToShadows(ctx, refusal == nil && err == nil, l)
	}
	if err != nil {
		return Verdict{}, err
	}
	l.tellObservers(ctx, "launch", refusal)

	if refusal == nil && l.asked != nil {
		q, err := l.question()
		if err != nil {
			return Verdict{}, err
		}
		standing := q.Submit(false)
		if standing == Waiting && q.id != "" && q.Watched() {
			return Verdict{Action: Ask, Question: q}, nil
		}
		refusal = q.Conclude(standing)
	}
	if refusal == nil {
		refusal = l.commit()
	}
	if refusal != nil {
		return Verdict{Refusal: refusal}, nil
	}
	return Verdict{Action: Pass}, nil
}

// RefuseLaunch records that the server was not started.
func (g *Guard) RefuseLaunch(why *wire.Refusal) {
	g.audit(audit.Record{
		Event: audit.EventLaunch, Verdict: audit.VerdictRefused, Code: string(why.Code), Reasons: why.Reasons, Sources: why.Sources, ApprovalID: why.ApprovalID,
	})
}

// A launch is the findings on one start of the server.
type launch struct {
	*Findings
	executable string
	sandbox    *state.Sandbox
	digest     func() (string, error) // of the executable; it is read only if needed
	folder     string                 // set once policies have run
}

func (l *launch) checkDigest() (*wire.Refusal, error) {
	server := l.rules.server
	if server.SHA256 == "" {
		return nil, nil
	}
	sum, err := l.digest()
	if err != nil || sum == server.SHA256 {
		return nil, err
	}
	refusal := wire.Refuse(wire.Denied, "the executable's SHA-256 is not the one in the config; mcphost's log has the new one, to put there if the change is expected")
	if server.Source == "project" {
		refusal = wire.Refuse(wire.Denied, `the executable is not the one that was trusted; if the change is expected, correct its "sha256" if it has one, run mcphost trust and restart`)
	}
	refusal.Detail, refusal.Sources = l.executable+" has "+sum, []string{"sha256"}
	return refusal, nil
}

func (l *launch) applyPolicies(ctx context.Context) (_ *wire.Refusal, err error) {
	if !l.policies.Has(opa.Launch) {
		return nil, nil
	}
	l.folder, err = filepath.Abs(l.rules.server.Dir)
	if err != nil {
		return nil, fmt.Errorf("a launch policy needs the working folder: %w", err)
	}
	executable := []wire.Member{{Name: "path", JSON: wire.Quote(l.executable)}}
	if l.policies.Reads(opa.Launch, "executable", "sha256") {
		sum, err := l.digest()
		if err != nil {
			return nil, err
		}
		executable = append(executable, wire.Member{Name: "sha256", JSON: wire.Quote(sum)})
	}
	return l.decide(ctx, query{point: opa.Launch, subject: "the launch", input: opa.Input{
		"executable": wire.Object(executable...),
		"cwd":        wire.Quote(l.folder),
		"env_names":  wire.Strings(l.environmentNames()),
		"source":     wire.Quote(l.rules.server.Source),
		"sandbox":    l.sandboxInput(),
	}}), nil
}

func (l *launch) sandboxInput() []byte {
	sandbox := cmp.Or(l.sandbox, &state.Sandbox{Mode: config.SandboxOff})
	return wire.Object(wire.Member{Name: "mode", JSON: wire.Quote(sandbox.Mode)}, wire.Member{Name: "boundaries", JSON: wire.Strings(sandbox.Boundaries)})
}

// question asks about this very launch: this executable, folder and environment. An
// approval of a confined launch does not cover an unconfined one.
func (l *launch) question() (*Question, error) {
	sum, err := l.digest()
	if err != nil {
		return nil, err
	}
	names := l.environmentNames()
	bound := append([]string{l.executable, sum}, names...)
	details := []wire.Member{
		{Name: "executable", JSON: wire.Quote(l.executable)},
		{Name: "sha256", JSON: wire.Quote(sum)},
		{Name: "env_names", JSON: wire.Strings(names)},
	}
	if l.sandbox != nil {
		bound = append(bound, "sandbox="+l.sandbox.Mode)
		details = append(details, wire.Member{Name: "sandbox", JSON: l.sandboxInput()})
	}
	return &Question{
		guard: l.guard,
		asked: l.asked,
		wanted: l.guard.stamp(approval.Record{
			Kind: approval.Launch, Server: l.rules.identity, Folder: l.folder, Reasons: l.asked.Reasons,
			Binding: state.Digest(bound...), Executable: sum,
		}),
		details: wire.Object(details...),
	}, nil
}

// commit adds the launch's labels to the history, and audits it.
func (l *launch) commit() *wire.Refusal {
	refusal := l.countAndLabel()
	l.unlockHistory()
	if refusal != nil {
		return refusal
	}
	return l.rules.mustAudit(l.guard.inSession(audit.Record{Event: audit.EventLaunch, Verdict: audit.VerdictStarted, Sandbox: l.sandbox, Rules: l.rules.inForce(l.policies)}))
}

func (l *launch) environmentNames() []string {
	env := *cmp.Or(l.guard.environment.Load(), &l.rules.server.Env)
	if env == nil {
		env = os.Environ()
	}
	var names []string
	for _, variable := range env {
		if name, _, _ := strings.Cut(variable, "="); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
