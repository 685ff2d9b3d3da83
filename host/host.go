// Package host stands in for an MCP server. It runs the real server as a child
// process, restarts it when it dies, and relays every message between it and
// one client, under limits, wasm plugins, Rego policies, redaction and
// approval.
package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/mcphost/mcphost/internal/wire"
)

// Config describes a server and the rules it runs under. Its fields mirror the
// flags of the mcphost command.
type Config struct {
	Command []string // the server's program and arguments
	Name    string   // its name in policies and logs; by default derived from Command

	Policies []string                   // .rego files, folders or builtin:NAME
	Settings map[string]json.RawMessage // data.settings

	Plugins []string // wasm filters, in order, each as FILE or FILE=JSON

	NoRedact    bool     // do not mask the secrets that the server sends
	RedactRules []string // files of more rules, in gitleaks' format
	RedactSkip  []string // ids of rules to leave out

	Pins  string // what a changed tool definition causes: "warn" (the default), "enforce" or "off"
	Audit string // a file for the audit log, or "off"; by default, one in the user's state folder

	LimitPreset string            // "" or "strict"
	Limits      map[string]string // by name, with values such as "16MiB", "30s" or "off"

	DryRun    bool // log what policies would refuse, and let it pass
	NoRestart bool // end the session when the server exits

	// Log receives notices and the server's stderr; nil discards them. A
	// writer that blocks loses lines, and does not hold up the session.
	Log io.Writer
}

// An ExitError ends a session for a reason that has its own exit status.
type ExitError struct {
	// Status is 127 if the command was not found, 126 if it could not or may
	// not be run, 1 if the server was given up on, or, with NoRestart, the
	// server's own.
	Status int
	cause  error
}

func (e *ExitError) Error() string { return e.cause.Error() }

func (e *ExitError) Unwrap() error { return e.cause }

// Run serves one client, which writes to in and reads from out, until it closes
// in or ctx ends. It returns once the server's whole process tree is gone.
//
// The error is nil if the client ended the session, ctx's cause if ctx did, and
// an [*ExitError] if the server did. Any other error is a mistake in config,
// found before anything was started.
//
// A Read from in or a Write to out may still be blocked when Run returns.
// Closing them releases it.
func Run(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	s := newSetup(config)
	defer s.log.Flush()
	defer s.close()
	if err := s.load(ctx, func() { abort(errStuck) }); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if !s.NoRedact { // while the server starts
		var warming sync.WaitGroup
		warming.Go(s.redactor.Scanner.Warm)
		defer warming.Wait()
	}
	r := newRelay(ctx, s, wire.NewStream(in, out, s.limits.Bounds()))
	r.clientHungUp = func() bool { return hungUp(in) }
	return r.run(r.launch)
}

var errStuck = &ExitError{1, errors.New("a policy evaluation cannot be stopped; simplify the rule that passed policy_timeout")}
