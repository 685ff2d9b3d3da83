package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/guard/ownfiles"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/guard/summary"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

// Options are what the rules of a server need besides its entry in the plan.
type Options struct {
	Policies *opa.Set
	Plugins  []*plugins.Plugin // to clone, and to run after those of the entry
	Scanner  *secrets.Scanner
	Key      func() []byte // the user's
	Log      *oplog.Log

	Version        string // mcphost's
	AuditArguments string // as in the plan

	// ManagedNames has the ManagedName of each of the plan's servers, by its name.
	ManagedNames map[string]string

	// No call may name PrivateFiles, or change LoadedFiles.
	PrivateFiles, LoadedFiles []string
	// SandboxFolder lies among PrivateFiles, and calls may name what is in it.
	SandboxFolder string

	// Own marks the built-in server of a merged endpoint, which has no pins or launch.
	Own bool
	// LaunchPoliciesOnly is for a client of mcphost's own that is to see every tool.
	LaunchPoliciesOnly bool

	Gateway *Gateway // nil unless this is mcphost serve

	Telemetry *telemetry.Server // nil if it is off
	Observers []Observer
	Explain   bool // events are to name the rules behind each decision
}

// Rules are all that applies to one configured server. Sessions share them, and
// only their policies ever change.
type Rules struct {
	server      config.Server
	options     Options
	log         *slog.Logger
	serverInput []byte        // input.server
	ownFiles    *ownfiles.Set // nil if the server may reach them
	policies    atomic.Pointer[opa.Set]
	lastRules   atomic.Pointer[describedRules]
	// storeMask is for what sessions store together. Each guard has a copy with its own handles.
	storeMask redact.Redactor

	candidates []*Candidate // its shadow policies: at most one for each layer

	filters []*filter.Filter // those of the entry come first
	// filtersLent is set once a session has the instances that Load has started. Later
	// sessions get clones, so a process with one client starts each plugin once.
	filtersLent atomic.Bool

	// OpenState sets these.
	identity   state.Server
	approvals  *approval.Store
	auditPath  string     // as other processes are to find it
	pins       *pin.Pins  // nil if they are off
	audit      *audit.Log // nil if it is off
	summarizer *summary.Summarizer

	calls  atomic.Int64 // numbers them in the audit log and in recordings
	warned sync.Map     // the subjects of the notices that are given once
}

// Load starts the server's plugins, and touches nothing that is stored.
func Load(ctx context.Context, server config.Server, o Options) (*Rules, error) {
	r := newRules(server, o, o.Log.Logger())
	r.ownFiles = newOwnFiles(ctx, server, o)
	for _, plugin := range server.Plugins {
		loaded, err := loadPlugin(ctx, plugin, server.Limits, o.Log)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.filters = append(r.filters, loaded)
	}
	for _, plugin := range o.Plugins {
		clone, err := filter.New(plugin, server.Limits).Clone(ctx)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.filters = append(r.filters, clone)
	}
	return r, nil
}

func newRules(server config.Server, o Options, log *slog.Logger) *Rules {
	r := &Rules{server: server, options: o, log: oplog.ForServer(log, server.Name), serverInput: ServerInput(server)}
	r.storeMask = redact.Redactor{Scanner: o.Scanner, Key: o.Key, Timeout: server.Limits.Duration(limits.RedactTimeout)}
	r.policies.Store(o.Policies)
	return r
}

// OpenState opens the approvals, the pins and the audit log, which is a file, "off",
// or "" for the user's state folder.
func (r *Rules) OpenState(auditLog string) (err error) {
	r.identity = state.Server{ID: r.server.ID, Name: r.server.Name, Command: r.maskedCommand()}
	r.approvals, r.auditPath = approval.Open(r.log), auditLog
	if gateway := r.options.Gateway; gateway != nil {
		r.approvals = gateway.Approvals
	}
	if auditLog != "" && auditLog != "off" {
		if r.auditPath, err = filepath.Abs(auditLog); err != nil {
			return fmt.Errorf("cannot use the audit log: %w", err)
		}
	}
	if r.server.Pins != "off" && !r.options.Own {
		if err := r.openPins(); err != nil {
			return err
		}
	}
	if auditLog != "off" {
		r.summarizer = summary.New(r.storeMask.Text)
		r.audit, err = audit.Open(audit.Options{Path: auditLog, Required: r.server.ManagedName != "", Server: r.identity, Release: r.options.Version, Key: r.options.Key, Log: r.log})
	}
	return err
}

// Server returns the server's entry in the plan.
func (r *Rules) Server() *config.Server { return &r.server }

// Identity returns the server as stored state names it, without its secrets.
func (r *Rules) Identity() state.Server { return r.identity }

// Policies returns those that apply to messages now.
func (r *Rules) Policies() *opa.Set {
	if r.options.LaunchPoliciesOnly {
		return opa.Join()
	}
	return r.policies.Load()
}

// SetPolicies has set judge every message whose examination has not begun.
func (r *Rules) SetPolicies(set *opa.Set) { r.policies.Store(set) }

// Close ends the plugins and the audit log, once all guards are closed.
func (r *Rules) Close() error {
	errs := []error{r.audit.Close()}
	for _, f := range r.filters {
		errs = append(errs, closeFilter(f))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%s: %w", r.server.Name, err)
	}
	return nil
}

func closeFilter(f *filter.Filter) error {
	if err := f.Close(); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// firstNotice reports whether nothing has been logged about a subject yet.
func (r *Rules) firstNotice(subject string) bool {
	_, before := r.warned.LoadOrStore(subject, true)
	return !before
}

// warnOnce logs a failure that would otherwise repeat with every message.
func (r *Rules) warnOnce(what string, err error) {
	if r.firstNotice(what) {
		r.log.Warn(what, "error", err)
	}
}

// A Session is what one client's guards have in common, and where one of them reports.
type Session struct {
	ID       string // names it in the audit log
	Caller   wire.Caller
	Latest   func() *wire.Caller // the caller with their latest token; nil if that cannot change
	OnStdin  bool                // the client writes to this process's standard input
	History  *history.History
	Recorder *recording.Writer // nil if there is no recording
	Kept     *Kept             // nil unless the caller is a gateway's
	// PluginState is what plugins have stored. If it is nil, the guard has one of its own.
	PluginState *filter.State
	// MarkersExplained is set once the model has been told what markers are. If it is nil,
	// no model reads this session's results.
	MarkersExplained *atomic.Bool
	Status           *status.Reporter // is told how many tools are listed and hidden
}

// Open returns a guard for one client, with plugin instances of its own.
func (r *Rules) Open(ctx context.Context, s Session) (*Guard, error) {
	g := r.newGuard(s)
	g.sandbox = newSandboxState(&r.server)
	if s.Recorder != nil {
		g.record = g.writeRecording
	}
	if !r.filtersLent.Swap(true) {
		g.filters = r.filters
		return g, nil
	}
	for _, f := range r.filters {
		clone, err := f.Clone(ctx)
		if err != nil {
			g.Close()
			return nil, err
		}
		g.filters = append(g.filters, clone)
	}
	return g, nil
}

func (r *Rules) newGuard(s Session) *Guard {
	const remembered = 4096
	g := &Guard{rules: r, session: s, redactor: r.storeMask, id: rand.Text(), suspended: map[string]*Question{}, grants: map[grant]string{}}
	if s.PluginState == nil {
		g.session.PluginState = new(filter.State)
	}
	g.redactor.Handles = new(redact.Handles)
	if s.Kept != nil {
		g.redactor.Handles = &s.Kept.handles
	}
	g.recordedTools.Capacity = remembered
	g.toolLabels.Capacity = remembered
	g.tasks.Capacity = remembered
	g.retries.Capacity = remembered
	g.noteClient(wire.Value{})
	return g
}

// Close ends the session's grants and plugin instances.
func (g *Guard) Close() {
	g.endGrants()
	for i, f := range g.filters {
		if f == g.rules.filters[i] { // others are still to be cloned from it
			f.Reset()
		} else if err := closeFilter(f); err != nil {
			g.rules.log.Error(err.Error())
		}
	}
}
