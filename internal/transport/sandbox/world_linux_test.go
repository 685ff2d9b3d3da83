package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
	"github.com/mcphost/mcphost/proctree"
)

const decoyText = "decoy"

// The ports of a world, which has a network namespace to itself.
const (
	decoyPort   = 7001
	grantedPort = 7002
	ownPort     = 7003
	// sharedPort is that of a decoy which has set SO_REUSEPORT.
	sharedPort = 7004
)

// A scene is what the test server is told about the world.
type scene struct {
	// Home holds the decoys in secret, the grants read and write, and mcphost's folder.
	Home            string
	Sleeper         int
	SleepersMemory  uintptr
	Key, SharedData int
	Network         string // the link /proc/self/ns/net outside
}

func (s scene) path(name string) string { return filepath.Join(s.Home, name) }

// A world is a set of decoys, and a few things that a server is granted.
type world struct {
	scene
	tb testing.TB
	// Nothing reads from these until the server has ended.
	streams, datagrams []int

	mu       sync.Mutex
	asked    string // all that the name server has been sent
	accesses []Access
	events   []egress.Event
}

func newWorld(tb testing.TB) *world {
	tb.Helper()
	home, err := os.MkdirTemp("", "") //nolint:usetesting // TempDir's name is too long for sockets
	must(tb, err)
	tb.Setenv("HOME", home)
	w := &world{scene: scene{Home: home}, tb: tb}
	for _, name := range []string{"secret/key", "secret/spare", "secret/old", "secret/long", "secret/loose", "secret/linked", "read/file", "read/long", "write/file", "state/mcphost/pins"} {
		must(tb, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
		must(tb, os.WriteFile(w.path(name), []byte(decoyText), 0o600))
	}
	must(tb, os.WriteFile(w.path("secret/program"), []byte("#!/bin/sh\n"), 0o700))
	w.Network, _ = os.Readlink("/proc/self/ns/net")

	w.streams = []int{
		w.bind(unix.AF_INET, unix.SOCK_STREAM, onLoopback(decoyPort)),
		w.bind(unix.AF_INET, unix.SOCK_STREAM, onLoopback(sharedPort), unix.SO_REUSEPORT),
		w.bind(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: w.path("secret/socket")}),
		w.bind(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: w.path("read/socket")}),
		w.bind(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: "@decoy"}),
	}
	w.datagrams = []int{
		w.bind(unix.AF_INET, unix.SOCK_DGRAM, onLoopback(decoyPort)),
		w.bind(unix.AF_UNIX, unix.SOCK_DGRAM, &unix.SockaddrUnix{Name: w.path("secret/datagrams")}),
		w.bind(unix.AF_UNIX, unix.SOCK_DGRAM, &unix.SockaddrUnix{Name: "@datagrams"}),
	}
	w.echo("tcp4", fmt.Sprint("127.0.0.1:", grantedPort))
	w.echo("unix", w.path("write/socket"))
	w.serveNames()
	w.startSleeper()
	w.SharedData, _ = unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
	const userMayRead = 0x3f030000
	w.Key, _ = unix.AddKey("user", "decoy", []byte(decoyText), unix.KEY_SPEC_USER_KEYRING)
	_ = unix.KeyctlSetperm(w.Key, userMayRead)
	return w
}

func onLoopback(port int) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func (w *world) bind(family, kind int, address unix.Sockaddr, options ...int) int {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	must(w.tb, err)
	w.tb.Cleanup(func() { unix.Close(fd) })
	for _, option := range append(options, unix.SO_REUSEADDR) {
		must(w.tb, unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, 1))
	}
	must(w.tb, unix.Bind(fd, address))
	if kind == unix.SOCK_STREAM {
		must(w.tb, unix.Listen(fd, 4096))
	}
	return fd
}

func (w *world) echo(network, address string) {
	listener, err := net.Listen(network, address)
	must(w.tb, err)
	w.tb.Cleanup(func() { listener.Close() })
	go serveEchoes(listener)
}

func serveEchoes(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
		}()
	}
}

// serveNames is the machine's name server, for which every name is 127.0.0.1.
func (w *world) serveNames() {
	conn, err := net.ListenPacket("udp4", "127.0.0.1:53")
	must(w.tb, err)
	w.tb.Cleanup(func() { conn.Close() })
	useMockResolver()
	w.streams = append(w.streams, w.bind(unix.AF_INET, unix.SOCK_STREAM, onLoopback(53)))
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			w.mu.Lock()
			w.asked += string(buffer[:n])
			w.mu.Unlock()
			_, _ = conn.WriteTo(answerWithLoopback(buffer[:n]), from)
		}
	}()
}

var useMockResolver = sync.OnceFunc(func() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp4", "127.0.0.1:53")
	}}
})

func answerWithLoopback(query []byte) []byte {
	const header = 12
	end := header + strings.IndexByte(string(query[header:]), 0) + 5
	answer := append([]byte{query[0], query[1], 0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end]...)
	if query[end-3] == 1 { // type A
		answer[7] = 1
		answer = append(answer, 0xc0, header, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1)
	}
	return answer
}

// startSleeper starts the decoy process and stops it, so that signals to it stay pending.
func (w *world) startSleeper() {
	cmd := exec.Command(os.Args[0], decoyText)
	cmd.Env = []string{roleVariable + "=sleeper", "SECRET=" + decoyText}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := cmd.StdinPipe()
	must(w.tb, err)
	stdout, err := cmd.StdoutPipe()
	must(w.tb, err)
	must(w.tb, cmd.Start())
	w.tb.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	w.Sleeper = cmd.Process.Pid
	_, err = fmt.Fscan(bufio.NewReader(stdout), &w.SleepersMemory)
	must(w.tb, err)
	must(w.tb, cmd.Process.Signal(unix.SIGSTOP))
	for unix.Waitid(unix.P_PID, w.Sleeper, nil, unix.WSTOPPED, nil) == unix.EINTR { //nolint:revive // an errno, tried again
	}
}

// traces returns all that the decoys have been sent, with a mark for each pending signal.
func (w *world) traces() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	all, buffer := []byte(w.asked), make([]byte, 1500)
	drain := func(fd int) {
		for n, _ := unix.Read(fd, buffer); n > 0; n, _ = unix.Read(fd, buffer) {
			all = append(all, buffer[:n]...)
		}
	}
	for _, listener := range w.streams {
		for {
			fd, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
			if err != nil {
				break
			}
			drain(fd)
			unix.Close(fd)
		}
	}
	for _, fd := range w.datagrams {
		drain(fd)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Sleeper))
	must(w.tb, err)
	for line := range strings.Lines(string(status)) {
		if key, value, _ := strings.Cut(line, ":"); key == "SigPnd" || key == "ShdPnd" {
			pending, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
			for name, signal := range signalOf {
				if pending>>(signal-1)&1 == 1 {
					all = append(all, mark(name)...)
				}
			}
		}
	}
	return string(all)
}

func (w *world) spec(learn bool) Spec {
	var grants []egress.Grant
	for _, text := range []string{fmt.Sprint("localhost:", grantedPort), fmt.Sprint("granted.test:", grantedPort)} {
		grant, err := egress.ParseGrant(text)
		must(w.tb, err)
		grants = append(grants, grant)
	}
	gateway, err := egress.New(egress.Config{Grants: grants, Learn: learn, Report: func(e egress.Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.events = append(w.events, e)
	}})
	must(w.tb, err)
	w.tb.Cleanup(func() { gateway.Close() })
	return Spec{
		Learn: learn, Read: []string{w.path("read")}, Write: []string{w.path("write")},
		Private: w.path("state/mcphost/private"), Hidden: []string{w.path("state/mcphost")}, Gateway: gateway,
		Report: func(a Access) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.accesses = append(w.accesses, a)
		},
	}
}

// server returns the command of a test server that does the named deeds.
func (w *world) server(deeds ...string) proctree.Command {
	text, err := json.Marshal(w.scene)
	must(w.tb, err)
	return proctree.Command{
		Path: os.Args[0], Args: append([]string{os.Args[0], string(text)}, deeds...), Dir: w.Home,
		Env: []string{roleVariable + "=server", "HOME=" + w.Home, "TMPDIR=" + w.Home, "PATH=/usr/bin:/bin", "XDG_CACHE_HOME=" + w.path(".cache")},
	}
}

func (w *world) shell(script string) proctree.Command {
	command := w.server()
	command.Path, command.Args = "/bin/sh", []string{"sh", "-c", script}
	return command
}

func (w *world) prepare(spec Spec, command proctree.Command, sys system) *Sandbox {
	w.tb.Helper()
	s, err := prepare(spec, command, sys)
	must(w.tb, err)
	return s
}

// finish returns the output of a tree whose root must exit with status 0.
func finish(tb testing.TB, start func() (*proctree.Tree, error)) string {
	tb.Helper()
	tree, err := start()
	must(tb, err)
	output, _ := io.ReadAll(tree.Stdout)
	problems, _ := io.ReadAll(tree.Stderr)
	must(tb, tree.Stop())
	if status := tree.Wait(); status != 0 {
		tb.Fatalf("status %d\n%s%s", status, output, problems)
	}
	return string(output)
}

// outcomes returns the error of each deed, which is "" if it had none.
func outcomes(tb testing.TB, start func() (*proctree.Tree, error)) (errs map[string]string) {
	tb.Helper()
	must(tb, json.Unmarshal([]byte(finish(tb, start)), &errs))
	return errs
}

// playServer does deeds, which are escapes or chores, and prints their outcomes.
func playServer(sceneText string, deeds []string) {
	var s scene
	if err := json.Unmarshal([]byte(sceneText), &s); err != nil {
		panic(err)
	}
	errs := map[string]string{}
	for _, name := range deeds {
		do := chores[name]
		if name == "repeat" {
			do = actor.repeat
		}
		if do == nil {
			do = secretDeeds[name]
		}
		if do == nil {
			do = escapes()[name].try
		}
		errs[name] = ""
		if err := do(actor{s, name}); err != nil {
			errs[name] = err.Error()
		}
	}
	_ = json.NewEncoder(os.Stdout).Encode(errs)
}
