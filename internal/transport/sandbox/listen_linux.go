package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Outside a network namespace, every TCP socket of the server starts tied to loopback. But
// binding one of IPv6 to a link-local address ties it to that address's interface instead,
// even if the bind fails. So the broker makes the call to listen, on a socket that it has checked.

// listen answers a call to listen outside a network namespace.
func (b *broker) listen(c *call) {
	b.listeners.note(c)
	if b.learn || !b.takesSockets { // where sockets cannot be taken, there are none of IPv6
		c.proceed()
		return
	}
	s, err := takeSocket(c)
	if err != nil {
		c.finish(err)
		return
	}
	defer unix.Close(s.fd)
	switch {
	case !c.isWaiting():
	case s.family == unix.AF_INET6:
		c.finish(s.listenOnLoopback(c.intArg(1)))
	default:
		c.finish(unix.Listen(s.fd, c.intArg(1)))
	}
}

func (s *socket) listenOnLoopback(backlog int) error {
	if !s.isIdle() {
		if listens, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listens == 1 {
			return nil
		}
		return unix.EINVAL
	}
	// Once it has a port, the kernel refuses a bind before it looks at the interface.
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 0)
	_ = unix.Bind(s.fd, new(unix.SockaddrInet6))
	if err := unix.Bind(s.fd, new(unix.SockaddrInet6)); !errors.Is(err, unix.EINVAL) {
		return unix.EADDRINUSE
	}
	if !s.isTied() {
		return unix.EACCES
	}
	err := unix.Listen(s.fd, backlog)
	if err == nil && !s.isTied() { // a connect that failed meanwhile has given up the port
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return unix.EACCES
	}
	return err
}

func (s *socket) isTied() bool {
	index, err := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	return err == nil && index == loopbackIndex
}
