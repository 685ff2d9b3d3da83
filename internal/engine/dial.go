package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/relay"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/transport/credentials"
	"github.com/mcphost/mcphost/internal/transport/remote"
	"github.com/mcphost/mcphost/internal/transport/stdio"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/proctree"
)

// A dialer starts each run of one member's server, over the transport that it needs.
type dialer struct {
	engine     *Engine
	member     *member
	server     *config.Server // as for the caller; a launch may replace it, so only a launch reads it
	log        *slog.Logger
	clientGone func() bool

	source      *credentials.Source                // of a remote server, from its first run on
	credentials atomic.Pointer[credentials.Source] // that source, for this session
	stderrBytes atomic.Int64                       // of all runs
	saidLearns  bool
	home        *homeUse // nil unless a caller's sandbox home could reach lists that others share
}

func (e *Engine) newDialer(m *member, clientGone func() bool) *dialer {
	return &dialer{engine: e, member: m, server: m.rules.Server(), log: oplog.ForServer(e.notices, m.name()), clientGone: clientGone}
}

// dial starts the server's command or connects to it, if the guard allows that.
func (d *dialer) dial(ctx context.Context) (wire.Server, error) {
	conn, category, err := d.launch(ctx)
	if err != nil {
		d.member.status.Fail(category, d.member.guard.Mask(err.Error()))
	}
	return conn, err
}

func (d *dialer) launch(ctx context.Context) (wire.Server, status.Category, error) {
	d.fitToCaller()
	server := d.server
	if server.Problem != nil && d.member.state != nil && server != d.member.rules.Server() {
		return nil, status.Misconfigured, d.refuseCaller()
	}
	if server.Problem != nil {
		return nil, status.Misconfigured, &ExitError{Status: 2, Cause: server.Problem}
	}
	run, refusal, err := d.judge(ctx)
	if cause, ok := errors.AsType[sandboxError](err); ok {
		d.member.guard.RefuseLaunch(wire.Refuse(wire.Denied, "%s", d.member.guard.Mask(cause.Error())))
		return nil, status.NoSandbox, &ExitError{Status: 126, Cause: cause}
	}
	if err != nil {
		return nil, status.CannotRun, err
	}
	if refusal != nil {
		d.member.guard.RefuseLaunch(refusal)
		return nil, status.LaunchRefused, &ExitError{Status: 126, Cause: &relay.LaunchRefusal{Server: server.Name, Refusal: refusal}}
	}
	if server.Remote != nil {
		return d.dialRemote(), "", nil
	}
	if run.confinement != nil {
		d.home.noteRun()
		conn, err := d.startConfined(run.confinement)
		if err != nil {
			return nil, status.NoSandbox, &ExitError{Status: 126, Cause: err}
		}
		return conn, "", nil
	}
	command := proctree.Command{Path: run.executable, Args: server.Command, Env: server.Env, Dir: server.Dir}
	conn, err := stdio.Start(command, server.Limits.Bounds(), d.drainStderr)
	if err != nil {
		return nil, status.CannotRun, cannotRun(err)
	}
	return conn, "", nil
}

// A localRun is how a local server would be started. It is zero for a remote one.
type localRun struct {
	executable  string
	confinement *confinement // nil without a sandbox
}

// prepare finds the executable of a local server, and works out its sandbox.
func (d *dialer) prepare(ctx context.Context) (run localRun, err error) {
	if d.server.Remote != nil {
		return run, nil
	}
	if run.executable, err = proctree.LookPath(d.server.Command[0], d.server.Env, d.server.Dir); err != nil {
		return run, cannotRun(err)
	}
	if run.confinement, err = d.prepareSandbox(ctx, run.executable); err != nil {
		return run, sandboxError{err}
	}
	return run, nil
}

// judge prepares a run, and puts it before the guard. It does both again after an
// approval, since the executable may have changed meanwhile.
func (d *dialer) judge(ctx context.Context) (localRun, *wire.Refusal, error) {
	for {
		run, err := d.prepare(ctx)
		if err != nil {
			return localRun{}, nil, err
		}
		verdict, err := d.member.guard.Launch(ctx, run.executable, run.confinement.describe())
		if err == nil && verdict.Action == guard.Pass {
			return run, nil, nil
		}
		if err := errors.Join(err, run.confinement.close()); err != nil {
			return localRun{}, nil, &ExitError{Status: 126, Cause: err}
		}
		if verdict.Action != guard.Ask {
			return localRun{}, verdict.Why(), nil
		}
		if refusal := d.awaitApproval(ctx, verdict.Question); refusal != nil {
			return localRun{}, refusal, nil
		}
	}
}

// awaitApproval returns nil if a person approves the launch. It waits for that only
// while someone is watching.
func (d *dialer) awaitApproval(ctx context.Context, q *guard.Question) *wire.Refusal {
	d.log.Info("the launch is waiting for approval; answer with: mcphost approve " + q.ID())
	standing := guard.Waiting
	deadline := time.Now().Add(guard.HoldTime)
	for standing == guard.Waiting && time.Now().Before(deadline) && q.Watched() && !d.clientGone() {
		select {
		case <-ctx.Done():
			return wire.SessionEnded()
		case <-d.member.relay.Stopping():
			return wire.SessionEnded()
		case <-time.After(guard.PollInterval):
		}
		standing = q.Poll()
	}
	return q.Conclude(standing)
}

func cannotRun(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &ExitError{Status: 127, Cause: err}
	}
	return &ExitError{Status: 126, Cause: err}
}

func (d *dialer) drainStderr(stderr io.Reader) {
	reporter := d.member.status
	how := oplog.Stderr{Admit: d.admitStderr, Keep: reporter.Stderr}
	if d.engine.plan.Merged {
		how.Prefix = d.member.name() + ": "
	}
	mask := d.member.guard.NewLineMask() // it knows the values of the session's handles
	if d.engine.redacts() {
		how.Mask = mask
	} else { // what is stored is always masked
		how.Keep = func(line string) {
			masked, _ := mask(line, 0)
			reporter.Stderr(masked)
		}
	}
	d.engine.log.Drain(stderr, how)
}

// admitStderr counts n more bytes of stderr, and reports whether they are to be logged.
func (d *dialer) admitStderr(n int) bool {
	bounds := d.member.rules.Server().Limits
	total := int(d.stderrBytes.Add(int64(n)))
	if !bounds.Exceeded(limits.StderrBytes, total) {
		return true
	}
	if !bounds.Exceeded(limits.StderrBytes, total-n) {
		d.log.Warn("stderr has passed " + bounds.Describe(limits.StderrBytes) + "; the rest is discarded")
		d.member.guard.PassedLimit(limits.StderrBytes)
	}
	return false
}

// dialRemote does no I/O. What goes wrong later comes as the fault of a response.
func (d *dialer) dialRemote() wire.Server {
	e := d.engine
	if source := d.credentialsFor(d.server); source != d.source {
		d.source = source
		d.credentials.Store(source.ForSession(d.member.relay.Stopping()))
	}
	return remote.Dial(remote.Options{
		Remote:      *d.server.Remote,
		Credentials: d.credentials.Load(),
		Bounds:      d.server.Limits.Bounds(),
		UserAgent:   "mcphost/" + e.options.Version,
		Log:         d.log,
		Renewed:     d.member.relay.ToolsChanged,
		Reached:     d.member.relay.Reached,
	})
}

// credentialsFor returns the one source of a remote server's credentials. It may hold tokens
// that the disk did not take, and the scanner remembers only the latest few of each kind.
func (e *Engine) credentialsFor(server *config.Server) *credentials.Source {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.credentials[server.Name] == nil {
		e.credentials[server.Name] = credentials.New(e.credentialOptions(server))
	}
	return e.credentials[server.Name]
}

func (e *Engine) credentialOptions(server *config.Server) credentials.Options {
	command := "mcphost auth " + server.Name
	if e.options.AuthCommand != nil {
		command = e.options.AuthCommand(*server)
	}
	if e.gateway != nil {
		command += " (only the gateway's operator can, on its machine)"
	}
	return credentials.Options{Server: *server, AuthCommand: command, Learn: e.scanner.Learn, Log: oplog.ForServer(e.notices, server.Name)}
}

// HasNewToken implements [relay.Remote].
func (d *dialer) HasNewToken() bool {
	source := d.credentials.Load()
	return source != nil && source.HasNewToken()
}

// searchPath returns the PATH of an environment, in which a later value wins.
func searchPath(env []string) (path string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			path = value
		}
	}
	return path
}
