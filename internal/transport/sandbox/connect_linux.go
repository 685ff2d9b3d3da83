package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

const dnsPort = 53

// errNotBrokered is for a connection that the broker does not make. Only while
// learning does the kernel get to make it instead.
var errNotBrokered = fmt.Errorf("the broker makes no such connection: %w", unix.EACCES)

// resolverSockets lead to daemons that would look names up behind the gateway's back.
var resolverSockets = []string{"/run/nscd", "/var/run/nscd", "/run/systemd/resolve", "/run/avahi-daemon"}

// connect does what a call to connect asks, if that is allowed. It copies the
// address once, and connects the socket itself.
func (b *broker) connect(c *call) error {
	const maxSize = 128 // of struct sockaddr_storage
	size := c.intArg(2)
	if size < 2 || size > maxSize {
		return unix.EINVAL
	}
	address, err := c.read(c.args[1], make([]byte, size))
	if errors.Is(err, unix.EFAULT) || err == nil && len(address) < size {
		return unix.EFAULT
	}
	if err != nil {
		return errNotBrokered
	}
	get := substituteSocket
	if b.takesSockets {
		get = takeSocket
	}
	s, err := get(c)
	if err != nil {
		return err
	}
	defer unix.Close(s.fd)
	if !c.isWaiting() {
		return unix.ESRCH
	}
	if err := b.connectSocket(c, s, address); err != nil || !s.isSubstitute {
		return err
	}
	return s.substitute(c)
}

func (b *broker) connectSocket(c *call, s *socket, address rawAddress) error {
	switch {
	case address.family() == unix.AF_UNSPEC: // which disconnects
		return address.connect(s.fd)
	case s.isTCP():
		to, err := address.internet(s.family)
		if err != nil {
			return err
		}
		return b.connectTCP(s, to)
	case s.family == unix.AF_UNIX:
		return b.connectLocal(c, s, address)
	case s.isInternet() && s.protocol == unix.IPPROTO_UDP && b.has(unix.CLONE_NEWNET):
		return address.connect(s.fd)
	case s.family == unix.AF_NETLINK && !slices.ContainsFunc(address[2:], func(b byte) bool { return b != 0 }): // to the kernel
		return address.connect(s.fd)
	}
	return errNotBrokered
}

func (b *broker) connectTCP(s *socket, to netip.AddrPort) error {
	gateway := b.spec.Gateway
	switch {
	case !s.isIdle():
		// Programs call again to learn how it went. The relay drops what it does not expect.
		return unix.Connect(s.fd, sockaddr(s.family, b.relay.address))
	case to.Addr().IsLoopback() && b.isOwn(to):
		return unix.Connect(s.fd, sockaddr(s.family, to))
	case to.Port() == dnsPort:
		return b.relay.connect(s, gateway.ServeDNS, func() {})
	case to.Addr().IsLoopback() && b.isOwn(otherLoopback(to)):
		return unix.ECONNREFUSED // it is trying each address of "localhost"
	}
	route, err := gateway.Admit(to)
	if err != nil {
		return egress.Errno(err)
	}
	if !b.learn && !b.has(unix.CLONE_NEWNET) {
		route.MayBeServer = b.listeners.mayHaveAccepted
	}
	return b.relay.connect(s, route.Serve, route.Close)
}

func (b *broker) isOwn(address netip.AddrPort) bool {
	return address != b.relay.address && b.listeners.has(address)
}

func otherLoopback(address netip.AddrPort) netip.AddrPort {
	if address.Addr().Is4() {
		return netip.AddrPortFrom(netip.IPv6Loopback(), address.Port())
	}
	return netip.AddrPortFrom(loopback4(), address.Port())
}

// connectLocal connects to a Unix socket in a place that the server may write.
func (b *broker) connectLocal(c *call, s *socket, address rawAddress) error {
	name, err := address.local()
	switch {
	case err != nil:
		return err
	case name == "" && b.has(unix.CLONE_NEWNET): // to which abstract names belong
		return address.connect(s.fd)
	case name == "":
		return errNotBrokered
	case withinAny(name, resolverSockets):
		return unix.ENOENT
	}
	path, err := locateSocket(c, name)
	if err != nil && !b.learn {
		return err
	}
	isGranted := b.grants.mayWrite(path)
	if err == nil && !isGranted {
		b.watcher.report(Socket, path, path)
	}
	if b.learn || !isGranted {
		return errNotBrokered
	}
	// The descriptor pins the file that was judged, whatever becomes of its name.
	file, err := openExactly(path)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	return unix.Connect(s.fd, &unix.SockaddrUnix{Name: descriptorPath(file)})
}

// locateSocket also understands /proc/self/fd/N/name, by which programs get
// around the limit on the length of an address.
func locateSocket(c *call, name string) (string, error) {
	folder := unix.AT_FDCWD
	if rest, ok := strings.CutPrefix(name, "/proc/self/fd/"); ok {
		var number string
		number, name, _ = strings.Cut(rest, "/")
		if _, err := fmt.Sscan(number, &folder); err != nil {
			return "", unix.ENOENT
		}
	}
	path, err := c.absolute(folder, name)
	if err != nil {
		return "", err
	}
	return locate(strings.TrimSuffix(path, "/"))
}
