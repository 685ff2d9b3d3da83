package helper

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// linger is how long the server's descendants may outlive it. The kernel kills
// them when the first process of their namespace exits.
const linger = 100 * time.Millisecond

// superviseServer is for the first process of a pid namespace, which must reap
// orphans and which the default actions of signals do not affect. So the server
// runs as its child. It returns the server's exit status.
func (h *helper) superviseServer() int {
	// This process is not confined, so the server must never reach its memory.
	h.must("protecting the first process", prctl(syscall.PR_SET_DUMPABLE, 0))
	// The keeper signals each process of the tree itself.
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	server := h.startServer()
	h.control.Close()
	for fd := range 3 {
		syscall.Close(fd)
	}
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)

	var status syscall.WaitStatus
	for ended := 0; ended != server; {
		ended = reap(&status)
	}
	gone := make(chan struct{})
	go func() {
		for left := true; left; {
			left = reap(nil) > 0
		}
		close(gone)
	}()
	select {
	case <-gone:
	case <-stopping:
		<-gone // or until the keeper loses patience
	case <-time.After(linger):
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// startServer confines a thread that ends once it has started the server.
func (h *helper) startServer() int {
	started := make(chan int)
	go func() {
		runtime.LockOSThread()
		h.restrictThread()
		pid, err := syscall.ForkExec(h.Path, h.Args, &syscall.ProcAttr{Env: h.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}})
		h.must(StepExec, err)
		started <- pid
	}()
	return <-started
}

// reap waits for a child to exit and returns its pid, or -1 if there is none.
func reap(status *syscall.WaitStatus) int {
	for {
		if pid, err := syscall.Wait4(-1, status, syscall.WALL, nil); !errors.Is(err, syscall.EINTR) {
			return pid
		}
	}
}
