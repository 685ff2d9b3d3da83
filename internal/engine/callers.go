package engine

import (
	"container/list"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/relay"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/postgres"
	"github.com/mcphost/mcphost/internal/transport/credentials"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file keeps, under mcphost serve, what belongs to each caller and outlasts their sessions.

// maxAbsent is how many callers without a session are held in memory. The others lose
// their handles, tasks and plugin state, but nothing that is stored.
const maxAbsent = 10_000

// helperReuse keeps a caller who reconnects from running the headersHelper each time.
const helperReuse = 5 * time.Minute

// A gateway is the engine's part of mcphost serve.
type gateway struct {
	shared    guard.Gateway
	histories history.Keeping
	database  *postgres.Store // nil without "store"
	forget    func(owner string)

	mu      sync.Mutex
	callers map[string]*callerState // by key
	absent  list.List               // of *callerState, in the order in which they left
}

// A callerState is all that is held for one issuer and subject.
type callerState struct {
	key     string
	history *history.History
	plugins filter.State

	// The gateway's lock guards these.
	sessions int
	left     time.Time
	absence  *list.Element // nil while they have a session

	mu          sync.Mutex
	kept        map[string]*guard.Kept       // by server
	credentials map[string]callerCredentials // by server
	homes       map[string]*homeUse          // by server
}

type callerCredentials struct {
	from   string // a digest of the variables and headers behind the source
	source *credentials.Source
}

// openGateway connects to the store, if there is one, and takes the key from there.
func (e *Engine) openGateway(ctx context.Context) (err error) {
	serve := e.plan.Serve
	if serve == nil {
		return nil
	}
	g := &gateway{callers: map[string]*callerState{}, forget: e.scanner.Forget}
	g.shared = guard.Gateway{URL: serve.URL, Memory: serve.Memory}
	e.gateway = g
	if serve.Store != "" {
		g.database, err = postgres.Open(ctx, serve.Store, e.notices)
		if err != nil {
			return err
		}
		key, err := state.SharedKey(g.database)
		if err != nil {
			return fmt.Errorf("cannot get the key of the markers: %w", err)
		}
		e.learnKey(key)
		g.shared.Store, e.key = g.database, func() []byte { return key }
	}
	g.shared.Approvals = approval.OpenShared(g.shared.Store, e.plan.Audit, e.notices)
	g.histories = history.Keeping{Memory: serve.Memory, Store: g.shared.Store, Wanted: e.historyWanted}
	return nil
}

// historyWanted says which of the costly fields of a history the policies of any server read.
func (e *Engine) historyWanted() (wanted history.View) {
	for _, rules := range e.rules {
		policies := rules.Policies()
		for _, point := range []opa.Point{opa.Call, opa.Result, opa.Message, opa.Connect} {
			wanted.Calls = wanted.Calls || policies.Reads(point, "session", "calls")
			wanted.Recent = wanted.Recent || policies.Reads(point, "session", "recent")
		}
	}
	return wanted
}

// arrive returns the state of a caller, who has one more session until leave.
func (g *gateway) arrive(key string) *callerState {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dropAbsent()
	c := g.callers[key]
	if c == nil {
		c = &callerState{key: key, history: g.histories.Open(key), kept: map[string]*guard.Kept{}, credentials: map[string]callerCredentials{}, homes: map[string]*homeUse{}}
		g.callers[key] = c
	}
	if c.absence != nil {
		g.absent.Remove(c.absence)
		c.absence = nil
	}
	c.sessions++
	return c
}

func (g *gateway) leave(c *callerState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.sessions--
	if c.sessions == 0 {
		c.left, c.absence = time.Now(), g.absent.PushBack(c)
		g.dropAbsent()
	}
}

// dropAbsent forgets the callers who have been away for too long, or longest. The caller holds g.mu.
func (g *gateway) dropAbsent() {
	for g.absent.Len() > 0 {
		c := g.absent.Front().Value.(*callerState)
		if g.absent.Len() <= maxAbsent && (g.shared.Memory == 0 || time.Since(c.left) < g.shared.Memory) {
			return
		}
		g.absent.Remove(c.absence)
		delete(g.callers, c.key)
		g.forget(c.key)
	}
}

// sweepCallers removes what has passed the gateway's memory, until the engine ends.
func (e *Engine) sweepCallers() {
	g := e.gateway
	for {
		g.mu.Lock()
		g.dropAbsent()
		g.mu.Unlock()
		g.histories.Sweep()
		select {
		case <-e.life.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}

func (g *gateway) close() {
	if g != nil && g.database != nil {
		g.database.Close()
	}
}

// historyKey names a caller's history. --session keeps gateways apart that have one state folder or store.
func (e *Engine) historyKey(who wire.Caller) string {
	if e.plan.Session == "" {
		return who.Key()
	}
	return state.Digest(e.plan.Session, who.Key())[:32]
}

// keptFor returns what the caller's sessions with a server share. It is nil without a gateway.
func (c *callerState) keptFor(server string) *guard.Kept {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept[server] == nil {
		c.kept[server] = new(guard.Kept)
	}
	return c.kept[server]
}

// fitToCaller has the next run use the caller's own variables, headers and paths, and has their secrets masked.
func (d *dialer) fitToCaller() {
	server := d.member.rules.Server().ForCaller(d.member.caller)
	if server == d.server {
		return
	}
	d.server = server
	d.engine.scanner.LearnFor(d.member.owner(), server.Given...)
	d.member.guard.SetEnvironment(server.Env)
}

// refuseCaller explains a problem that only this caller has. Its details are for the operator.
func (d *dialer) refuseCaller() error {
	refusal := wire.Refuse(wire.Unauthorized, "the gateway cannot use this caller's own settings for %s, such as their envFile; ask its operator, whose log says why", d.server.Name)
	d.member.guard.RefuseLaunch(refusal)
	refusal.Detail = d.server.Problem.Error()
	return &ExitError{Status: 2, Cause: &relay.LaunchRefusal{Server: d.server.Name, Refusal: refusal}}
}

// owner is the name under which the scanner has the caller's secrets.
func (m *member) owner() string {
	if m.state == nil {
		return m.caller.Key()
	}
	return m.state.key
}

// credentialsFor returns the source of a remote server's credentials. A caller has their own
// if those vary, and keeps it until their variables or headers change.
func (d *dialer) credentialsFor(server *config.Server) *credentials.Source {
	e, m := d.engine, d.member
	if !server.VariesByCaller() || m.caller.IsLocal() && server == m.rules.Server() {
		return e.credentialsFor(server)
	}
	options, owner := e.credentialOptions(server), m.owner()
	options.Caller = m.guard.Caller()
	options.Learn = func(name, value string) { e.scanner.LearnFor(owner, name+"="+value) }
	c := m.state
	if c == nil {
		return credentials.New(options)
	}
	options.Reuse = helperReuse
	headers := server.Remote.Headers
	from := slices.Clone(server.Env)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		from = append(from, name, headers[name])
	}
	// A helper may give more or less to a caller whose groups have changed.
	caller := options.Caller
	digest := state.Digest(append(from, strings.Join(caller.Groups, "\x00"), strings.Join(caller.Scopes, " "))...)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.credentials[server.Name].from != digest {
		c.credentials[server.Name] = callerCredentials{digest, credentials.New(options)}
	}
	return c.credentials[server.Name].source
}
