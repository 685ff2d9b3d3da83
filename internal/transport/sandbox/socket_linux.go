package sandbox

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// A socket is the one that a call is about, or the one that is to take its place.
type socket struct {
	fd                     int
	family, kind, protocol int
	isSubstitute           bool
}

func (s *socket) isInternet() bool { return s.family == unix.AF_INET || s.family == unix.AF_INET6 }
func (s *socket) isTCP() bool      { return s.isInternet() && s.protocol == unix.IPPROTO_TCP }

// supplySocket answers a call to socket, outside a network namespace, with a TCP
// socket that is tied to loopback. It may listen only while it is, so
// whatever address it listens on, no other machine can connect.
func supplySocket(c *call) {
	fd, err := loopbackSocket(c.intArg(0), c.intArg(1)&unix.SOCK_NONBLOCK)
	if err != nil {
		c.finish(err)
		return
	}
	defer unix.Close(fd)
	c.finishWith(fd, c.intArg(1)&unix.SOCK_CLOEXEC != 0)
}

func loopbackSocket(family, flags int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|flags, unix.IPPROTO_TCP)
	if err != nil {
		return -1, err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// takeSocket returns a copy of the descriptor in a call's first argument.
func takeSocket(c *call) (*socket, error) {
	process, err := openProcess(c)
	if err != nil {
		return nil, err
	}
	defer unix.Close(process)
	s := new(socket)
	if s.fd, err = unix.PidfdGetfd(process, c.intArg(0), 0); err != nil {
		return nil, err
	}
	for option, value := range map[int]*int{unix.SO_DOMAIN: &s.family, unix.SO_TYPE: &s.kind, unix.SO_PROTOCOL: &s.protocol} {
		if *value, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, option); err != nil {
			unix.Close(s.fd)
			return nil, err
		}
	}
	return s, nil
}

func openProcess(c *call) (int, error) {
	if fd, err := unix.PidfdOpen(int(c.thread), unix.PIDFD_THREAD); err == nil {
		return fd, nil
	}
	// Before Linux 6.9, only a process's first thread has a pidfd.
	pid, err := c.procField("status", "Tgid", 10)
	if err != nil {
		return -1, err
	}
	return unix.PidfdOpen(pid, 0)
}

// substituteSocket makes a socket like the one in a call's first argument, for
// where that cannot be taken.
func substituteSocket(c *call) (*socket, error) {
	name := make([]byte, 32)
	n, err := unix.Getxattr(c.proc("fd/"+strconv.Itoa(c.intArg(0))), "system.sockprotoname", name)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil, unix.EBADF
	case err != nil:
		return nil, errNotBrokered
	}
	s := &socket{kind: unix.SOCK_STREAM, isSubstitute: true}
	switch unix.ByteSliceToString(name[:n]) {
	case "TCP":
		s.family, s.protocol = unix.AF_INET, unix.IPPROTO_TCP
	case "TCPv6":
		s.family, s.protocol = unix.AF_INET6, unix.IPPROTO_TCP
	case "UNIX-STREAM":
		s.family = unix.AF_UNIX
		s.fd, err = unix.Socket(s.family, s.kind|unix.SOCK_CLOEXEC, 0)
		return s, err
	default:
		return nil, errNotBrokered
	}
	if s.fd, err = loopbackSocket(s.family, 0); err != nil {
		return nil, err
	}
	// The options of the original are lost, and this is the one that most programs set.
	_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	return s, nil
}

// substitute puts the connected socket in the place of the call's own.
func (s *socket) substitute(c *call) error {
	flags, err := c.procField("fdinfo/"+strconv.Itoa(c.intArg(0)), "flags", 8)
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(s.fd, flags&unix.O_NONBLOCK != 0); err != nil {
		return err
	}
	return c.addDescriptor(s.fd, unix.SECCOMP_ADDFD_FLAG_SETFD, c.intArg(0), flags&unix.O_CLOEXEC != 0)
}

// isIdle reports whether a TCP socket is neither connected nor on its way.
func (s *socket) isIdle() bool {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err != nil || info.State == unix.BPF_TCP_CLOSE
}
