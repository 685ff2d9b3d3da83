package engine

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/relay"
	"github.com/mcphost/mcphost/internal/wire"
)

// sharedHome is the state folder of tests that have not chosen their own.
var sharedHome string

func TestMain(m *testing.M) {
	var err error
	sharedHome, err = os.MkdirTemp("", "mcphost-home")
	if err != nil {
		panic(err)
	}
	os.Setenv("MCPHOST_HOME", sharedHome)
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(sharedHome)
		os.Exit(status)
	}))
}

// The relay's and the guard's fixed times and sizes, as the documentation gives them.
const (
	parkTime       = guard.HoldTime
	pollInterval   = guard.PollInterval
	ownTimeout     = 30 * time.Second
	steadyTime     = time.Minute
	buriedPatience = time.Second
	maxBacklog     = 8 << 20
)

const schemaNotice = "mcphost: the call ran, but its result is marked as an error because masking a secret in it " +
	"would break the tool's outputSchema. The masked result follows; do not repeat the call."

type (
	Flags   = config.Flags
	plan    = config.Plan
	refusal = wire.Refusal
)

// A rig is a session on a fake clock, with the test playing its client and its first
// server. Pins and the audit log are on, as they are by default.
type rig struct {
	t       *testing.T
	engine  *Engine
	session *session
	member  *member
	client  *peer
	server  *fakeServer // the latest that the test has picked up
	started chan *fakeServer
	log     *lockedBuffer
	abort   context.CancelFunc
	done    chan struct{}
	err     error
}

// relayTest runs test against a relay under config and the given Rego modules.
func relayTest(t *testing.T, config Flags, test func(*rig), modules ...string) {
	t.Helper()
	planTest(t, config, func(*plan) {}, test, modules...)
}

// planTest is relayTest for what only a config file can ask for.
func planTest(t *testing.T, flags Flags, adjust func(*plan), test func(*rig), modules ...string) {
	t.Helper()
	flags.Command, flags.Name = []string{"fake"}, "s"
	plan := loadPlan(t, flags, modules...)
	adjust(plan)
	runRig(t, plan, Options{}, test)
}

func loadPlan(t *testing.T, flags Flags, modules ...string) *plan {
	t.Helper()
	if os.Getenv("MCPHOST_HOME") == sharedHome { // or one test would meet another's pins
		t.Setenv("MCPHOST_HOME", t.TempDir())
	}
	for _, module := range modules {
		flags.Policies = append(flags.Policies, writeTemp(t, "policy.rego", module))
	}
	plan, err := config.Load(flags)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func writeTemp(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// openEngine is Open without the watch on policy files, which a fake clock cannot wait for.
func openEngine(t *testing.T, plan *plan, o Options) *Engine {
	t.Helper()
	e := newEngine(plan, o)
	if err := e.load(t.Context()); err != nil {
		t.Fatal(err)
	}
	return e
}

func runRig(t *testing.T, plan *plan, o Options, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := new(lockedBuffer)
		o.Log = log
		e := openEngine(t, plan, o)
		defer e.Close()
		g := startSession(t, e, log)
		defer g.stop()
		test(g)
	})
}

// startSession connects one more client. Only the launch of its first server is faked.
func startSession(t *testing.T, e *Engine, log *lockedBuffer) *rig {
	t.Helper()
	g := &rig{t: t, engine: e, log: log, started: make(chan *fakeServer, 100), done: make(chan struct{})}
	ctx, abort := context.WithCancel(t.Context())
	g.abort = abort
	g.client = newPeer(t, "client", e.widestBounds())
	g.session = g.openSession(ctx)
	g.member = g.session.members[0]
	g.member.dial = g.dial
	go func() {
		defer close(g.done)
		defer g.session.close()
		g.err = g.session.run(ctx)
	}()
	synctest.Wait()
	if len(g.started) > 0 {
		g.server = <-g.started
	}
	return g
}

// openSession has the test play the mux too, if the plan is merged but has one server.
func (g *rig) openSession(ctx context.Context) *session {
	e := g.engine
	s, err := &session{engine: e, history: new(history.History)}, error(nil)
	if e.plan.Merged && len(e.plan.Servers) == 1 {
		err = s.openGuards(ctx, wire.Caller{})
		e.newRelay(s.members[0], g.client.conn, silentMux{}, func() bool { return false })
	} else {
		s, err = e.openSession(ctx, g.client.conn, wire.Caller{})
	}
	if err != nil {
		g.t.Fatal(err)
	}
	return s
}

type silentMux struct{ relay.Mux }

func (silentMux) Started() {}

func (g *rig) dial(ctx context.Context) (wire.Server, error) {
	if g.session.mux != nil {
		if verdict, _ := g.member.guard.Launch(ctx, "", nil); verdict.Action != guard.Pass {
			return nil, &relay.LaunchRefusal{Server: "s", Refusal: verdict.Refusal}
		}
	}
	p := newPeer(g.t, "server", g.member.rules.Server().Limits.Bounds())
	started := &fakeServer{peer: p, Conn: p.conn}
	g.started <- started
	return started, nil
}

func (g *rig) stop() {
	g.abort()
	<-g.done
	g.client.hangUp()
	if g.t.Failed() {
		g.t.Logf("log:\n%s", g.log.String())
	}
}

// adopt does what a reload does once the policies have compiled.
func (g *rig) adopt(set *opa.Set) { g.engine.setPolicies(g.member.rules, set) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func withLimits(pairs ...string) Flags {
	config := Flags{Limits: map[string]string{}}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		config.Limits[name] = value
	}
	return config
}

// toServer checks that a line of the client arrives unchanged.
func (g *rig) toServer(line string) {
	g.t.Helper()
	g.client.send(line)
	g.server.expect(line)
}

// toClient checks that a line of the server arrives unchanged.
func (g *rig) toClient(line string) {
	g.t.Helper()
	g.server.send(line)
	g.client.expect(line)
}

// list has the client list the given tool definitions.
func (g *rig) list(tools ...string) {
	g.t.Helper()
	g.toServer(ask(`"list"`, "tools/list", `{}`))
	g.server.send(reply(`"list"`, toolPage("", tools...)))
	g.client.next()
}

// restarted waits for the next server, and checks how long that took.
func (g *rig) restarted(after time.Duration) {
	g.t.Helper()
	start := time.Now()
	select {
	case g.server = <-g.started:
	case <-g.done:
		g.t.Fatalf("the session ended with %v", g.err)
	}
	if waited := time.Since(start); waited != after {
		g.t.Fatalf("restarted after %s, want %s", waited, after)
	}
}

func (g *rig) expectLog(text string) {
	g.t.Helper()
	synctest.Wait()
	if !strings.Contains(g.log.String(), text) {
		g.t.Fatalf("the log lacks %q", text)
	}
}

// A peer is the far end of one of the relay's connections.
type peer struct {
	t       *testing.T
	name    string
	conn    wire.Conn // the relay's end
	out     *io.PipeWriter
	in      *io.PipeReader
	lines   chan string
	reading chan struct{} // holds a value while the peer reads
}

func newPeer(t *testing.T, name string, bounds wire.Stats) *peer {
	relayIn, out := io.Pipe()
	in, relayOut := io.Pipe()
	p := &peer{t, name, wire.NewStream(relayIn, relayOut, bounds), out, in, make(chan string, 20_000), make(chan struct{}, 1)}
	p.reading <- struct{}{}
	go func() {
		for r := bufio.NewReader(in); ; {
			line, err := r.ReadString('\n')
			if err != nil {
				return
			}
			p.reading <- <-p.reading
			p.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return p
}

// stall stops the peer from reading, until the returned function is called.
func (p *peer) stall() func() {
	<-p.reading
	return sync.OnceFunc(func() { p.reading <- struct{}{} })
}

func (p *peer) hangUp() {
	p.out.Close()
	p.in.Close()
}

func (p *peer) send(line string) {
	p.t.Helper()
	if _, err := io.WriteString(p.out, line+"\n"); err != nil {
		p.t.Fatalf("the %s could not write: %v", p.name, err)
	}
}

// next returns the line that has arrived, without letting time pass.
func (p *peer) next() string {
	p.t.Helper()
	synctest.Wait()
	if len(p.lines) == 0 {
		p.t.Fatalf("the %s got nothing", p.name)
	}
	return <-p.lines
}

func (p *peer) expect(want string) {
	p.t.Helper()
	if got := p.next(); got != want {
		p.t.Fatalf("the %s got\n%.2000s\nwant\n%.2000s", p.name, got, want)
	}
}

func (p *peer) expectNothing() {
	p.t.Helper()
	synctest.Wait()
	if len(p.lines) > 0 {
		p.t.Fatalf("the %s got %.2000s", p.name, <-p.lines)
	}
}

// expectRequest returns the id and params of the next line, which has this method.
func (p *peer) expectRequest(method string) (id, params string) {
	p.t.Helper()
	line := p.next()
	var m struct {
		ID, Params json.RawMessage
		Method     string
	}
	if err := json.Unmarshal([]byte(line), &m); err != nil || m.Method != method {
		p.t.Fatalf("the %s got %s, want %s", p.name, line, method)
	}
	return string(m.ID), string(m.Params)
}

// expectRefusal checks that the next line refuses the request with this id.
// want is the form, code, limit if any, and outcome, such as "result denied not_run".
func (p *peer) expectRefusal(id, want string) refusal {
	p.t.Helper()
	line := p.next()
	var m struct {
		ID     json.RawMessage
		Result *struct {
			IsError bool
			Meta    map[string]refusal `json:"_meta"`
		}
		Error struct {
			Code int
			Data refusal
		}
	}
	if err := json.Unmarshal([]byte(line), &m); err != nil {
		p.t.Fatalf("the %s got %.2000s: %v", p.name, line, err)
	}
	form, f := fmt.Sprint(m.Error.Code), m.Error.Data
	if m.Result != nil && m.Result.IsError {
		form, f = "result", m.Result.Meta["mcphost/refusal"]
	}
	got := strings.Join(strings.Fields(fmt.Sprintln(form, f.Code, f.Limit, f.Outcome)), " ")
	if string(m.ID) != id || got != want {
		p.t.Fatalf("the %s got %.2000s\nwant %s for id %s", p.name, line, want, id)
	}
	return f
}

type fakeServer struct {
	*peer
	wire.Conn
	status int
	closed sync.Once
	gone   bool
}

func (s *fakeServer) Close() (int, error) {
	s.closed.Do(func() { s.gone = true; s.hangUp() })
	return s.status, nil
}

func (s *fakeServer) die() {
	s.out.Close()
	synctest.Wait()
}

// serveList answers the relay's own request for a page of tools.
func (s *fakeServer) serveList(nextCursor string, tools ...string) (params string) {
	s.t.Helper()
	id, params := s.expectRequest("tools/list")
	s.send(reply(id, toolPage(nextCursor, tools...)))
	return params
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func ask(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

func notify(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func reply(id, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

func callTool(id, name, arguments string) string {
	return ask(id, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments))
}

func cancelOf(id string) string { return notify("notifications/cancelled", `{"requestId":`+id+`}`) }

func textResult(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text)
}

func tool(name string) string {
	return fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name)
}

func toolPage(nextCursor string, tools ...string) string {
	if nextCursor != "" {
		nextCursor = fmt.Sprintf(`,"nextCursor":%q`, nextCursor)
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]` + nextCursor + `}`
}

const modernMeta = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"new","version":"2"}}`
