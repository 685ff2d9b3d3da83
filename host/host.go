// Package host stands in for an MCP server. It runs the real server as a child process
// or connects to it, restarts it when it dies, and relays every message between it and
// a client, under limits, wasm plugins, Rego policies, redaction and approval.
package host

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
	"github.com/mcphost/mcphost/policy"
)

// Config describes a server and the rules it runs under. Its fields mirror the
// flags of the mcphost command, which its errors name, and like those they add to the
// user's config files. A server inherits the environment as it was at [Open].
type Config struct {
	// Exactly one of Command, URL and File says what to serve.
	Command []string // a server's program and arguments
	URL     string   // a remote server's address
	File    string   // a config file that defines servers, local or remote

	Name      string   // the server's name in policies and logs; by default derived from Command or URL
	Headers   []string // for a remote server, each as "Name: value"; ${VARIABLE} is expanded here and in URL
	AllowHTTP bool     // allow a URL without TLS beyond this machine

	// IgnoreConfigFiles leaves out the user's and the project's config file, so that
	// only this Config and its File apply.
	IgnoreConfigFiles bool

	Policies []string                   // .rego files, folders, bundles or builtin:NAME
	Settings map[string]json.RawMessage // data.settings of Policies
	// PolicySet applies beside Policies. It keeps its own settings. Its Timeout gives
	// way to the limit policy_timeout, and its Stuck to the error of [Host.Serve].
	PolicySet *policy.Set

	Plugins []string // wasm filters, in order, each as FILE or FILE=JSON
	// LoadedPlugins run after Plugins. Each session gets its own instances, under the
	// options that they were loaded with. The caller may close these once Open has returned.
	LoadedPlugins []*plugins.Plugin

	NoRedact    bool     // do not mask the secrets that the server sends
	RedactRules []string // files of more rules, in gitleaks' format
	RedactSkip  []string // ids of rules to leave out

	Pins  string // what a changed tool definition causes: "warn" (the default), "enforce" or "off"
	Audit string // a file for the audit log, or "off"; by default, one in the user's state folder

	LimitPreset string            // "" or "strict"
	Limits      map[string]string // by name, with values such as "16MiB", "30s" or "off"

	Sandbox Sandbox // confines the server's processes

	DryRun    bool // log what policies would refuse, and let it pass
	NoRestart bool // end the session when the server exits

	// Log receives notices and the server's stderr; nil discards them. A
	// writer that blocks loses lines, and does not hold up the session.
	Log io.Writer
}

// A Sandbox bounds the files and hosts that a server can reach. Its fields mirror the
// --sandbox flags. If the system cannot enforce it, the server is not started.
type Sandbox struct {
	// Mode is "on", "off" or "learn", which only reports. If it is empty, any grant means "on".
	Mode        string
	Read, Write []string // files and folders; what may be written may also be read
	Net         []string // hosts, as "api.github.com", "*.example.com", "localhost:5432", "*" or "ask"
	// Secrets are variables of which the server gets a placeholder, each with the hosts that see the real value.
	Secrets map[string][]string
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

// ErrClosed is the error of a session that [Host.Close] has ended, or that came after it.
var ErrClosed = engine.ErrClosed

// A Host holds the loaded rules of a Config, and serves any number of clients under them.
type Host struct{ engine *engine.Engine }

// Open checks config and loads its policies and plugins. It starts no server, and ctx
// bounds only the loading.
func Open(ctx context.Context, config Config) (*Host, error) {
	plan, err := config.plan()
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(ctx, plan, engine.Options{Log: config.Log, Policies: (*opa.Set)(config.PolicySet), Plugins: config.LoadedPlugins})
	if err != nil {
		return nil, publicError(err)
	}
	return &Host{e}, nil
}

// Serve serves one client, which writes to in and reads from out, until it closes
// in or ctx ends. It returns once the server's whole process tree is gone.
//
// Serve may be called concurrently. Each session has its own run of the server, and its
// own labels, call counts, approvals for the session and plugin instances.
//
// The error is nil if the client ended the session, ctx's cause if ctx did, and
// an [*ExitError] if the server did. Any other error came before anything was started.
// A policy evaluation that cannot be stopped ends this and every later session with an
// [*ExitError] too, and the program should then exit.
//
// A Read from in or a Write to out may still be blocked when Serve returns.
// Closing them releases it.
func (h *Host) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	return publicError(h.engine.Serve(ctx, h.engine.NewStream(in, out), wire.Caller{}))
}

// Close ends the sessions that are still running, and waits until their servers are gone.
// Its error says what could not be released. Later calls return the same.
func (h *Host) Close() error { return h.engine.Close() }

// Run is [Open], one [Host.Serve] and [Host.Close].
func Run(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	h, err := Open(ctx, config)
	if err != nil {
		return err
	}
	defer h.Close() // Config.Log is told of any failure
	return h.Serve(ctx, in, out)
}

func publicError(err error) error {
	if exit, ok := errors.AsType[*engine.ExitError](err); ok {
		return &ExitError{exit.Status, exit.Cause}
	}
	return err
}

func (c Config) plan() (*config.Plan, error) {
	switch {
	case len(c.Command) == 0 && c.URL == "" && c.File == "":
		return nil, errors.New("there is no server to run; set Command, URL or File")
	case slices.Contains(c.LoadedPlugins, nil):
		return nil, errors.New("one of LoadedPlugins is nil; check the error of plugins.Load")
	}
	flags := config.Flags{
		Command: c.Command, URL: c.URL, File: c.File, IgnoreFiles: c.IgnoreConfigFiles,
		Name: c.Name, Headers: c.Headers, AllowHTTP: c.AllowHTTP, Policies: c.Policies, Settings: c.Settings,
		RedactRules: c.RedactRules, RedactSkip: c.RedactSkip, Pins: c.Pins, Audit: c.Audit,
		LimitPreset: c.LimitPreset, Limits: c.Limits, DryRun: c.DryRun, NoRestart: c.NoRestart,
		Sandbox: config.Sandbox(c.Sandbox),
	}
	if c.NoRedact {
		flags.Redact = new(false)
	}
	var err error
	flags.Plugins, err = engine.ParsePlugins(c.Plugins)
	if err != nil {
		return nil, err
	}
	return config.Load(flags)
}
