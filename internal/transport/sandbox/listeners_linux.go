package sandbox

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// maxListeners is how many of a server's latest listeners are remembered.
const maxListeners = 4096

// ownListeners tells which addresses on loopback the server itself listens on,
// and so may connect to without a grant.
type ownListeners struct {
	// all is set in a network namespace, where there are no others.
	all bool
	// tied is set if all of the server's are tied to loopback. That is a second
	// proof, since inode numbers come round again.
	tied bool

	mu     sync.Mutex
	diag   *os.File // a NETLINK_SOCK_DIAG socket in the server's network, or nil
	inodes []uint32
}

// note remembers the socket of a call to listen.
func (l *ownListeners) note(c *call) {
	var stat unix.Stat_t
	path := c.proc("fd/" + strconv.Itoa(c.intArg(0)))
	file, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(file)
	// A file elsewhere could have the inode number of another program's socket.
	var filesystem unix.Statfs_t
	if unix.Fstat(file, &stat) != nil || unix.Fstatfs(file, &filesystem) != nil || filesystem.Type != unix.SOCKFS_MAGIC || !c.isWaiting() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inodes = append(l.inodes[max(0, len(l.inodes)+1-maxListeners):], uint32(stat.Ino))
}

// has asks the kernel which socket would get a connection to the address. A
// port that the server has given up may be another program's by now.
func (l *ownListeners) has(address netip.AddrPort) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.diag == nil || !l.all && len(l.inodes) == 0 {
		return false
	}
	s, found := findSocket(int(l.diag.Fd()), address, netip.AddrPort{})
	return found && s.listens && (l.all || slices.Contains(l.inodes, s.inode) && (s.isTied || !l.tied))
}

// mayHaveAccepted reports whether the other end of a connection that mcphost has made may be the
// server's. That end keeps its listener's tie to loopback, whatever has become of the listener.
func (l *ownListeners) mayHaveAccepted(from, to netip.AddrPort) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.diag == nil {
		return true
	}
	s, found := findSocket(int(l.diag.Fd()), to, from)
	return !found || s.isTied
}

func (l *ownListeners) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.diag != nil {
		l.diag.Close()
		l.diag = nil
	}
}

// A diagID is struct inet_diag_sockid.
type diagID struct {
	Port, PeerPort [2]byte
	Address, Peer  [16]byte
	Interface      uint32
	Cookie         [2]uint32
}

type foundSocket struct {
	inode           uint32
	listens, isTied bool
}

// findSocket returns the socket that gets what peer sends to address. Without a peer, that is a listener.
func findSocket(diag int, address, peer netip.AddrPort) (_ foundSocket, found bool) {
	request := struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     diagID
	}{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0)}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if address.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.ID.Interface, request.ID.Cookie = loopbackIndex, [2]uint32{^uint32(0), ^uint32(0)}
	binary.BigEndian.PutUint16(request.ID.Port[:], address.Port())
	copy(request.ID.Address[:], address.Addr().AsSlice())
	binary.BigEndian.PutUint16(request.ID.PeerPort[:], peer.Port())
	copy(request.ID.Peer[:], peer.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, request)
	if _, err := unix.Write(diag, message); err != nil {
		return foundSocket{}, false
	}
	// The kernel has answered by the time that write returns.
	buffer := make([]byte, 4096)
	n, _, err := unix.Recvfrom(diag, buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return foundSocket{}, false
	}
	var answer struct {
		unix.NlMsghdr
		_, State, _, _ uint8
		ID             diagID
		_              [4]uint32
		Inode          uint32
	}
	_, err = binary.Decode(buffer[:n], binary.NativeEndian, &answer)
	found = err == nil && answer.Type == unix.SOCK_DIAG_BY_FAMILY && answer.ID.Port == request.ID.Port
	return foundSocket{answer.Inode, answer.State == unix.BPF_TCP_LISTEN, answer.ID.Interface == loopbackIndex}, found
}
