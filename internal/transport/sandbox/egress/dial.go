package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// nextAddressAfter is the delay of RFC 8305.
	nextAddressAfter = 250 * time.Millisecond
)

// connect reaches a target that has been judged.
func (g *Gateway) connect(ctx context.Context, t target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	found, err := g.addressesOf(ctx, t)
	if isDenial(err) {
		return nil, err
	}
	// Other ports are mostly databases and the like, whose clients use no proxy.
	if proxy := g.proxies.forHost(t.host, t.port); proxy != nil && (isWebPort(t.port) || err != nil) {
		return g.tunnel(ctx, proxy, joinPort(t.host, t.port))
	}
	if err != nil {
		return nil, err
	}
	return g.dialAny(ctx, found, t.port)
}

// addressesOf lists where to try a target. The server's connect has succeeded already,
// so it will not try the name's other addresses by itself.
func (g *Gateway) addressesOf(ctx context.Context, t target) ([]netip.Addr, error) {
	var others []netip.Addr
	switch {
	case t.host == localhost:
		others = []netip.Addr{loopback(), netip.IPv6Loopback()}
	case addressOf(t.host).IsValid():
	case t.address.IsValid():
		others = g.reachable(t.host, t.port, g.names.found(t.host))
	default:
		found, err := g.lookUp(ctx, t.host)
		if err != nil {
			return nil, err
		}
		if refused := g.leadsNowhere(t, found); refused != nil {
			return nil, g.deny(refused)
		}
		return g.reachable(t.host, t.port, found), nil
	}
	others = slices.DeleteFunc(others, func(other netip.Addr) bool { return other == t.address })
	// If the first fails, it is likely that its whole family does.
	if i := slices.IndexFunc(others, func(other netip.Addr) bool { return other.Is4() != t.address.Is4() }); i > 0 {
		others[0], others[i] = others[i], others[0]
	}
	return append([]netip.Addr{t.address}, others...), nil
}

// dialAny returns the first connection that is made. It dials addresses, never a name,
// so that what was judged is what is reached.
func (g *Gateway) dialAny(ctx context.Context, found []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	var failures []error
	for pending := 0; pending > 0 || len(found) > 0; {
		var next <-chan time.Time
		if len(found) > 0 {
			address := netip.AddrPortFrom(found[0], port).String()
			found, next = found[1:], time.After(nextAddressAfter)
			pending++
			go func() {
				conn, err := g.dial(ctx, "tcp", address)
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}()
		}
		select {
		case result := <-attempts:
			if result.err == nil {
				return result.conn, nil
			}
			pending--
			failures = append(failures, result.err)
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if failures == nil {
		return nil, errors.New("the host has no address")
	}
	return nil, errors.Join(failures...)
}
