// Package engine loads what all clients share, and opens a session for each. A session
// puts one relay and one guard between its client and each server of the plan.
package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/fleet"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/relay"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/transport/credentials"
	"github.com/mcphost/mcphost/internal/transport/local"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

// warmDelay keeps the scanner's index from competing with a quick server's start.
const warmDelay = 100 * time.Millisecond

// Options are what an engine needs besides its plan. All are optional.
type Options struct {
	Log     io.Writer // for notices and the servers' stderr
	Version string
	// AuthCommand returns what the user must run to sign in to a server.
	AuthCommand func(config.Server) string
	// Explain is told of the rules behind each decision, one call at a time.
	Explain func(guard.Explanation)
	// Patience is how much longer a merged list waits for servers that are starting.
	Patience time.Duration
	// LaunchPoliciesOnly is for a client of mcphost's own that is to see every tool.
	LaunchPoliciesOnly bool
	// NoModel is for a client of mcphost's own, whose results only a person reads.
	NoModel bool
	// As is the caller whom Run serves.
	As wire.Caller
	// OwnsProcess allows forced collections, which in another program's heap could take long.
	OwnsProcess bool

	// Policies and Plugins apply to every server, after those of the plan. The engine
	// runs its own instances of the plugins, and leaves these open.
	Policies *opa.Set
	Plugins  []*plugins.Plugin
}

// An ExitError ends a session for a reason that has its own exit status.
type ExitError = relay.ExitError

var (
	// ErrClosed is the error of a session that Close has ended, or that came after it.
	ErrClosed = errors.New("the host is closed")

	errStuck = &ExitError{Status: 1, Cause: errors.New("a policy evaluation cannot be stopped; simplify the rule that passed policy_timeout")}
)

// An Engine holds all that lives as long as the process.
type Engine struct {
	options Options
	plan    *config.Plan
	log     *oplog.Log
	notices *slog.Logger
	debug   *debugLog // nil if it is off
	// environment is what servers inherit. It is read once, so that the scanner knows all of it.
	environment []string
	scanner     *secrets.Scanner
	key         func() []byte
	library     *library
	rules       []*guard.Rules // of each server that is to run; a merged endpoint's own comes last
	reclaimer   reclaimer
	answers     local.Library       // of lazy servers
	pool        *relay.Pool         // nil unless many callers share the endpoint
	gateway     *gateway            // nil unless this is mcphost serve
	telemetry   *telemetry.Exporter // nil if it is off
	shadows     []*shadow
	reporter    *fleet.Reporter // nil if nothing is reported

	life      context.Context // ends all sessions
	end       context.CancelCauseFunc
	running   sync.WaitGroup // the sessions, and work in the background
	closeOnce func() error

	mu          sync.Mutex
	sessions    map[*session]struct{}
	credentials map[string]*credentials.Source // by server
}

func newEngine(plan *config.Plan, o Options) *Engine {
	e := &Engine{options: o, plan: plan, log: oplog.New(cmp.Or(o.Log, io.Discard))}
	e.sessions = map[*session]struct{}{}
	e.credentials = map[string]*credentials.Source{}
	e.environment = os.Environ()
	e.notices = e.log.Logger()
	e.key = sync.OnceValue(func() []byte {
		key := state.Key(e.log.Unmasked())
		e.learnKey(key) // it may be new
		return key
	})
	if plan.Serve != nil {
		e.pool = relay.NewPool(plan.Own.Limits)
	}
	e.reclaimer.collects = o.OwnsProcess
	e.life, e.end = context.WithCancelCause(context.Background())
	e.closeOnce = sync.OnceValue(e.close)
	return e
}

func (e *Engine) learnKey(key []byte) {
	e.scanner.Learn(keyVariable, base64.StdEncoding.EncodeToString(key))
}

// Open loads all that a plan names, and starts no server. ctx bounds only the loading.
func Open(ctx context.Context, plan *config.Plan, o Options) (*Engine, error) {
	e := newEngine(plan, o)
	err := e.load(ctx)
	err = cmp.Or(context.Cause(ctx), context.Cause(e.life), err)
	if err != nil {
		e.Close()
		return nil, err
	}
	e.running.Go(e.warmScanner)
	e.running.Go(e.watchPolicies)
	if e.gateway != nil {
		e.running.Go(e.sweepCallers)
	}
	e.joinFleet()
	e.followShadows()
	return e, nil
}

// Run opens an engine for one client, which writes to in and reads from out, and
// closes it when that session is over. Its errors are those of [Open] and [Engine.Serve].
func Run(ctx context.Context, plan *config.Plan, o Options, in io.Reader, out io.Writer) error {
	if plan.Managed != nil && !reflect.ValueOf(o.As).IsZero() {
		return fmt.Errorf("--as would show the policies of %s a caller whom nobody has verified; try callers in a policy's tests instead", plan.Managed.File)
	}
	e, err := Open(ctx, plan, o)
	if err != nil {
		return err
	}
	defer e.Close()
	return e.Serve(ctx, e.NewStream(in, out), o.As)
}

// Check reports what [Open] would find wrong with a plan's rules. It stores nothing.
func Check(ctx context.Context, plan *config.Plan, o Options) error {
	e := newEngine(plan, o)
	defer e.Close()
	if err := e.loadScanner(); err != nil {
		return err
	}
	return e.loadRules(ctx)
}

// Close ends the sessions that are still running, waits until their servers are gone,
// and releases all that Open has loaded. It also logs its error. Later calls return the same.
func (e *Engine) Close() error { return e.closeOnce() }

func (e *Engine) close() error {
	e.mu.Lock()
	e.end(ErrClosed)
	e.mu.Unlock()
	e.running.Wait()
	e.closeShadows()

	var closing sync.WaitGroup
	closing.Go(e.telemetry.Close)
	errs := make([]error, len(e.rules))
	for i, rules := range e.rules {
		closing.Go(func() { errs[i] = rules.Close() })
	}
	closing.Wait()
	err := errors.Join(errs...)
	if err != nil {
		e.log.Report(err)
	}
	if e.reporter != nil {
		e.reporter.Close()
	}
	e.gateway.close()
	e.reclaimer.close()
	e.log.Flush()
	e.debug.close()
	return err
}

func (e *Engine) load(ctx context.Context) error {
	if err := e.loadScanner(); err != nil {
		return err
	}
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(e.scanner.Load) // beside the policies
	e.openDebugLog()
	for _, notice := range e.plan.Notices {
		e.notices.Warn(notice)
	}
	if err := e.plan.Runnable(); err != nil {
		return err
	}
	e.startTelemetry()
	if err := e.openReporter(); err != nil {
		return err
	}
	if err := e.openGateway(ctx); err != nil {
		return err
	}
	if err := e.loadRules(ctx); err != nil {
		return err
	}
	e.warnOfSandboxes()
	for _, rules := range e.rules {
		if err := rules.OpenState(e.plan.Audit); err != nil {
			return err
		}
	}
	e.startShadows()
	return nil
}

// servers are those of the plan that are to run.
func (e *Engine) servers() []config.Server {
	var servers []config.Server
	for _, server := range e.plan.Servers {
		if server.Enabled {
			servers = append(servers, server)
		}
	}
	if e.plan.Merged {
		servers = append(servers, e.plan.Own)
	}
	return servers
}

func (e *Engine) isOwn(server *config.Server) bool {
	return e.plan.Merged && server.Name == e.plan.Own.Name
}

func (e *Engine) loadRules(ctx context.Context) error {
	if err := e.loadPolicies(ctx, e.servers()); err != nil {
		return err
	}
	observers, private, loaded := e.observers(), append(privateFiles(), e.endpointFiles()...), e.loadedFiles()
	for _, server := range e.servers() {
		if server.Env == nil {
			server.Env = e.environment
		}
		options := e.guardOptions(server)
		if e.gateway != nil {
			server.Isolate()
			options.Gateway = &e.gateway.shared
		}
		options.Observers, options.PrivateFiles, options.LoadedFiles = observers, private, loaded
		options.SandboxFolder = sandboxFolder(&server)
		options.Telemetry = e.telemetryFor(&server)
		rules, err := guard.Load(ctx, server, options)
		if err != nil {
			return err
		}
		e.rules = append(e.rules, rules)
	}
	return e.checkFitAtStart(ctx)
}

func (e *Engine) guardOptions(server config.Server) guard.Options {
	return guard.Options{
		Policies: e.library.setFor(server), Plugins: e.options.Plugins, Scanner: e.scanner, Key: e.key, Log: e.log,
		Version: e.options.Version, AuditArguments: e.plan.AuditArguments, ManagedNames: e.plan.ManagedNames(),
		Own: e.isOwn(&server), LaunchPoliciesOnly: e.options.LaunchPoliciesOnly, Explain: e.options.Explain != nil,
	}
}

// observers returns all that is told of each step of each guard.
func (e *Engine) observers() []guard.Observer {
	var observers []guard.Observer
	if e.options.Explain != nil {
		observers = append(observers, explainTo(e.options.Explain))
	}
	return observers
}

func explainTo(explain func(guard.Explanation)) guard.Observer {
	var mu sync.Mutex
	return func(_ context.Context, event guard.Event) {
		mu.Lock()
		defer mu.Unlock()
		for _, explanation := range event.Explanations {
			explain(explanation)
		}
	}
}

func (e *Engine) loadPolicies(ctx context.Context, servers []config.Server) (err error) {
	stuck := func() { e.end(errStuck) }
	e.library, err = newLibrary(ctx, servers, opa.Options{Print: e.log.Source(""), Stuck: stuck}, e.fleetClient())
	if err == nil && e.options.Policies != nil {
		err = e.library.addCompiled(e.options.Policies)
	}
	if err != nil || e.options.LaunchPoliciesOnly { // the server may be one of several that share settings
		return err
	}
	return e.library.checkSettingsRead()
}

// ParsePlugins reads the values of --plugin.
func ParsePlugins(texts []string) ([]config.Plugin, error) {
	var parsed []config.Plugin
	for _, text := range texts {
		spec, err := filter.ParseSpec(text)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, config.Plugin{Path: spec.Path, Settings: spec.Settings})
	}
	return parsed, nil
}

// loadScanner prepares masking. Even where that is off, policies may ask for it.
// One server's secrets are masked in what any other sends.
func (e *Engine) loadScanner() (err error) {
	given := slices.Concat(e.environment, storedSecrets())
	for _, server := range e.plan.Servers {
		given = append(given, server.Given...)
	}
	slices.Sort(given)
	e.scanner, err = secrets.New(secrets.Options{RuleFiles: e.plan.RedactRules, Skip: e.plan.RedactSkip, Given: slices.Compact(given)})
	if err == nil && e.redacts() {
		redactor := e.logRedactor()
		e.log.NewMask = func() oplog.Mask { return redactor.NewLineMask() }
	}
	return err
}

// warmScanner builds the index before a long text has to wait for it.
func (e *Engine) warmScanner() {
	select {
	case <-e.life.Done():
	case <-time.After(warmDelay):
		if e.redacts() {
			e.scanner.Warm()
		}
	}
}

func (e *Engine) redacts() bool {
	servers := e.servers()
	return len(servers) == 0 || slices.ContainsFunc(servers, func(s config.Server) bool { return s.Redact })
}

func (e *Engine) logRedactor() *redact.Redactor {
	return &redact.Redactor{Scanner: e.scanner, Key: e.key, Timeout: 10 * time.Second}
}
