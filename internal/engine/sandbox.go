package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/transport/sandbox"
	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/internal/transport/sandbox/suggest"
	"github.com/mcphost/mcphost/internal/transport/stdio"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/proctree"
)

// This file puts one run of a server in its sandbox, and connects the sandbox to the guard.

// A confinement is the sandbox of one run, from before the launch is judged until the run ends.
type confinement struct {
	mode    string
	guard   *guard.Guard
	gateway *egress.Gateway
	sandbox *sandbox.Sandbox
	record  *suggest.Recorder // of what it lacks grants for; nil until it starts
	adviser suggest.Adviser
}

// A sandboxError says why a server cannot be confined as it was asked to be.
type sandboxError struct{ cause error }

func (e sandboxError) Error() string {
	return "the server was not started, since it cannot be sandboxed: " + e.cause.Error()
}

// prepareSandbox starts nothing. It returns nil for a server that has no sandbox.
func (d *dialer) prepareSandbox(ctx context.Context, executable string) (_ *confinement, err error) {
	server := d.server
	if !server.Sandboxed() {
		return nil, nil
	}
	c := &confinement{mode: server.Sandbox.Mode, guard: d.member.guard}
	private, err := privateFolder(server, d.member.caller)
	if err != nil {
		return nil, err
	}
	if c.gateway, err = d.newGateway(ctx, c); err != nil {
		return nil, err
	}
	c.sandbox, err = sandbox.Prepare(sandbox.Spec{
		Learn: c.learns(), Read: slices.Concat(server.Sandbox.Read, c.gateway.Files()), Write: server.Sandbox.Write,
		Private: private, Hidden: d.engine.hiddenFiles(), Gateway: c.gateway, Report: c.reportAccess,
	}, proctree.Command{Path: executable, Args: c.gateway.Command(), Env: c.gateway.Environ(), Dir: server.Dir})
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (d *dialer) newGateway(ctx context.Context, c *confinement) (*egress.Gateway, error) {
	server := d.server
	options := egress.Config{
		Learn: c.learns(), Command: server.Command, Env: server.Env, Log: d.log, Report: c.reportConnection,
		Judge: func(r egress.Request) egress.Verdict { return c.judge(ctx, r) },
	}
	for _, text := range server.Sandbox.Net {
		grant, err := egress.ParseGrant(text)
		if err != nil {
			return nil, err
		}
		options.Grants = append(options.Grants, grant)
	}
	for _, name := range slices.Sorted(maps.Keys(server.Sandbox.Secrets)) {
		secret, err := egress.ParseSecret(name, server.Sandbox.Secrets[name])
		if err != nil {
			return nil, err
		}
		options.Secrets = append(options.Secrets, secret)
	}
	return egress.New(options)
}

// hiddenFiles are those that no grant reaches.
func (e *Engine) hiddenFiles() []string {
	hidden := append(privateFiles(), e.endpointFiles()...)
	for i, path := range hidden {
		hidden[i], _ = filepath.Abs(path) // without a working folder, the sandbox is not prepared
	}
	return hidden
}

// privateFolder holds a server's home. It outlasts a new version in the command. No two
// callers share one, and a project's server cannot pose as another to get at that one's.
func privateFolder(server *config.Server, caller wire.Caller) (string, error) {
	folder, err := state.Folder()
	if err != nil {
		return "", err
	}
	owner := []string{server.PinID, "", ""}
	if !caller.IsLocal() {
		owner[1] = caller.Key()
	}
	if server.Source == "project" {
		owner[2] = server.Origin[:strings.LastIndexByte(server.Origin, ':')]
	}
	return filepath.Abs(filepath.Join(folder, "homes", state.Digest(owner...)[:20]))
}

// sandboxFolder holds the files that a server makes for itself, and which its calls may name.
// Where the kernel keeps the homes apart, that is the folder of all, since each caller has one.
func sandboxFolder(server *config.Server) string {
	if !server.Sandboxed() {
		return ""
	}
	folder, err := privateFolder(server, wire.Caller{})
	if err == nil && server.Sandbox.Mode == config.SandboxOn {
		return filepath.Dir(folder)
	}
	return folder
}

func (c *confinement) learns() bool { return c.mode == config.SandboxLearn }

// describe returns nil for a nil confinement.
func (c *confinement) describe() *state.Sandbox {
	if c == nil {
		return nil
	}
	described := &state.Sandbox{Mode: c.mode, Boundaries: []string{}}
	for _, boundary := range c.sandbox.Boundaries() {
		described.Boundaries = append(described.Boundaries, string(boundary))
	}
	return described
}

func (c *confinement) close() error {
	if c == nil {
		return nil
	}
	err := c.gateway.Close()
	if c.record != nil {
		c.record.Close()
	}
	return err
}

// A confinedServer ends its sandbox after its process tree.
type confinedServer struct {
	*stdio.Server
	confinement *confinement
}

func (s confinedServer) Close() (int, error) {
	status, err := s.Server.Close()
	return status, errors.Join(err, s.confinement.close())
}

// startConfined closes c if it fails.
func (d *dialer) startConfined(c *confinement) (wire.Server, error) {
	if c.learns() && !d.saidLearns {
		d.saidLearns = true
		d.engine.notices.Warn(fmt.Sprintf("sandbox: %s is NOT confined, since the mode is learn; when it has done its work, run: mcphost sandbox suggest %[1]s", d.server.Name))
	}
	c.record = suggest.NewRecorder(d.member.rules.Identity(), d.log)
	d.member.guard.SandboxStarted(c.gateway, c.sandbox.Home())
	tree, err := c.sandbox.Start()
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	d.member.status.Confine(c.describe())
	return confinedServer{stdio.Attach(tree, d.server.Limits.Bounds(), d.drainStderr), c}, nil
}

func (c *confinement) judge(ctx context.Context, r egress.Request) egress.Verdict {
	wait, refusal := c.guard.Connect(ctx, guard.Connection{Host: r.Host, Port: r.Port, Starting: r.Starting, Ask: r.Ask, Opens: r.Stage == egress.Connect})
	switch {
	case refusal != nil:
		return egress.Verdict{Deny: refusal.Summary()}
	case wait == nil:
		return egress.Verdict{Approved: true}
	}
	return egress.Verdict{Wait: func(ctx context.Context) error {
		if refusal := wait(ctx); refusal != nil {
			return errors.New(refusal.Summary())
		}
		return nil
	}}
}

func (c *confinement) reportConnection(e egress.Event) {
	c.report(suggest.Net, guard.Denial{
		Action: "connect to", Target: e.Target(), Reason: e.Reason, Flag: "--sandbox-net", Grant: e.Grant, Routine: e.Outcome == egress.Closed,
	})
}

func (c *confinement) reportAccess(a sandbox.Access) {
	needed, denial := suggest.Write, guard.Denial{Action: string(a.Kind), Target: a.Path, Flag: "--sandbox-write", Grant: a.Grant}
	switch a.Kind {
	case sandbox.Read:
		needed, denial.Flag = suggest.Read, "--sandbox-read"
	case sandbox.Socket:
		denial.Action = "connect to"
	case sandbox.Write:
	}
	if a.Grant == "" {
		denial.Objection = "no narrow one would allow that"
		if c.guard.Mask(a.Path) == a.Path {
			c.record.Add(needed, a.Path) // so that a suggestion can say what it leaves out
		}
	}
	c.report(needed, denial)
}

// report records the grant for "sandbox suggest", unless a secret would be stored with it. The
// denial does not propose a grant that a suggestion would withhold.
func (c *confinement) report(needed suggest.Kind, denial guard.Denial) {
	if denial.Grant != "" && c.guard.Mask(denial.Grant) == denial.Grant {
		c.record.Add(needed, denial.Grant)
		denial.Objection = c.adviser.Objection(needed, denial.Grant)
	}
	c.guard.Denied(denial)
}

// checkConnectRules refuses rules in mcphost.connect that nothing would apply to a server.
func checkConnectRules(server *config.Server, policies *opa.Set) error {
	if server.Sandbox.Mode == config.SandboxOn {
		return nil
	}
	if server.Sandbox.Mode == config.SandboxLearn { // which must not lift an administrator's rules
		managed, _ := policies.Layers()
		policies = cmp.Or(managed, opa.Join())
	}
	switch sources := strings.Join(policies.NeedsSandbox(), ", "); {
	case sources == "":
		return nil
	case server.Remote != nil:
		return fmt.Errorf("%s has rules in mcphost.connect, which cannot bind the remote server %s; give that policy only to servers in a sandbox", sources, server.Name)
	default:
		return fmt.Errorf("%s has rules in mcphost.connect, which need a sandbox, and %s is not confined; add --sandbox-net HOST or a \"sandbox\" in its config, or give that policy only to servers in a sandbox", sources, server.Name)
	}
}

// warnOfSandboxes says where a sandbox does less than it seems to.
func (e *Engine) warnOfSandboxes() {
	for _, server := range e.servers() {
		if e.isOwn(&server) {
			continue
		}
		if server.Remote != nil && server.Sandbox.Active() && e.library.setFor(server).NeedsSandbox() != nil {
			e.notices.Warn(server.Name + " is remote, so the rules in mcphost.connect do not bind it")
		}
		if !server.Sandboxed() || server.Sandbox.Mode != config.SandboxOn || server.AllowOwnFiles {
			continue
		}
		for _, file := range e.loadedFiles() {
			if grant := grantAround(file, server.Sandbox.Write); grant != "" {
				e.notices.Warn(fmt.Sprintf("sandbox: %s may write %s, and so could change %s, which mcphost relies on; move that file, or grant less", server.Name, grant, file))
			}
		}
	}
}

// grantAround returns the grant that covers a file outside mcphost's own folders, or "".
func grantAround(file string, grants []string) string {
	contains := func(folder string) bool {
		inner, err := filepath.Rel(realPath(folder), realPath(file))
		return err == nil && filepath.IsLocal(inner)
	}
	if i := slices.IndexFunc(grants, contains); i >= 0 && !slices.ContainsFunc(privateFiles(), contains) {
		return grants[i]
	}
	return ""
}

func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, it is inside nothing
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
