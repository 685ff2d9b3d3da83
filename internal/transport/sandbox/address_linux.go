package sandbox

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// loopbackIndex is that of the interface lo, in every network namespace.
const loopbackIndex = 1

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// A rawAddress is the broker's own copy of a struct sockaddr, of two bytes or more.
type rawAddress []byte

func (a rawAddress) family() int { return int(binary.NativeEndian.Uint16(a)) }

// internet parses the address for a socket of the given family, with the kernel's errors.
func (a rawAddress) internet(family int) (netip.AddrPort, error) {
	const withoutScope = 24
	start, end, size := 4, 8, unix.SizeofSockaddrInet4
	if family == unix.AF_INET6 {
		start, end, size = 8, 24, withoutScope
	}
	if len(a) < size {
		return netip.AddrPort{}, unix.EINVAL
	}
	if a.family() != family {
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	}
	ip, _ := netip.AddrFromSlice(a[start:end])
	switch ip = ip.Unmap(); ip { // the kernel takes "any" for loopback
	case netip.IPv4Unspecified():
		ip = loopback4()
	case netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(a[2:])), nil
}

// local parses the address of a Unix socket. The path is empty if the name is abstract.
func (a rawAddress) local() (path string, err error) {
	if a.family() != unix.AF_UNIX || len(a) == 2 || len(a) > unix.SizeofSockaddrUnix {
		return "", unix.EINVAL
	}
	return unix.ByteSliceToString(a[2:]), nil
}

func (a rawAddress) connect(fd int) error {
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a))); errno != 0 {
		return errno
	}
	return nil
}

// sockaddr writes an address for a socket of the given family.
func sockaddr(family int, address netip.AddrPort) unix.Sockaddr {
	if family == unix.AF_INET {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

func localAddress(fd int) (netip.AddrPort, error) {
	name, err := unix.Getsockname(fd)
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port)), nil
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(name.Addr).Unmap(), uint16(name.Port)), nil
	}
	if err == nil {
		err = unix.EAFNOSUPPORT
	}
	return netip.AddrPort{}, err
}
