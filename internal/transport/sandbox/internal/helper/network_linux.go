package helper

import (
	"syscall"
	"unsafe"
)

// The sockets that the helper makes for its owner, since only a process inside
// a network namespace can. They are sent in this order.
const (
	// Notifications is the seccomp filter's listener.
	Notifications = iota
	// Relay listens for TCP on loopback.
	Relay
	// Diag is a NETLINK_SOCK_DIAG socket.
	Diag
	// DNS takes UDP on port 53. It is there only in a network namespace.
	DNS
	// MaxDescriptors is their number.
	MaxDescriptors
)

// openSockets returns all of them from Relay on.
func (h *helper) openSockets() []int {
	const sockDiag, backlog = 4, 4096
	loopback := [4]byte{127, 0, 0, 1}
	open := func(family, kind, protocol int) int {
		fd, err := syscall.Socket(family, kind|syscall.SOCK_CLOEXEC, protocol)
		h.must("making the broker's sockets", err)
		return fd
	}
	relay := open(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	hasNamespace := h.Namespaces&syscall.CLONE_NEWNET != 0
	if hasNamespace {
		h.must("bringing up loopback", raiseLoopback(relay))
	}
	h.must("listening on loopback", syscall.Bind(relay, &syscall.SockaddrInet4{Addr: loopback}))
	h.must("listening on loopback", syscall.Listen(relay, backlog))
	diag, err := syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, sockDiag)
	if err != nil {
		// It answers nothing, so no listener counts as the server's own.
		diag = open(syscall.AF_UNIX, syscall.SOCK_DGRAM, 0)
	}
	if !hasNamespace {
		return []int{relay, diag}
	}
	dns := open(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	h.must("listening for look-ups", syscall.Bind(dns, &syscall.SockaddrInet4{Addr: loopback, Port: 53}))
	return []int{relay, diag, dns}
}

func raiseLoopback(socket int) error {
	request := struct { // struct ifreq
		name  [16]byte
		flags uint16
		_     [22]byte
	}{name: [16]byte{'l', 'o'}, flags: syscall.IFF_UP}
	return errorOf(syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request))))
}
