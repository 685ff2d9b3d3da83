package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

const (
	// arrivalTime is how long an admitted connection may take to cross loopback.
	arrivalTime = 10 * time.Second
	// maxRelayed bounds the connections, those for look-ups included, that one server can hold open here.
	maxRelayed = 2048
	// maxDatagrams bounds the look-ups by UDP that are answered at once.
	maxDatagrams = 64
)

// A relay is the listener on the server's loopback to which the broker connects
// its sockets. It knows them by their own addresses, and drops all others.
type relay struct {
	listener net.Listener
	address  netip.AddrPort
	ctx      context.Context
	close    context.CancelFunc
	open     chan struct{} // a semaphore

	mu       sync.Mutex
	expected map[netip.AddrPort]*arrival
}

// An arrival gets exactly one call, of serve or of abandon.
type arrival struct {
	serve   func(net.Conn)
	abandon func()
	timer   *time.Timer
}

func newRelay(socket *os.File) (*relay, error) {
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, address: addressOf(listener.Addr()), open: make(chan struct{}, maxRelayed), expected: map[netip.AddrPort]*arrival{}}
	r.ctx, r.close = context.WithCancel(context.Background())
	context.AfterFunc(r.ctx, func() { listener.Close() })
	go r.accept()
	return r, nil
}

func addressOf(address net.Addr) netip.AddrPort {
	both := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

// connect connects s to the relay, which passes the other end to serve.
func (r *relay) connect(s *socket, serve func(net.Conn), abandon func()) error {
	from, err := bindToLoopback(s)
	if err != nil {
		abandon()
		return err
	}
	a := &arrival{serve: serve, abandon: abandon}
	r.mu.Lock()
	stale := r.expected[from]
	r.expected[from] = a
	a.timer = time.AfterFunc(arrivalTime, func() { r.withdraw(from, a) })
	r.mu.Unlock()
	if stale != nil {
		stale.abandon()
	}
	err = unix.Connect(s.fd, sockaddr(s.family, r.address))
	if err != nil && !errors.Is(err, unix.EINPROGRESS) {
		r.withdraw(from, a)
	}
	return err
}

// bindToLoopback returns the address from which s will connect to the relay.
func bindToLoopback(s *socket) (netip.AddrPort, error) {
	if s.family == unix.AF_INET6 {
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0) // the relay has IPv4 only
	}
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 0)
	// This fails if the server has bound it to a port already.
	_ = unix.Bind(s.fd, sockaddr(s.family, netip.AddrPortFrom(loopback4(), 0)))
	from, err := localAddress(s.fd)
	if err == nil && from.Port() == 0 {
		err = unix.EADDRNOTAVAIL
	}
	if from.Addr().IsUnspecified() {
		from = netip.AddrPortFrom(loopback4(), from.Port())
	}
	return from, err
}

func (r *relay) withdraw(from netip.AddrPort, a *arrival) {
	r.mu.Lock()
	isExpected := r.expected[from] == a
	if isExpected {
		delete(r.expected, from)
	}
	r.mu.Unlock()
	if isExpected {
		a.timer.Stop()
		a.abandon()
	}
}

func (r *relay) accept() {
	for r.ctx.Err() == nil {
		conn, err := r.listener.Accept()
		if err == nil {
			r.receive(conn)
			continue
		}
		select { // out of descriptors, unless it has been closed
		case <-r.ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (r *relay) receive(conn net.Conn) {
	from := addressOf(conn.RemoteAddr())
	r.mu.Lock()
	a := r.expected[from]
	delete(r.expected, from)
	r.mu.Unlock()
	if a == nil {
		conn.Close()
		return
	}
	a.timer.Stop()
	select {
	case r.open <- struct{}{}:
		go func() {
			defer func() { <-r.open }()
			a.serve(conn)
		}()
	default:
		conn.Close()
		a.abandon()
	}
}

// serveDatagrams answers look-ups by UDP, which only a network namespace allows.
func (r *relay) serveDatagrams(socket *os.File, gateway *egress.Gateway) error {
	conn, err := net.FilePacketConn(socket)
	if err != nil {
		return err
	}
	context.AfterFunc(r.ctx, func() { conn.Close() })
	go func() {
		answering, buffer := make(chan struct{}, maxDatagrams), make([]byte, 4096)
		for {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			query := slices.Clone(buffer[:n])
			answering <- struct{}{}
			go func() {
				defer func() { <-answering }()
				if answer := gateway.Resolve(r.ctx, query); answer != nil {
					_, _ = conn.WriteTo(answer, from)
				}
			}()
		}
	}()
	return nil
}
