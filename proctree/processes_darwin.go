package proctree

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/proctree/internal/lineage"
)

const (
	ioctlBufferedBytes = 0x4004667f // FIONREAD
	stateZombie        = 5          // SZOMB

	// rescanInterval bounds how long a process must stay attached to the tree
	// in order to be remembered once it detaches.
	rescanInterval = time.Second
)

type processes = supervisor

// A session is a root that leads its own session, and its known descendants.
type session struct {
	root *os.Process

	mu       sync.Mutex
	unreaped int // the root's pid, or 0 once it may be recycled
	lineage  lineage.Tree
	live     []lineage.Process
}

func launch(cmd Command, files stdio) (*processes, error) {
	root, err := os.StartProcess(cmd.Path, cmd.Args, &os.ProcAttr{
		Dir:   cmd.Dir,
		Env:   cmd.Env,
		Files: files[:],
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, explainExecError(cmd.Path, errno)
	}
	if err != nil {
		return nil, err
	}
	return supervise(&session{root: root, unreaped: root.Pid}), nil
}

func (s *session) waitForRoot() int {
	s.watchRoot()
	// The last look at the root's group while its id is certain to be ours.
	s.mu.Lock()
	s.rescan()
	s.unreaped = 0
	s.mu.Unlock()
	state, err := s.root.Wait()
	if err != nil {
		return 1 // the program ignores SIGCHLD, so the status is lost
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// watchRoot rescans until the root exits, and does not reap it. If it returns
// early for want of a kqueue, the root is still followed by its start time.
func (s *session) watchRoot() {
	queue, err := unix.Kqueue()
	if err != nil {
		return
	}
	defer unix.Close(queue)
	exit := []unix.Kevent_t{{Ident: uint64(s.root.Pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	if _, err := unix.Kevent(queue, exit, nil, nil); err != nil {
		return
	}
	timeout := unix.NsecToTimespec(int64(rescanInterval))
	for {
		n, err := unix.Kevent(queue, nil, exit, &timeout)
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		s.alive()
	}
}

// rescan keeps the last result if the table cannot be read.
func (s *session) rescan() {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return
	}
	table := make([]lineage.Process, len(rows))
	for i := range rows {
		table[i] = processOf(&rows[i])
	}
	s.live = s.lineage.Update(table, s.unreaped)
}

func processOf(row *unix.KinfoProc) lineage.Process {
	return lineage.Process{
		ID:     lineage.ID{PID: int(row.Proc.P_pid), Started: row.Proc.P_starttime.Nano()},
		Parent: int(row.Eproc.Ppid),
		Group:  int(row.Eproc.Pgid),
		Zombie: row.Proc.P_stat == stateZombie,
	}
}

// forEach looks each member up again just before calling do, in case its pid
// has been recycled since the scan.
func (s *session) forEach(do func(lineage.Process)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rescan()
	for _, member := range s.live {
		row, err := unix.SysctlKinfoProc("kern.proc.pid", member.PID)
		if err == nil && processOf(row).ID == member.ID {
			do(processOf(row))
		}
	}
}

func (s *session) terminate() {
	s.forEach(func(p lineage.Process) {
		_ = unix.Kill(p.PID, unix.SIGTERM)
		_ = unix.Kill(p.PID, unix.SIGCONT)
	})
}

// kill first freezes whole groups, so that the next scan misses no new fork.
func (s *session) kill() {
	s.forEach(func(p lineage.Process) {
		if p.Group > 1 {
			_ = unix.Kill(-p.Group, unix.SIGSTOP)
		}
	})
	s.forEach(func(p lineage.Process) { _ = unix.Kill(p.PID, unix.SIGKILL) })
}

func (s *session) alive() (pids []int) {
	s.forEach(func(p lineage.Process) { pids = append(pids, p.PID) })
	slices.Sort(pids)
	return pids
}

func (s *session) release() error { return nil }
