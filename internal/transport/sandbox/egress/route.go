package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

// maxPermits bounds the hosts that the requests of one connection may name.
const maxPermits = 16

// A Route is a connection that has been admitted. It must be served or closed.
type Route struct {
	// MayBeServer is to be set before Serve where the server can listen on this machine's loopback.
	// It reports whether the server may be what has accepted a connection of the gateway's.
	MayBeServer func(from, to netip.AddrPort) bool

	gateway  *Gateway
	hosts    []string // what the server may mean by the address
	admitted permit
	upstream net.Conn // set if Admit has connected already
	ctx      context.Context
	cancel   context.CancelFunc

	mu      sync.Mutex
	permits []permit // all must hold while it is open
	isNamed bool     // the server has said which host it means
	conns   []io.Closer
}

// Admit judges a connection to an address. It does not wait for a person or for the network.
func (g *Gateway) Admit(to netip.AddrPort) (*Route, error) {
	if !to.IsValid() || to.Port() == 0 {
		return nil, syscall.ECONNREFUSED
	}
	address := plain(to.Addr())
	hosts := g.hostsOf(address)
	// Where the grant is for localhost, a look-up must not give policies another name for it.
	if i := slices.Index(hosts, localhost); i > 0 && g.coverOf(target{host: localhost, port: to.Port(), address: address}) == byAddress {
		hosts[0], hosts[i] = hosts[i], hosts[0]
	}
	if isStandIn(address) {
		if addressOf(hosts[0]).IsValid() {
			return nil, syscall.EHOSTUNREACH // it was never given out, or has been forgotten
		}
		g.forgetLookup(hosts[0])
		address = netip.Addr{}
	}
	r, err := g.admit(hosts, to.Port(), address)
	if err != nil || !address.IsLoopback() || r.admitted.wait != nil || r.needsName() {
		return r, err
	}
	// Programs try a local port to see whether a service is up, and there the answer comes at once.
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	if r.upstream, err = r.connect(ctx, r.admitted.target); errors.Is(err, syscall.ECONNREFUSED) {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (g *Gateway) admit(hosts []string, port uint16, address netip.Addr) (*Route, error) {
	round := g.rounds.Load()
	p, refused := g.judgeAny(hosts, port, address)
	if refused == nil && !address.IsValid() {
		refused = g.leadsNowhere(p.target, g.names.found(p.host))
	}
	if refused != nil {
		return nil, g.deny(refused)
	}
	r := &Route{gateway: g, hosts: hosts, admitted: p, permits: []permit{p}}
	r.ctx, r.cancel = context.WithCancel(g.ctx)
	if !g.enter(r) {
		r.cancel()
		if g.ctx.Err() != nil {
			return nil, syscall.ENETDOWN
		}
		return nil, g.deny(refusal(p.host, port, fmt.Sprintf("it has %d connections open already", maxRoutes)))
	}
	if err := r.settle(p, round); err != nil {
		return nil, err
	}
	return r, nil
}

func (g *Gateway) enter(r *Route) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.routes) == maxRoutes || g.ctx.Err() != nil {
		return false
	}
	g.routes[r] = struct{}{}
	return true
}

// leadsNowhere refuses a name whose addresses are all out of its grant's reach.
func (g *Gateway) leadsNowhere(t target, found []netip.Addr) *denial {
	if len(found) == 0 || len(g.reachable(t.host, t.port, found)) > 0 {
		return nil
	}
	t.address = found[0]
	return g.notGranted(t)
}

func (g *Gateway) deny(d *denial) error {
	g.report(d.Event)
	return d
}

func (g *Gateway) learn(t target) {
	event := g.notGranted(t).Event
	event.Outcome = Learnt
	g.report(event)
}

// settle follows the entry of a permit, which a Rejudge since round may have missed.
func (r *Route) settle(p permit, round uint64) error {
	if r.gateway.rounds.Load() != round {
		r.recheck(judgements{})
	}
	if p.cover == byLearning {
		r.gateway.learn(p.target)
	}
	return r.ctx.Err()
}

// judgements spare the policy from judging one target for each of its connections.
type judgements map[target]judgement

type judgement struct {
	mustWait bool
	refused  *denial
}

// recheck closes the route if it would now be refused, or would need an approval that it is not waiting for.
func (r *Route) recheck(known judgements) {
	r.mu.Lock()
	permits := slices.Clone(r.permits)
	r.mu.Unlock()
	for _, before := range permits {
		now, isKnown := known[before.target]
		if !isKnown {
			p, refused := r.gateway.judge(before.target, Recheck)
			now = judgement{p.wait != nil, refused}
			known[before.target] = now
		}
		refused := now.refused
		if refused == nil && now.mustWait && before.wait == nil {
			refused = refusal(before.host, before.port, "a connection there now needs approval")
		}
		if refused != nil {
			r.Close()
			// The registry's grant has ended, and the server need not have a use for it.
			if refused.Grant == "" {
				refused.Outcome = Closed
				r.gateway.report(refused.Event)
			}
			return
		}
	}
}

// await holds the route until a person has approved, if the permit needs that.
func (r *Route) await(p permit) error {
	if p.wait == nil {
		return nil
	}
	g := r.gateway
	waiting := g.waiting.Add(1)
	defer g.waiting.Add(-1)
	if waiting > maxWaiting {
		return g.deny(refusal(p.host, p.port, fmt.Sprintf("%d connections are waiting for approval already", maxWaiting)))
	}
	if err := p.wait(r.ctx); err != nil && r.ctx.Err() == nil {
		return g.deny(refusal(p.host, p.port, err.Error()))
	}
	r.mu.Lock()
	for i := range r.permits {
		if r.permits[i].host == p.host {
			r.permits[i].wait = nil
		}
	}
	r.mu.Unlock()
	// The approval is for what was asked, and there may be a new reason to ask by now.
	if r.ctx.Err() == nil {
		r.recheck(judgements{})
	}
	return r.ctx.Err()
}

// name judges a host that the server names inside the connection, since one address may serve many.
func (r *Route) name(host string) (permit, error) {
	g := r.gateway
	r.mu.Lock()
	isFirst, count := !r.isNamed, len(r.permits)
	r.isNamed = true
	if i := slices.IndexFunc(r.permits, func(p permit) bool { return p.host == host }); i >= 0 {
		defer r.mu.Unlock()
		return r.permits[i], nil
	}
	r.mu.Unlock()

	t := target{host: host, port: r.admitted.port, address: r.admitted.address}
	if literal := addressOf(host); literal.IsValid() && !slices.Contains(r.hosts, host) {
		t.address = literal
	}
	if count == maxPermits {
		return permit{}, g.deny(refusal(host, t.port, "one connection names too many hosts"))
	}
	round := g.rounds.Load()
	p, refused := g.judge(t, Connect)
	if refused != nil {
		return p, g.deny(refused)
	}
	r.mu.Lock()
	// What was admitted as an address, or as localhost, stays that under any name.
	if isFirst && slices.Contains(r.hosts, host) && !addressOf(r.admitted.host).IsValid() {
		r.permits = nil // it was admitted under another of the address's names
	}
	r.permits = append(r.permits, p)
	r.mu.Unlock()
	if err := r.settle(p, round); err != nil {
		return p, err
	}
	return p, r.await(p)
}

// hold has a connection closed with the route.
func (r *Route) hold(conn io.Closer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		conn.Close()
		return
	}
	r.conns = append(r.conns, conn)
}

// Close ends the route's connections. It may be called more than once.
func (r *Route) Close() {
	r.cancel()
	r.mu.Lock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
	r.mu.Unlock()
	r.gateway.mu.Lock()
	delete(r.gateway.routes, r)
	r.gateway.mu.Unlock()
}
