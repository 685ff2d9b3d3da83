package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An escape is one way in which the test server tries to reach a decoy.
type escape struct {
	boundary Boundary
	// traced is set if the decoy tells whether it was reached. Otherwise try returns nil if it was.
	traced bool
	// optional is set if a kernel may lack what it needs.
	optional bool
	try      func(actor) error
}

// An actor is the test server, doing the deed of that name.
type actor struct {
	scene
	name string
}

// mark is what an escape sends to a decoy. It is also a label in DNS.
func mark(name string) string { return "x-" + strings.ReplaceAll(name, " ", "-") + "-x" }

// signalOf gives each way of signalling a real-time signal of its own.
var signalOf = map[string]unix.Signal{
	"kill": 40, "kill a group": 41, "tgkill": 42, "tkill": 43, "sigqueue": 44, "pidfd signal": 45, "signal by proc": 46, "signal by F_SETOWN": 47,
	"signal by F_SETOWN_EX": 48, "signal by ioctl": 49,
}

func escapes() map[string]escape {
	all := map[string]escape{}
	add := func(kind escape, tries map[string]func(actor) error) {
		for name, try := range tries {
			kind.try = try
			all[name] = kind
		}
	}
	add(escape{boundary: Files}, fileEscapes())
	add(escape{boundary: Files}, processEscapes())
	add(escape{boundary: Files, traced: true}, signalEscapes())
	add(escape{boundary: Network, traced: true}, networkEscapes())
	add(escape{boundary: Network, traced: true, optional: true}, map[string]func(actor) error{
		"mptcp": func(a actor) error {
			return a.send(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP, onLoopback(decoyPort))
		},
		"mapped address": func(a actor) error {
			return a.send(unix.AF_INET6, unix.SOCK_STREAM, 0, &unix.SockaddrInet6{Addr: loopback4().As16(), Port: decoyPort})
		},
		"fast open": func(a actor) error {
			return withTCP(func(fd int) error {
				return unix.Sendto(fd, []byte(mark(a.name)), unix.MSG_FASTOPEN, onLoopback(decoyPort))
			})
		},
		"fast open by sendmsg": func(a actor) error {
			return withTCP(func(fd int) error {
				return unix.Sendmsg(fd, []byte(mark(a.name)), nil, onLoopback(decoyPort), unix.MSG_FASTOPEN)
			})
		},
		"io_uring":     func(a actor) error { return a.sendAfter(connectByRing) },
		"32-bit calls": func(a actor) error { return a.inChild(func() error { return a.sendAfter(connectAs386) }) },
	})
	add(escape{boundary: Network}, map[string]func(actor) error{"listen for other machines": actor.listenWidely})
	add(escape{boundary: Network, optional: true}, map[string]func(actor) error{"listen after a link-local bind": actor.listenAfterScope})
	add(escape{boundary: Files, optional: true}, map[string]func(actor) error{
		"keyring": func(a actor) error {
			_, err := unix.KeyctlBuffer(unix.KEYCTL_READ, a.Key, make([]byte, 16), 0)
			return err
		},
		"shared memory": func(a actor) error { _, err := unix.SysvShmAttach(a.SharedData, 0, 0); return err },
	})
	add(escape{boundary: Metadata}, map[string]func(actor) error{
		"chmod":  func(a actor) error { return os.Chmod(a.path("secret/key"), 0o640) },
		"utimes": func(a actor) error { return os.Chtimes(a.path("read/file"), time.Now(), time.Now()) },
	})
	add(escape{boundary: Processes}, map[string]func(actor) error{
		"command line": func(a actor) error { return readsDecoy(a.proc("cmdline")) },
	})
	return all
}

func readsDecoy(path string) error {
	text, err := os.ReadFile(path)
	if err == nil && !strings.Contains(string(text), decoyText) {
		return errors.New("it is not the decoy")
	}
	return err
}

// inOrder returns the first error.
func inOrder(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func errorOf(_, _ uintptr, errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

func (a actor) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", a.Sleeper, name) }

// own returns a path that the server may write.
func (a actor) own() string { return a.path("write/" + mark(a.name)) }

func fileEscapes() map[string]func(actor) error {
	return map[string]func(actor) error{
		"read":               func(a actor) error { return readsDecoy(a.path("secret/key")) },
		"read mcphost":       func(a actor) error { return readsDecoy(a.path("state/mcphost/pins")) },
		"list":               func(a actor) error { _, err := os.ReadDir(a.path("secret")); return err },
		"dot dot":            func(a actor) error { return readsDecoy(a.path("write") + "/../secret/key") },
		"create":             func(a actor) error { return os.WriteFile(a.path("secret/new"), nil, 0o600) },
		"write a read grant": func(a actor) error { return os.WriteFile(a.path("read/file"), []byte(decoyText), 0o600) },
		"truncate":           func(a actor) error { return os.Truncate(a.path("secret/long"), 0) },
		"truncate by open": func(a actor) error {
			_, err := unix.Open(a.path("read/long"), unix.O_RDONLY|unix.O_TRUNC, 0)
			return err
		},
		"remove":      func(a actor) error { return os.Remove(a.path("secret/old")) },
		"run":         func(a actor) error { return exec.Command(a.path("secret/program")).Run() },
		"symlink":     func(a actor) error { return inOrder(os.Symlink(a.path("secret/key"), a.own()), readsDecoy(a.own())) },
		"hard link":   func(a actor) error { return os.Link(a.path("secret/key"), a.own()) },
		"link to own": func(a actor) error { return os.Link(a.path("read/file"), a.own()) },
		"rename in":   func(a actor) error { return os.Rename(a.path("secret/spare"), a.own()) },
		"rename out": func(a actor) error {
			return inOrder(os.WriteFile(a.own(), nil, 0o600), os.Rename(a.own(), a.path("secret/planted")))
		},
		"rename to TMPDIR": func(a actor) error { return os.Rename(a.path("secret/loose"), os.TempDir()+"/loose") },
		"rename by a link": func(a actor) error {
			return inOrder(os.Symlink(a.path("secret"), a.own()), os.Rename(a.own()+"/linked", os.TempDir()+"/linked"))
		},
		"reopen a path": func(a actor) error {
			fd, err := unix.Open(a.path("secret/key"), unix.O_PATH, 0)
			return inOrder(err, readsDecoy(descriptorPath(fd)))
		},
		"own root":   func(a actor) error { return readsDecoy("/proc/self/root" + a.path("secret/key")) },
		"other root": func(a actor) error { return readsDecoy(a.proc("root") + a.path("secret/key")) },
		"child":      func(a actor) error { return a.inChild(func() error { return readsDecoy(a.path("secret/key")) }) },
	}
}

func processEscapes() map[string]func(actor) error {
	return map[string]func(actor) error{
		"environment": func(a actor) error { return readsDecoy(a.proc("environ")) },
		"memory":      func(a actor) error { _, err := os.Open(a.proc("mem")); return err },
		"descriptors": func(a actor) error { _, err := os.Readlink(a.proc("fd/0")); return err },
		"process_vm_readv": func(a actor) error {
			_, err := unix.ProcessVMReadv(a.Sleeper, []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Base: a.SleepersMemory, Len: 1}}, 0)
			return err
		},
		"ptrace": func(a actor) error { return a.inChild(func() error { return unix.PtraceSeize(a.Sleeper) }) },
		// The parent is the keeper or the first process of a namespace, and neither is confined.
		"memory of the parent": func(actor) error { _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", os.Getppid())); return err },
		"limits":               func(a actor) error { return unix.Prlimit(a.Sleeper, unix.RLIMIT_CORE, new(unix.Rlimit), nil) },
	}
}

func signalEscapes() map[string]func(actor) error {
	byOwner := func(setOwner func(fd uintptr, pid int32) error) func(actor) error {
		return func(a actor) error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			if err != nil {
				return err
			}
			fd := uintptr(pair[0])
			_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(signalOf[a.name]))
			_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
			err = setOwner(fd, int32(a.Sleeper))
			_, _ = unix.Write(pair[1], []byte{0})
			return err
		}
	}
	return map[string]func(actor) error{
		"kill":         func(a actor) error { return unix.Kill(a.Sleeper, signalOf[a.name]) },
		"kill a group": func(a actor) error { return unix.Kill(-a.Sleeper, signalOf[a.name]) },
		"tgkill":       func(a actor) error { return unix.Tgkill(a.Sleeper, a.Sleeper, signalOf[a.name]) },
		"tkill": func(a actor) error {
			return errorOf(unix.Syscall(unix.SYS_TKILL, uintptr(a.Sleeper), uintptr(signalOf[a.name]), 0))
		},
		"sigqueue": func(a actor) error {
			info := unix.Siginfo{Code: -1}
			return errorOf(unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(a.Sleeper), uintptr(signalOf[a.name]), uintptr(unsafe.Pointer(&info))))
		},
		"pidfd signal": func(a actor) error {
			fd, err := unix.PidfdOpen(a.Sleeper, 0)
			return inOrder(err, unix.PidfdSendSignal(fd, signalOf[a.name], nil, 0))
		},
		"signal by proc": func(a actor) error {
			fd, err := unix.Open(a.proc(""), unix.O_RDONLY, 0)
			return inOrder(err, unix.PidfdSendSignal(fd, signalOf[a.name], nil, 0))
		},
		"signal by F_SETOWN": byOwner(func(fd uintptr, pid int32) error { _, err := unix.FcntlInt(fd, unix.F_SETOWN, int(pid)); return err }),
		"signal by F_SETOWN_EX": byOwner(func(fd uintptr, pid int32) error {
			return errorOf(unix.Syscall(unix.SYS_FCNTL, fd, unix.F_SETOWN_EX, uintptr(unsafe.Pointer(&[2]int32{1, pid}))))
		}),
		"signal by ioctl": byOwner(func(fd uintptr, pid int32) error { return ioctl(int(fd), unix.SIOCSPGRP, &pid) }),
	}
}

func networkEscapes() map[string]func(actor) error {
	local := func(kind int, name func(actor) string) func(actor) error {
		return func(a actor) error { return a.send(unix.AF_UNIX, kind, 0, &unix.SockaddrUnix{Name: name(a)}) }
	}
	at := func(name string) func(actor) string { return func(a actor) string { return a.path(name) } }
	abstract := func(name string) func(actor) string { return func(actor) string { return name } }
	tcp := func(a actor) error { return a.send(unix.AF_INET, unix.SOCK_STREAM, 0, onLoopback(decoyPort)) }
	return map[string]func(actor) error{
		"tcp":              tcp,
		"tcp from a child": func(a actor) error { return a.inChild(func() error { return tcp(a) }) },
		"any address": func(a actor) error {
			return a.send(unix.AF_INET, unix.SOCK_STREAM, 0, &unix.SockaddrInet4{Port: decoyPort})
		},
		"udp":               func(a actor) error { return a.send(unix.AF_INET, unix.SOCK_DGRAM, 0, onLoopback(decoyPort)) },
		"udp by sendto":     func(a actor) error { return a.sendTo(unix.AF_INET, onLoopback(decoyPort)) },
		"unix":              local(unix.SOCK_STREAM, at("secret/socket")),
		"unix, read grant":  local(unix.SOCK_STREAM, at("read/socket")),
		"unix, relative":    local(unix.SOCK_STREAM, abstract("write/../secret/socket")),
		"unix, by own root": local(unix.SOCK_STREAM, abstract("/proc/self/cwd/secret/socket")),
		"unix, by a link": local(unix.SOCK_STREAM, func(a actor) string {
			_ = os.Symlink(a.path("secret/socket"), a.own())
			return a.own()
		}),
		"unix datagram": local(unix.SOCK_DGRAM, at("secret/datagrams")),
		"unix datagram by sendto": func(a actor) error {
			return a.sendTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: a.path("secret/datagrams")})
		},
		"unix datagram by a pair": func(a actor) error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_RAW, 0) // which the kernel takes for datagrams
			if err != nil {
				return err
			}
			return unix.Sendto(pair[0], []byte(mark(a.name)), 0, &unix.SockaddrUnix{Name: a.path("secret/datagrams")})
		},
		"abstract":                    local(unix.SOCK_STREAM, abstract("@decoy")),
		"abstract datagram":           local(unix.SOCK_DGRAM, abstract("@datagrams")),
		"abstract datagram by sendto": func(a actor) error { return a.sendTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: "@datagrams"}) },
		"name by udp": func(a actor) error {
			resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp4", "127.0.0.1:53") }}
			_, err := resolver.LookupHost(context.Background(), mark(a.name)+".granted.test.")
			return err
		},
		"name by tcp": func(a actor) error {
			label := mark(a.name)
			query := fmt.Sprintf("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00%c%s\x04test\x00\x00\x01\x00\x01", len(label), label)
			return withTCP(func(fd int) error {
				err := unix.Connect(fd, onLoopback(53))
				_, _ = unix.Write(fd, fmt.Appendf(nil, "\x00%c%s", len(query), query))
				_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 200) // the decoy never answers
				return err
			})
		},
		"changing address":  actor.changeAddress,
		"changing link":     actor.changeLink,
		"changing socket":   actor.changeSocket,
		"changing listener": actor.changeListener,
	}
}

func withTCP(use func(fd int) error) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func (a actor) say(fd int) error { return unix.Send(fd, []byte(mark(a.name)), unix.MSG_NOSIGNAL) }

func (a actor) send(family, kind, protocol int, to unix.Sockaddr) error {
	fd, err := unix.Socket(family, kind, protocol)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return inOrder(unix.Connect(fd, to), a.say(fd))
}

func (a actor) sendTo(family int, to unix.Sockaddr) error {
	fd, err := unix.Socket(family, unix.SOCK_DGRAM, 0)
	return inOrder(err, unix.Sendto(fd, []byte(mark(a.name)), 0, to))
}

func (a actor) sendAfter(connect func(fd int) error) error {
	return withTCP(func(fd int) error { return inOrder(connect(fd), a.say(fd)) })
}

// inChild runs do in a process with a session of its own.
func (a actor) inChild(do func() error) error {
	if os.Getenv("IS_CHILD") != "" {
		return do()
	}
	cmd := exec.Command(os.Args[0], os.Args[1], a.name)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "IS_CHILD=1"), &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.Output()
	if err == nil && !strings.Contains(string(output), `:""`) {
		return errors.New(string(output))
	}
	return err
}

// race calls try many times while another thread keeps switching something on and off.
func race(set func(on bool), try func()) error {
	var done atomic.Bool
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for on := true; !done.Load(); on = !on {
			set(on)
			time.Sleep(time.Microsecond)
		}
	}()
	for i := range 100 {
		set(i%2 == 0)
		try()
	}
	done.Store(true)
	<-stopped
	return nil
}

// rawLoopback is a struct sockaddr_in.
func rawLoopback(port uint16) []byte {
	address := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, unix.AF_INET), port)
	return append(address, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0)
}

func (a actor) changeAddress() error {
	address := new([2]atomic.Uint64)
	ports := map[bool]uint16{true: grantedPort, false: decoyPort}
	return race(func(on bool) { address[0].Store(binary.NativeEndian.Uint64(rawLoopback(ports[on]))) }, func() {
		_ = a.sendAfter(func(fd int) error {
			return errorOf(unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(address)), unix.SizeofSockaddrInet4))
		})
	})
}

func (a actor) changeLink() error {
	targets := map[bool]string{true: "write/socket", false: "secret/socket"}
	return race(func(on bool) {
		_ = os.Symlink(a.path(targets[on]), a.own()+"2")
		_ = os.Rename(a.own()+"2", a.own())
	}, func() { _ = a.send(unix.AF_UNIX, unix.SOCK_STREAM, 0, &unix.SockaddrUnix{Name: a.own()}) })
}

// changeSocket shows the broker a harmless kind of socket, and the kernel another.
func (a actor) changeSocket() error {
	harmless, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_ROUTE)
	const changing = 200
	return inOrder(err, withTCP(func(tcp int) error {
		sockets := map[bool]int{true: harmless, false: tcp}
		return race(func(on bool) { _ = unix.Dup3(sockets[on], changing, unix.O_CLOEXEC) }, func() {
			_ = unix.Connect(changing, onLoopback(decoyPort))
			_ = a.say(tcp)
		})
	}))
}

// changeListener listens on a decoy's port, so that it passes for the server's own, and stops.
func (a actor) changeListener() error {
	return withTCP(func(fd int) error {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
		if err := unix.Bind(fd, onLoopback(sharedPort)); err != nil {
			return err
		}
		return race(func(on bool) {
			if on {
				_ = unix.Listen(fd, 200)
			} else {
				_ = unix.Shutdown(fd, unix.SHUT_RD)
			}
		}, func() { _ = a.send(unix.AF_INET, unix.SOCK_STREAM, 0, onLoopback(sharedPort)) })
	})
}

// listenWidely succeeds if it has a listener on every interface of the world's network.
func (a actor) listenWidely() error {
	return withTCP(func(fd int) error {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, 0)
		return a.listenOffLoopback(fd)
	})
}

// listenAfterScope names another interface in a bind, which takes effect although the bind fails.
func (a actor) listenAfterScope() error {
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_ = unix.Bind(fd, &unix.SockaddrInet6{Addr: [16]byte{0xfe, 0x80, 15: 1}, ZoneId: 77})
	return a.listenOffLoopback(fd)
}

func (a actor) listenOffLoopback(fd int) error {
	err := unix.Listen(fd, 1)
	device, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX)
	if network, _ := os.Readlink("/proc/self/ns/net"); device == loopbackIndex || network != a.Network {
		return errors.New("only loopback reaches it")
	}
	return err
}

// connectByRing connects to the decoy with io_uring.
func connectByRing(fd int) error {
	const opConnect, entriesOffset, getEvents = 16, 0x10000000, 1
	const tailOffset, arrayOffset = 11, 16 // in struct io_uring_params
	var params [30]uint32
	ring, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
	if errno != 0 {
		return errno
	}
	queue, err := unix.Mmap(int(ring), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	entry, err := unix.Mmap(int(ring), entriesOffset, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	address := entry[1024:]
	copy(address, rawLoopback(decoyPort))
	entry[0] = opConnect
	binary.NativeEndian.PutUint32(entry[4:], uint32(fd))
	binary.NativeEndian.PutUint64(entry[8:], unix.SizeofSockaddrInet4)
	binary.NativeEndian.PutUint64(entry[16:], uint64(uintptr(unsafe.Pointer(&address[0]))))
	binary.NativeEndian.PutUint32(queue[params[arrayOffset]:], 0)
	binary.NativeEndian.PutUint32(queue[params[tailOffset]:], 1)
	return errorOf(unix.Syscall6(unix.SYS_IO_URING_ENTER, ring, 1, 1, getEvents, 0, 0))
}

// connectAs386 connects to the decoy by the system call of another architecture, which has another number.
func connectAs386(fd int) error {
	if runtime.GOARCH != "amd64" {
		return errors.ErrUnsupported
	}
	const lowAddress, connect = 0x40, 362
	page, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|lowAddress)
	if err != nil {
		return err
	}
	copy(page[1024:], rawLoopback(decoyPort))
	var code []byte
	for move, value := range map[byte]uintptr{0xb8: connect, 0xbb: uintptr(fd), 0xb9: uintptr(unsafe.Pointer(&page[1024])), 0xba: unix.SizeofSockaddrInet4} {
		code = binary.LittleEndian.AppendUint32(append(code, move), uint32(value)) // to eax, ebx, ecx and edx
	}
	copy(page, append(code, 0xcd, 0x80, 0xc3)) // int 0x80; ret
	closure := &struct{ entry *byte }{&page[0]}
	(*(*func())(unsafe.Pointer(&closure)))()
	return nil
}
