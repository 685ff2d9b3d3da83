package engine

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/mux"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/relay"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/transport/local"
	"github.com/mcphost/mcphost/internal/wire"
)

// A session is all that lives as long as one client's connection.
type session struct {
	onStdin  bool                // the client writes to this process's standard input
	latest   func() *wire.Caller // nil unless the caller's token can change
	engine   *Engine
	history  *history.History
	state    *callerState      // nil without a gateway
	recorder *recording.Writer // nil if it is off
	members  []*member         // in the order of the engine's rules
	mux      *mux.Mux          // nil unless the servers are merged
}

// A member is one server in one session.
type member struct {
	rules  *guard.Rules
	caller wire.Caller
	state  *callerState // nil without a gateway
	guard  *guard.Guard
	status *status.Reporter
	memory *local.Memory     // nil if the server never sleeps
	tracer *telemetry.Tracer // nil if telemetry is off
	dial   relay.Dial
	relay  *relay.Relay
	port   *mux.Port // nil unless the servers are merged
}

func (m *member) name() string { return m.rules.Server().Name }

// Serve runs one session, until the client closes its connection or ctx ends. It returns
// once the process trees of the session's servers are gone. It may be called concurrently.
//
// The error is nil if the client ended the session, ctx's cause if ctx did, and an
// [*ExitError] if the server did. Any other error came before anything was started.
func (e *Engine) Serve(ctx context.Context, client wire.Conn, who wire.Caller) error {
	if err := e.admit(); err != nil {
		return err
	}
	defer e.running.Done()
	ctx, release := e.join(ctx)
	defer release()

	s, err := e.openSession(ctx, client, who)
	if err != nil {
		return err
	}
	endSession := e.telemetry.Session(e.clientTransport())
	err = s.run(ctx)
	endSession(err != nil && ctx.Err() == nil)
	release() // a reader may still be in a plugin or a policy
	s.close()
	return err
}

// join returns a context that also ends with the engine.
func (e *Engine) join(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(e.life, func() { cancel(context.Cause(e.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// admit counts one more session as running, unless the engine has ended.
func (e *Engine) admit() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := context.Cause(e.life); err != nil {
		return err
	}
	e.running.Add(1)
	return nil
}

// openSession makes a guard and a relay for each server, and starts none of them.
func (e *Engine) openSession(ctx context.Context, client wire.Conn, who wire.Caller) (*session, error) {
	s := &session{engine: e, history: new(history.History)}
	if c, ok := client.(stream); ok {
		s.onStdin = c.in == io.Reader(os.Stdin)
	}
	if c, ok := client.(wire.Identified); ok {
		s.latest = c.Caller
	}
	if err := s.openGuards(ctx, who); err != nil {
		s.close()
		return nil, err
	}
	s.connect(client)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sessions[s] = struct{}{}
	return s, nil
}

func (s *session) openGuards(ctx context.Context, who wire.Caller) error {
	e := s.engine
	plugins := new(filter.State)
	if e.gateway != nil {
		s.state = e.gateway.arrive(e.historyKey(who))
		s.history, plugins = s.state.history, &s.state.plugins
	} else if e.plan.Session != "" {
		s.history = history.Join(e.plan.Session)
	}
	if err := s.startRecording(); err != nil {
		return err
	}
	shared := guard.Session{ID: strings.ToLower(rand.Text()[:10]), Caller: who, History: s.history, Recorder: s.recorder}
	shared.OnStdin, shared.PluginState = s.onStdin, plugins
	if !e.options.NoModel {
		shared.MarkersExplained = new(atomic.Bool)
	}
	for _, rules := range e.rules {
		m := &member{rules: rules, caller: who, state: s.state, status: e.newReporter(rules)}
		shared.Status, shared.Kept, shared.Latest = m.status, s.state.keptFor(m.name()), s.latest
		if s.latest != nil && e.plan.Merged {
			shared.Latest = m.sender
		}
		g, err := rules.Open(ctx, shared)
		if err != nil {
			return err
		}
		m.guard, m.tracer = g, e.newTracer(rules.Server(), shared.ID, who)
		s.members = append(s.members, m)
	}
	return nil
}

// sender returns who is behind the message that the relay has read last. The mux reads
// ahead, so that need not be the client's latest token.
func (m *member) sender() *wire.Caller {
	if m.port == nil {
		return nil
	}
	return m.port.Sender()
}

func (s *session) startRecording() (err error) {
	plan := s.engine.plan
	if plan.Record == "" {
		return nil
	}
	s.recorder, err = recording.Create(plan.Record)
	if err != nil {
		return err
	}
	for _, rules := range s.engine.rules {
		server := rules.Server()
		start := recording.Entry{
			Event: recording.Start, Server: server.Name, Command: rules.Identity().Command,
			Session: plan.Session, First: s.history.Founded(), DryRun: server.DryRun, Plugins: rules.FactsNames(),
		}
		if s.state != nil {
			start.Session, start.History, start.Memory = "", s.state.key, plan.Serve.Memory
		}
		if server.Remote != nil {
			start.Command, start.URL = nil, secrets.MaskURL(server.Remote.URL)
		}
		if err := s.recorder.Write(start); err != nil {
			return err
		}
	}
	return nil
}

// newReporter lets other processes see how a server is doing.
func (e *Engine) newReporter(rules *guard.Rules) *status.Reporter {
	server := rules.Server()
	if e.isOwn(server) {
		return status.NewReporter(state.Server{}, "", nil)
	}
	log := oplog.WarnOnce(oplog.ForServer(e.notices, server.Name))
	reporter := status.NewReporter(rules.Identity(), server.Origin, func(err error) { log.Warn("its status cannot be stored", "error", err) })
	if e.pool != nil {
		reporter.SkipIdle()
	}
	reporter.LogsTo(rules.AuditPath())
	return reporter
}

// connect gives each member its relay, whose client is the real one or a port of the mux.
func (s *session) connect(client wire.Conn) {
	e := s.engine
	gone := func() bool { return false }
	if c, ok := client.(stream); ok {
		gone = c.hungUp
	}
	if !e.plan.Merged {
		e.newRelay(s.members[0], client, nil, gone)
		return
	}
	servers, own := s.members[:len(s.members)-1], s.members[len(s.members)-1]
	s.mux = mux.New(client, mux.Options{
		Version: e.options.Version, Log: e.notices, ClientGone: gone, Patience: e.options.Patience,
		NameLength: e.plan.NameLength,
		Refuse: func(request *wire.Message, why *wire.Refusal, outcome wire.Outcome) []byte {
			return own.relay.Refuse(request, why, outcome)
		},
	})
	for _, m := range s.members {
		bounds := m.rules.Server().Limits
		m.port = s.mux.Add(mux.Server{
			Name: m.name(), Bounds: bounds.Bounds(), Own: m == own, StartTime: bounds.Duration(limits.StartTimeout),
			Rejected: func(why string) { go m.relay.HandshakeFailed(why) },
		})
		e.newRelay(m, m.port, m.port, gone)
	}
	own.dial = func(context.Context) (wire.Server, error) { return newOwnServer(servers), nil }
}

// newRelay sets the relay of a member. The mux is nil unless the servers are merged.
func (e *Engine) newRelay(m *member, client wire.Conn, mux relay.Mux, clientGone func() bool) {
	server := m.rules.Server()
	d := e.newDialer(m, clientGone)
	options := relay.Options{
		Name: server.Name, Limits: server.Limits, SearchPath: searchPath(server.Env),
		HealthInterval: server.HealthInterval, MaxRestarts: server.MaxRestarts, NoRestart: server.NoRestart,
		Mux: mux, ClientGone: clientGone, Log: e.log, Status: m.status, Sizes: &e.reclaimer, Tracer: m.tracer,
	}
	if server.Remote != nil {
		options.Remote = d
	}
	lazy := server.Lazy && server.Problem == nil
	if e.pool != nil && !e.isOwn(server) {
		options.Pool, options.Caller, options.Eager = e.pool, m.caller.Key(), !lazy
	}
	if lazy || options.Pool != nil {
		m.memory = d.openMemory()
		options.Memory = m.memory
	}
	if e.debug != nil {
		options.Trace = e.debug.tracer(server.Name, m.guard.Mask)
	}
	m.dial = d.dial
	m.relay = relay.New(m.guard, client, func(ctx context.Context) (wire.Server, error) { return m.dial(ctx) }, options)
}

// run starts and stops all servers in parallel. No merged server can end the session.
func (s *session) run(ctx context.Context) error {
	if s.mux == nil {
		return s.members[0].relay.Run(ctx)
	}
	var running sync.WaitGroup
	for _, m := range s.members {
		running.Go(func() {
			defer m.port.Close()
			_ = m.relay.Run(ctx) // the relay has reported its failures
		})
	}
	err := s.mux.Run(ctx)
	running.Wait()
	return err
}

func (s *session) close() {
	e := s.engine
	e.mu.Lock()
	delete(e.sessions, s)
	e.mu.Unlock()

	var closing sync.WaitGroup
	for _, m := range s.members {
		closing.Go(func() {
			m.guard.Close()
			m.status.Close()
			if m.memory != nil {
				m.memory.Close()
			}
		})
	}
	closing.Wait()
	s.history.Close()
	if s.state != nil {
		e.gateway.leave(s.state)
	}
	if err := s.recorder.Close(); err != nil {
		e.notices.Warn("the recording may be incomplete", "error", err)
	}
}

// A stream is a client that speaks in lines of text.
type stream struct {
	wire.Stream
	in io.Reader
}

// NewStream returns the connection of a client that writes to in and reads from out.
func (e *Engine) NewStream(in io.Reader, out io.Writer) wire.Conn {
	if file, plain := out.(*os.File); plain {
		out = output{file, stream{in: in}.hungUp, e.notices}
	} else { // a stream would go around the Write of a type that embeds a file
		out = struct{ io.Writer }{out}
	}
	return stream{wire.NewStream(in, out, e.widestBounds()), in}
}

// widestBounds let through whatever some server may be sent.
func (e *Engine) widestBounds() wire.Stats {
	wider := func(a, b int) int {
		if a == 0 || b == 0 { // no bound
			return 0
		}
		return max(a, b)
	}
	widest := e.rules[0].Server().Limits.Bounds()
	for _, rules := range e.rules {
		bounds := rules.Server().Limits.Bounds()
		widest = wire.Stats{Bytes: wider(widest.Bytes, bounds.Bytes), Depth: wider(widest.Depth, bounds.Depth), Nodes: wider(widest.Nodes, bounds.Nodes)}
	}
	return widest
}
