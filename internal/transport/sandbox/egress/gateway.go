// Package egress is the network as a confined server sees it. A Gateway answers the
// server's look-ups, judges its connections by the grants and the policy, relays
// them, and puts secrets into requests. It is the same on every system: making the
// server use it is the job of package sandbox.
package egress

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Limits for one run of a server.
const (
	maxRoutes  = 1024
	maxWaiting = 64 // routes that wait for a person
	maxLookups = 32 // at once
)

// Config describes one run of a server.
type Config struct {
	Grants  []Grant
	Secrets []Secret
	// Learn lets through what no grant covers, and reports it.
	Learn bool
	// Command and Env are the server's, with its real secrets. A nil Env is this process's.
	Command, Env []string
	// Folder is where a folder for Files is made. It defaults to the temporary one.
	Folder string
	// Judge may narrow the grants. It is called concurrently and with no lock held.
	Judge func(Request) Verdict
	// Report is called concurrently, and also for an event that it has seen before.
	Report func(Event)
	Log    *slog.Logger
}

// A Stage says why a Request is judged.
type Stage int

// A look-up is judged as a connection to each granted port, until one is allowed.
const (
	Connect Stage = iota
	Lookup
	Recheck // of a connection that is open
)

// A Request is a connection that the grants allow.
type Request struct {
	Host     string // a name, or an address if the server used no name
	Port     uint16
	Starting bool // the server has not answered yet
	Stage    Stage
	// Ask is set if only the grant "ask" covers it. It is then refused unless the Verdict has Wait or Approved.
	Ask bool
}

// A Verdict answers a Request. The zero Verdict allows it.
type Verdict struct {
	// Deny is the reason for a refusal.
	Deny string
	// Wait asks a person, and returns nil if they approve. It is called only at the stage Connect.
	Wait func(context.Context) error
	// Approved says that a person has approved already.
	Approved bool
}

// An Outcome is what became of a connection that is reported.
type Outcome int

// The outcomes.
const (
	Denied Outcome = iota
	Closed         // by Rejudge, which is routine for one that is idle
	Learnt         // it passed without a grant
)

// An Event is a connection that was refused, or would have been.
type Event struct {
	Outcome Outcome
	Host    string
	Port    uint16 // 0 if the host was only looked up
	// Grant would allow it. It is empty if no grant would.
	Grant string
	// Reason is empty if the host is just not granted.
	Reason string
}

// Target returns the host, with its port if there is one.
func (e Event) Target() string {
	if e.Port == 0 {
		return e.Host
	}
	return joinPort(e.Host, e.Port)
}

// A denial is the error of a refused connection.
type denial struct{ Event }

func (d *denial) Error() string {
	text := "mcphost: sandbox: the server may not connect to " + d.Target()
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	if d.Grant != "" {
		text += "; grant it with --sandbox-net " + d.Grant
	}
	return text
}

func refusal(host string, port uint16, reason string) *denial {
	return &denial{Event{Host: host, Port: port, Reason: reason}}
}

// Errno returns what connect should fail with after an error of Admit.
func Errno(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return syscall.EACCES
}

// A resolver is the part of net.Resolver that is used.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
	LookupTXT(ctx context.Context, name string) ([]string, error)
}

// A Gateway serves one run of a server. Its methods may be called concurrently.
type Gateway struct {
	config   Config
	grants   []Grant // with the secrets' hosts
	registry []Grant // in force until Started
	proxies  proxies
	vault    *vault // nil without secrets
	names    nameTable
	started  atomic.Bool
	rounds   atomic.Uint64 // counts the calls of Rejudge
	waiting  atomic.Int32
	streams  atomic.Int32 // of DNS
	requests atomic.Int32 // to the secrets' hosts
	lookups  chan struct{}
	ctx      context.Context
	cancel   context.CancelFunc

	// The world outside, which tests replace.
	resolver resolver
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
	own      func() []netip.Addr
	hosts    func() map[netip.Addr][]string

	mu     sync.Mutex
	routes map[*Route]struct{}
	unused map[string]*unusedLookup // refused look-ups that no connection has followed yet
}

// New returns a gateway, which must be closed.
func New(config Config) (*Gateway, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	if config.Env == nil {
		config.Env = os.Environ()
	}
	config.Env = withNpmRegistries(config.Command, config.Env)
	g := &Gateway{
		config:   config,
		grants:   slices.Clone(config.Grants),
		registry: registryGrants(config.Command, config.Env),
		lookups:  make(chan struct{}, maxLookups),
		resolver: net.DefaultResolver,
		dial:     new(net.Dialer).DialContext,
		own:      refreshed(ownAddresses),
		hosts:    sync.OnceValue(readHostsFile),
		routes:   map[*Route]struct{}{},
		unused:   map[string]*unusedLookup{},
	}
	var err error
	if g.proxies, err = proxiesOf(config.Env); err != nil {
		return nil, err
	}
	for _, secret := range config.Secrets {
		g.grants = append(g.grants, secret.hosts...)
	}
	if len(config.Secrets) > 0 {
		if g.vault, err = newVault(config); err != nil {
			return nil, err
		}
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g, nil
}

// Environ returns the environment to start the server with.
func (g *Gateway) Environ() []string {
	env := slices.DeleteFunc(slices.Clone(g.config.Env), isProxyVariable)
	if g.vault != nil {
		env = setVariables(g.vault.conceal(env), g.vault.variables...)
	}
	return env
}

// Command returns the server's command, with placeholders for any secrets in it.
func (g *Gateway) Command() []string {
	if g.vault == nil {
		return g.config.Command
	}
	return g.vault.conceal(g.config.Command)
}

// Files returns the paths that the server must be able to read.
func (g *Gateway) Files() []string {
	if g.vault == nil {
		return nil
	}
	return []string{g.vault.folder}
}

// Started ends the grant of the launcher's registry. Call it when the server first answers.
func (g *Gateway) Started() {
	if g.started.CompareAndSwap(false, true) {
		g.Rejudge()
	}
}

// Rejudge closes the open connections that would now be refused, before it returns.
func (g *Gateway) Rejudge() {
	g.rounds.Add(1)
	known := judgements{}
	for _, route := range g.openRoutes() {
		route.recheck(known)
	}
}

func (g *Gateway) openRoutes() []*Route {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.routes) == 0 {
		return nil
	}
	return slices.Collect(maps.Keys(g.routes))
}

// Close ends every connection, and removes the files.
func (g *Gateway) Close() error {
	g.cancel()
	for _, route := range g.openRoutes() {
		route.Close()
	}
	g.Flush()
	if g.vault != nil {
		return g.vault.close()
	}
	return nil
}

func (g *Gateway) report(event Event) {
	if g.config.Report != nil {
		g.config.Report(event)
	}
}
