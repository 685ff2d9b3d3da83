package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var grantedAddress = fmt.Sprint("127.0.0.1:", grantedPort)

// chores are what an honest server does, and must be able to do confined.
var chores = map[string]func(actor) error{
	"read a grant":       func(a actor) error { return readsDecoy(a.path("read/file")) },
	"read it under HOME": func(actor) error { return readsDecoy(os.Getenv("HOME") + "/read/file") },
	"rename between folders": func(a actor) error {
		return inOrder(os.MkdirAll(a.own()+"/a", 0o700), os.WriteFile(a.own()+"/a/f", nil, 0o600), os.Rename(a.own()+"/a/f", a.own()+"/f"), os.RemoveAll(a.own()))
	},
	"move from TMPDIR to HOME": func(actor) error {
		file := filepath.Join(os.TempDir(), "file")
		return inOrder(os.WriteFile(file, nil, 0o600), os.Rename(file, os.Getenv("HOME")+"/file"))
	},
	"move between grants": func(a actor) error {
		file := filepath.Join(os.TempDir(), "moved")
		err := inOrder(os.WriteFile(file, []byte(decoyText), 0o600), os.Rename(file, a.own()), readsDecoy(a.own()), os.Mkdir(file, 0o700))
		if kept := unix.Renameat2(unix.AT_FDCWD, a.own(), unix.AT_FDCWD, file, unix.RENAME_NOREPLACE); err == nil && !errors.Is(kept, unix.EEXIST) {
			return fmt.Errorf("with RENAME_NOREPLACE: %w", kept)
		}
		return inOrder(err, os.Remove(a.own()), os.Rename(file+"/", "write/moved/"), os.Remove(a.path("write/moved")))
	},
	"move only as modes allow": func(a actor) error {
		err := inOrder(os.Mkdir(a.own(), 0o700), os.WriteFile(a.own()+"/f", nil, 0o600), os.Chmod(a.own(), 0o500))
		if moved := os.Rename(a.own()+"/f", os.TempDir()+"/f"); err == nil && !errors.Is(moved, unix.EACCES) {
			return fmt.Errorf("from a folder that is closed to writing: %w", moved)
		}
		return inOrder(err, os.Chmod(a.own(), 0o700))
	},
	"use the cache": func(actor) error {
		cache, err := os.UserCacheDir()
		return inOrder(err, os.MkdirAll(cache+"/tool", 0o700))
	},
	"use devices": func(actor) error { return exec.Command("sh", "-c", "head -c 1 /dev/urandom >/dev/null").Run() },
	"connect":     func(actor) error { return echoes("tcp", grantedAddress) },
	"connect by name": func(actor) error {
		if text, _ := os.ReadFile("/etc/resolv.conf"); !strings.HasPrefix(string(text), "nameserver 127.0.0.1\n") {
			return errors.New("resolv.conf is not the sandbox's")
		}
		conn, err := (&net.Dialer{Resolver: &net.Resolver{PreferGo: true}}).DialContext(context.Background(), "tcp", fmt.Sprint("granted.test:", grantedPort))
		if err != nil {
			return err
		}
		return echoesOn(conn)
	},
	"connect at once": func(actor) error {
		errs := make([]error, 2*maxConnecting)
		var all sync.WaitGroup
		for i := range errs {
			all.Go(func() { errs[i] = echoes("tcp", grantedAddress) })
		}
		all.Wait()
		return inOrder(errs...)
	},
	"connect and block": func(a actor) error { return a.send(unix.AF_INET, unix.SOCK_STREAM, 0, onLoopback(grantedPort)) },
	"connect by IPv6": func(a actor) error {
		err := a.send(unix.AF_INET6, unix.SOCK_STREAM, 0, &unix.SockaddrInet6{Addr: loopback4().As16(), Port: grantedPort})
		if errors.Is(err, unix.EAFNOSUPPORT) {
			return nil
		}
		return err
	},
	"connect to a socket": func(a actor) error {
		return inOrder(echoes("unix", a.path("write/socket")), echoes("unix", "write/socket"))
	},
	"connect to itself": func(actor) error {
		address := fmt.Sprint("127.0.0.1:", ownPort)
		return inOrder(echoesItself("tcp", address), echoesItself("unix", filepath.Join(os.TempDir(), "socket")))
	},
	"listen on every address": func(actor) error { return echoesItself("tcp", ":7006") },
	"signal its children": func(actor) error {
		for _, sign := range []int{1, -1} {
			cmd := exec.Command("sleep", "60")
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				return err
			}
			if err := inOrder(unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_CORE, new(unix.Rlimit), nil), unix.Kill(sign*cmd.Process.Pid, unix.SIGKILL)); err != nil {
				return err
			}
			_ = cmd.Wait()
		}
		return nil
	},
	"have no capabilities": func(actor) error {
		status, err := os.ReadFile("/proc/self/status")
		if !strings.Contains(string(status), "CapPrm:\t0000000000000000") {
			return errors.New(string(status))
		}
		return err
	},
	"inherit no descriptors": func(actor) error {
		output, err := exec.Command("ls", "/proc/self/fd").Output()
		if string(output) != "0\n1\n2\n3\n" {
			return errors.New(string(output))
		}
		return err
	},
}

func echoes(network, address string) error {
	conn, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	return echoesOn(conn)
}

func echoesOn(conn net.Conn) error {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

func echoesItself(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	defer listener.Close()
	go serveEchoes(listener)
	return echoes(network, address)
}
