package keeper

import (
	"errors"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/mcphost/mcphost/proctree/internal/grace"
)

// A pidfd refers to one process for good, whatever becomes of its pid.
type pidfd int

// pidfdSyscall adjusts a system call's number, which package syscall predates.
func pidfdSyscall(number uintptr) uintptr {
	switch runtime.GOARCH {
	case "mips", "mipsle":
		return 4000 + number
	case "mips64", "mips64le":
		return 5000 + number
	}
	return number
}

func openPidfd(pid int) (pidfd, bool) {
	fd, _, errno := syscall.RawSyscall(pidfdSyscall(434), uintptr(pid), 0, 0)
	return pidfd(fd), errno == 0
}

func (fd pidfd) signal(sig syscall.Signal) error {
	if _, _, errno := syscall.RawSyscall6(pidfdSyscall(424), uintptr(fd), uintptr(sig), 0, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// holdsPid reports whether the process is still unreaped, so that its pid has
// meant this process ever since the pidfd was opened.
func (fd pidfd) holdsPid() bool {
	err := fd.signal(0)
	return err == nil || errors.Is(err, syscall.EPERM)
}

// A walk signals subtrees. A pid read from /proc is only a lead: the walk
// opens a pidfd, then proves that the process belongs, and signals the pidfd.
type walk struct {
	children func(pid int) []int
	before   syscall.Signal   // sent on the way down, unless 0
	after    []syscall.Signal // sent on the way up: deepest first
	deadline time.Time        // for descending into a tree that keeps growing
}

func newWalk(before syscall.Signal, after ...syscall.Signal) *walk {
	return &walk{childLister(), before, after, time.Now().Add(grace.AfterTerm / 2)}
}

// newKillingWalk freezes each parent, or it could replace its dying children.
func newKillingWalk() *walk {
	return newWalk(syscall.SIGSTOP, syscall.SIGKILL)
}

// signalChild signals the subtree of an unreaped child of this process, and
// reports whether the child itself was reached.
func (w *walk) signalChild(pid int) bool {
	return w.signalIf(pid, func() bool { return true })
}

func (w *walk) signalIf(pid int, belongs func() bool) (reached bool) {
	fd, ok := openPidfd(pid)
	if !ok {
		return false
	}
	defer syscall.Close(int(fd))
	if !belongs() {
		return false
	}
	_ = fd.signal(w.before)
	if time.Now().Before(w.deadline) {
		for _, child := range w.children(pid) {
			w.signalIf(child, func() bool {
				stat, ok := readStat(child)
				return ok && stat.parent == pid && fd.holdsPid()
			})
		}
	}
	for _, sig := range w.after {
		reached = fd.signal(sig) == nil || reached
	}
	return reached
}

// KillSession is the owner's stand-in for a keeper that is dead or stuck. It
// kills the keeper's children, the rest of its session, and their descendants.
// The keeper must be an unreaped child of the caller: its pid cannot have been
// recycled then, and a session is entered only by birth.
func KillSession(keeper int) {
	w := newKillingWalk()
	for pid, stat := range readTable() {
		if pid != keeper && stat.tiedTo(keeper) {
			w.signalIf(pid, func() bool {
				stat, ok := readStat(pid)
				return ok && stat.tiedTo(keeper)
			})
		}
	}
}

// Alive lists the running processes that KillSession would aim at.
func Alive(keeper int) []int {
	table := readTable()
	var alive []int
	for pid, stat := range table {
		// Bounded, since a table that is read over time may hold a cycle.
		ancestor, found := stat, true
		for steps := len(table); found && steps > 0 && !ancestor.tiedTo(keeper); steps-- {
			ancestor, found = table[ancestor.parent]
		}
		if pid != keeper && !stat.dead && ancestor.tiedTo(keeper) {
			alive = append(alive, pid)
		}
	}
	slices.Sort(alive)
	return alive
}
