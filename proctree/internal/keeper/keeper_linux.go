package keeper

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/mcphost/mcphost/proctree/internal/grace"
)

// A keeper reaps and signals from one goroutine. A child's pid is not recycled
// until it is reaped, so the keeper can signal its own children by number.
type keeper struct {
	control     *os.File
	childExited chan os.Signal
	stop        chan os.Signal

	root int // 0 once reaped
}

// report ignores failure: the tree must be ended even if the owner is dead.
func (k *keeper) report(n int) {
	_, _ = k.control.Write(appendNumber(nil, n))
}

// keep returns when the whole tree is gone.
func (k *keeper) keep() {
	go func() {
		_, _ = k.control.Read(make([]byte, 1))
		k.stop <- syscall.SIGTERM
	}()
	if k.awaitRoot() || k.goneWithin(grace.AfterRoot) {
		return
	}
	k.terminate()
	if k.goneWithin(grace.AfterTerm) {
		return
	}
	for began := time.Now(); ; {
		k.kill()
		if k.reap() {
			return
		}
		select {
		case <-k.childExited:
		case <-time.After(grace.Retry(began)):
		}
	}
}

// awaitRoot returns when the root has exited or has outstayed a request to
// stop, and reports whether the tree is gone.
func (k *keeper) awaitRoot() (gone bool) {
	var overdue <-chan time.Time
	for {
		if gone := k.reap(); gone || k.root == 0 {
			return gone
		}
		select {
		case <-k.childExited:
		case <-k.stop:
			if overdue == nil {
				// The wait that follows in keep makes up the rest.
				overdue = time.After(grace.AfterEOF - grace.AfterRoot)
			}
		case <-overdue:
			return false
		}
	}
}

func (k *keeper) goneWithin(limit time.Duration) bool {
	timeout := time.After(limit)
	for !k.reap() {
		select {
		case <-k.childExited:
		case <-timeout:
			return false
		}
	}
	return true
}

// reap collects dead children and reports whether no child is left, which for
// a subreaper proves that no descendant is.
func (k *keeper) reap() (gone bool) {
	// Bounded, so that an endless supply of orphans cannot hold up the steps.
	for range 256 {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		if pid == k.root {
			k.root = 0
			k.report(exitStatus(status))
		}
	}
	select {
	case k.childExited <- syscall.SIGCHLD:
	default:
	}
	return false
}

func exitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// terminate follows SIGTERM with SIGCONT, so that a stopped process sees it.
func (k *keeper) terminate() {
	w := newWalk(0, syscall.SIGTERM, syscall.SIGCONT)
	for _, child := range w.children(os.Getpid()) {
		if w.signalChild(child) {
			continue
		}
		// Without a pidfd, the only safe way to reach deeper is through the
		// group that the child leads, if it leads one.
		for _, sig := range w.after {
			if syscall.Kill(-child, sig) != nil {
				_ = syscall.Kill(child, sig)
			}
		}
	}
}

// kill needs no pidfd to finish: each round makes the keeper the parent of the
// next generation.
func (k *keeper) kill() {
	w := newKillingWalk()
	for _, child := range w.children(os.Getpid()) {
		if !w.signalChild(child) {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
		killGroupOfZombie(child)
	}
}

// killGroupOfZombie catches a process that forks and exits faster than it can
// be found, since no fork escapes a signal to its group. A zombie keeps its
// group's id from being recycled, and a group never spans sessions, so it
// holds only descendants, unless it is the keeper's own.
func killGroupOfZombie(child int) {
	const byPID = 1
	var info [32]int32 // siginfo_t, whose first field is the signal
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, byPID, uintptr(child), uintptr(unsafe.Pointer(&info)),
		syscall.WEXITED|syscall.WNOHANG|syscall.WNOWAIT, 0, 0)
	if errno != 0 || info[0] == 0 {
		return
	}
	if group, err := syscall.Getpgid(child); err == nil && group > 1 && group != syscall.Getpgrp() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}
