package sandbox

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// lastKnownCall is the newest system call that has been considered here.
const lastKnownCall = unix.SYS_RSEQ_SLICE_YIELD

// A confinement is what applies to one run, beside its grants.
type confinement struct {
	learn        bool
	abi          int
	namespaces   uintptr
	takesSockets bool
	// The pids of the helper and its parent, unless there is a pid namespace.
	root, keeper int
}

func (c confinement) has(namespace uintptr) bool { return c.namespaces&namespace != 0 }

// filter returns the seccomp program. What it passes is left to Landlock.
func (c confinement) filter() program {
	rules := map[uint32]program{unix.SYS_CONNECT: notify}
	for number := range fileCalls() {
		rules[number] = notify
	}
	if !c.has(unix.CLONE_NEWNET) {
		rules[unix.SYS_LISTEN] = notify
	}
	// What goes through a ring is never seen. Programs fall back to system calls.
	for _, number := range []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER} {
		rules[number] = refuse(unix.ENOSYS)
	}
	unknown := pass
	if !c.learn {
		unknown = refuse(unix.ENOSYS)
		c.addNetworkRules(rules)
		c.addKernelRules(rules)
		c.addProcessRules(rules)
	}
	p := steps(
		load(archOffset), program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch, Jt: 1}}, unknown,
		load(numberOffset), branch(unix.BPF_JGT, lastKnownCall, unknown), // x32's numbers too
	)
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		p = append(p, when(number, rules[number])...)
	}
	return append(p, pass...)
}

// addNetworkRules leaves connect as the only way to name a destination outside
// the sandbox. So sending needs no broker.
func (c confinement) addNetworkRules(rules map[uint32]program) {
	const typeMask = 0xf
	denied := refuse(unix.EACCES)
	// A datagram can be sent to any path, even from a connected pair.
	unixDatagrams := denied
	if c.abi >= abiSockets {
		unixDatagrams = pass
	}
	local := steps(maskedArgument(1, typeMask), when(unix.SOCK_STREAM, pass), when(unix.SOCK_SEQPACKET, pass), when(unix.SOCK_DGRAM, unixDatagrams), denied)

	tcp, udp := notify, denied
	if c.has(unix.CLONE_NEWNET) {
		tcp, udp = pass, pass
	}
	protocol := func(number uint32, then program) program {
		return steps(argument(2), when(0, then), when(number, then), refuse(unix.EPROTONOSUPPORT))
	}
	internet := steps(maskedArgument(1, typeMask),
		when(unix.SOCK_STREAM, protocol(unix.IPPROTO_TCP, tcp)), when(unix.SOCK_DGRAM, protocol(unix.IPPROTO_UDP, udp)), denied)
	// Programs list the interfaces by netlink, and Chromium listens for devices.
	netlink := steps(argument(2), when(unix.NETLINK_ROUTE, pass), when(unix.NETLINK_KOBJECT_UEVENT, pass), refuse(unix.EPROTONOSUPPORT))

	// An IPv6 socket can be untied from loopback, which the broker must take it to see.
	internet6 := internet
	if !c.takesSockets {
		internet6 = refuse(unix.EAFNOSUPPORT)
	}

	rules[unix.SYS_SOCKET] = steps(argument(0),
		when(unix.AF_UNIX, local), when(unix.AF_INET, internet), when(unix.AF_INET6, internet6), when(unix.AF_NETLINK, netlink), refuse(unix.EAFNOSUPPORT))
	rules[unix.SYS_SOCKETPAIR] = steps(argument(0), when(unix.AF_UNIX, local), refuse(unix.EAFNOSUPPORT))

	// Fast Open connects as it sends.
	for number, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		rules[number] = steps(argument(flags), branch(unix.BPF_JSET, unix.MSG_FASTOPEN, refuse(unix.EOPNOTSUPP)), pass)
	}
	without := func(level, option uint32) program {
		return when(level, steps(argument(2), when(option, refuse(unix.ENOPROTOOPT)), pass))
	}
	options := steps(argument(1), without(unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT))
	if !c.has(unix.CLONE_NEWNET) {
		// By sharing another program's port, a server could take its connections, or pass it off as its own.
		options = steps(options, without(unix.SOL_SOCKET, unix.SO_REUSEPORT))
		// A routing header sends a packet to another address than the one that was connected to.
		options = steps(options, without(unix.IPPROTO_IPV6, unix.IPV6_RTHDR))
	}
	rules[unix.SYS_SETSOCKOPT] = steps(options, pass)
}

// addKernelRules refuses the ways to the user's data that are neither files nor sockets.
func (c confinement) addKernelRules(rules map[uint32]program) {
	absent := []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
		// Landlock stops mounting, but not the copying of a tree without its masks.
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_FSMOUNT, unix.SYS_MOUNT_SETATTR,
	}
	if !c.has(unix.CLONE_NEWIPC) {
		absent = append(absent, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)
	}
	for _, number := range absent {
		rules[number] = refuse(unix.ENOSYS)
	}
	// Once the broker is gone the kernel would take another listener, which could let every call go on.
	rules[unix.SYS_SECCOMP] = steps(argument(1), branch(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, refuse(unix.EBUSY)), pass)
}

// addProcessRules has the broker stand in for what Landlock and namespaces do
// not do here. A pid is passed by value, so it cannot change after the check.
func (c confinement) addProcessRules(rules map[uint32]program) {
	denied := refuse(unix.EPERM)
	ioctls := steps(argument(1), when(unix.TIOCSTI, denied), when(unix.TIOCLINUX, denied))
	if !c.has(unix.CLONE_NEWPID) {
		rules[unix.SYS_PRLIMIT64] = steps(argument(0), when(0, pass), notify)
	}
	if !c.has(unix.CLONE_NEWPID) && c.abi < abiScopes {
		for _, number := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
			rules[number] = steps(argument(0), when(uint32(c.root), pass), notify)
		}
		rules[unix.SYS_SETPGID] = steps(argument(1), when(uint32(c.keeper), denied), pass)
		// A descriptor could be replaced after the check.
		rules[unix.SYS_PIDFD_SEND_SIGNAL] = refuse(unix.ENOSYS)
		// The owner of a descriptor is sent signals.
		const fioSetOwn = 0x8901
		rules[unix.SYS_FCNTL] = steps(argument(1), when(unix.F_SETOWN, notify), when(unix.F_SETOWN_EX, denied), pass)
		ioctls = steps(ioctls, when(fioSetOwn, denied), when(unix.SIOCSPGRP, denied))
	}
	rules[unix.SYS_IOCTL] = steps(ioctls, pass)
}
