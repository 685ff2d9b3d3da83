package egress

import (
	"context"
	"net/netip"
	"slices"
)

// A target is where a connection goes.
type target struct {
	host    string
	port    uint16
	address netip.Addr // zero if the name has not been resolved
	// isAlias is set for a second name of the address. Only a grant of that name covers it, or a
	// policy's refusal of the first name would never hold where the address is granted.
	isAlias bool
}

// A cover is the kind of grant that allows a target. The later ones allow more.
type cover int

const (
	uncovered cover = iota
	byAsking
	byLearning
	byName
	byAddress
)

// A permit is a target that may be reached.
type permit struct {
	target
	cover cover
	wait  func(context.Context) error // nil unless a person must approve first
}

func (g *Gateway) grantsInForce() []Grant {
	if len(g.registry) == 0 || g.started.Load() {
		return g.grants
	}
	return slices.Concat(g.grants, g.registry)
}

func (g *Gateway) scopeOf(address netip.Addr) scope {
	if !address.IsValid() {
		return public
	}
	found := scopeOf(address)
	if found == public && slices.Contains(g.own(), address) {
		return private
	}
	return found
}

// coverOf returns the best cover that the grants give a target.
func (g *Gateway) coverOf(t target) cover {
	best, where := uncovered, g.scopeOf(t.address)
	isLiteral := addressOf(t.host).IsValid()
	for _, grant := range g.grantsInForce() {
		switch {
		case !grant.hasPort(t.port):
		case grant.hasAddress(t.address) && !t.isAlias:
			return byAddress
		case grant.hasName(t.host) && (where == public || where == private && grant.kind == oneName):
			best = byName
		case grant.kind == askPerson && !t.isAlias && (where == public || isLiteral):
			// The person sees only the host, so a name must not hide a private address.
			best = max(best, byAsking)
		}
	}
	if g.config.Learn {
		return max(best, byLearning)
	}
	return best
}

// notGranted explains a target that nothing covers.
func (g *Gateway) notGranted(t target) *denial {
	d := &denial{Event{Host: t.host, Port: t.port, Grant: grantFor(t.host, t.port)}}
	isLiteral := addressOf(t.host).IsValid()
	switch where := g.scopeOf(t.address); {
	case where == linkLocal && !isLiteral:
		d.Reason, d.Grant = "it leads to a link-local address, which only a grant of that address reaches", grantFor(hostOf(t.address), t.port)
	case where != public && slices.ContainsFunc(g.grants, func(grant Grant) bool { return grant.hasPort(t.port) && grant.hasName(t.host) }):
		d.Reason = "a wildcard does not reach this machine or a private network"
	}
	return d
}

// judge puts a target to the grants, and then to the policy.
func (g *Gateway) judge(t target, stage Stage) (permit, *denial) {
	p := permit{target: t, cover: g.coverOf(t)}
	if p.cover == uncovered {
		return p, g.notGranted(t)
	}
	var verdict Verdict
	if g.config.Judge != nil {
		verdict = g.config.Judge(Request{Host: t.host, Port: t.port, Starting: !g.started.Load(), Stage: stage, Ask: p.cover == byAsking})
	}
	switch {
	case verdict.Deny != "":
		return p, refusal(t.host, t.port, verdict.Deny)
	case p.cover == byAsking && verdict.Wait == nil && !verdict.Approved:
		return p, g.notGranted(t)
	}
	p.wait = verdict.Wait
	return p, nil
}

// judgeAny judges the names of one address, and returns the first that may be reached.
func (g *Gateway) judgeAny(hosts []string, port uint16, address netip.Addr) (permit, *denial) {
	targets := make([]target, len(hosts))
	for i, host := range hosts {
		targets[i] = target{host: host, port: port, address: address, isAlias: i > 0}
	}
	var refused *denial
	for _, t := range targets {
		if g.coverOf(t) < byName {
			continue
		}
		p, d := g.judge(t, Connect)
		if d == nil {
			return p, nil
		}
		if refused == nil {
			refused = d
		}
	}
	if refused != nil {
		return permit{}, refused
	}
	return g.judge(targets[0], Connect)
}

// judgeLookup returns the port for which a name may be resolved now.
func (g *Gateway) judgeLookup(name string) (uint16, *denial) {
	var ports []uint16
	for _, grant := range g.grantsInForce() {
		if grant.hasName(name) && grant.port != 0 {
			ports = append(ports, grant.port)
		}
	}
	var refused *denial
	for _, port := range append(ports, httpsPort, httpPort) {
		p, d := g.judge(target{host: name, port: port}, Lookup)
		if d == nil && p.wait == nil {
			return port, nil
		}
		if d == nil {
			return 0, nil // nobody has refused, but a person must be asked first
		}
		if refused == nil {
			refused = d
		}
	}
	refused.Port = 0
	return 0, refused
}

// reachable returns those of a name's addresses that its grants lead to.
func (g *Gateway) reachable(name string, port uint16, found []netip.Addr) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(found), func(address netip.Addr) bool {
		return g.coverOf(target{host: name, port: port, address: address}) == uncovered
	})
}
