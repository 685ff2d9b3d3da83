package proctree

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/proctree/internal/control"
	"github.com/mcphost/mcphost/proctree/internal/grace"
	"github.com/mcphost/mcphost/proctree/internal/keeper"
)

const (
	ioctlBufferedBytes = unix.TIOCINQ

	// stdoutCapacity moves large replies about a third faster than the default
	// of 64 KiB. More gains little, and draws on the user's quota for all pipes.
	stdoutCapacity = 256 << 10
)

var errKeeperLost = errors.New("the process tree's keeper was killed, so a detached process may have survived")

// kept is the owner's side of a keeper, which does the work unless it is killed
// or stopped.
type kept struct {
	keeper  *os.Process
	control *os.File

	// mu holds off the reaping of the keeper, because its pid identifies the
	// tree only until then.
	mu     sync.Mutex
	reaped bool
}

func launch(cmd Command, files stdio) (processes, error) {
	_, _ = unix.FcntlInt(files[1].Fd(), unix.F_SETPIPE_SZ, stdoutCapacity)
	p, err := startKeeper(files, cmd.ExtraFiles)
	if err != nil {
		// Flattened, so that a missing /proc does not read as "command not found".
		return nil, errors.New("starting its keeper: " + err.Error())
	}
	errno, err := control.Launch(p.control, control.Request{
		Path: cmd.Path, Dir: cmd.Dir, Args: cmd.Args, Env: cmd.Env, Ignored: keeper.IgnoredSignals(),
		ExtraFiles: len(cmd.ExtraFiles), Namespaces: cmd.Namespaces,
	})
	if err == nil && errno == 0 {
		return p, nil
	}
	p.BeginStop()
	_ = p.AwaitRest()
	if err != nil {
		return nil, fmt.Errorf("its keeper failed: %w", err)
	}
	return nil, explainExecError(cmd.Path, errno)
}

func startKeeper(files stdio, extra []*os.File) (*kept, error) {
	if err := keeper.CheckProc(); err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	ownEnd, keeperEnd := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "owner")
	defer keeperEnd.Close()
	process, err := os.StartProcess("/proc/self/exe", []string{keeper.Name}, &os.ProcAttr{
		Env:   keeperEnvironment(),
		Files: append(append(files[:], keeperEnd), extra...),
		// A session of its own shields it from signals to our process group,
		// and marks the tree in case the keeper is lost.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		ownEnd.Close()
		return nil, err
	}
	return &kept{keeper: process, control: ownEnd}, nil
}

// keeperEnvironment keeps only what a dynamically linked program needs to load.
func keeperEnvironment() []string {
	env := []string{"GOMAXPROCS=1"}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "LD_") {
			env = append(env, entry)
		}
	}
	return env
}

func (p *kept) AwaitRoot() int {
	status, err := control.ReadStatus(p.control)
	if err != nil {
		// The kernel kills the root when the keeper dies.
		return 128 + int(unix.SIGKILL)
	}
	return status
}

func (p *kept) AwaitRest() (err error) {
	defer p.control.Close()
	if !control.ReadGone(p.control) {
		err = errKeeperLost
		if p.awaitKeeperExit() {
			err = cmp.Or(survivorsError(p.sweep()), err)
		}
	}
	p.mu.Lock()
	p.reaped = true
	p.mu.Unlock()
	// An error means that the program ignores SIGCHLD, and there is no zombie.
	_, _ = p.keeper.Wait()
	return err
}

// awaitKeeperExit reports whether the keeper is left as our zombie.
func (p *kept) awaitKeeperExit() bool {
	for {
		err := unix.Waitid(unix.P_PID, p.keeper.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err == nil
		}
	}
}

// sweep ends what a dead keeper has left behind.
func (p *kept) sweep() []int {
	deadline := time.Now().Add(grace.AfterTerm)
	for {
		keeper.KillSession(p.keeper.Pid)
		survivors := p.Alive()
		if len(survivors) == 0 || time.Now().After(deadline) {
			return survivors
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (p *kept) BeginStop() {
	// Failures mean that the keeper has finished already.
	if raw, err := p.control.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
	}
	_ = p.keeper.Signal(unix.SIGCONT)
}

func (p *kept) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		keeper.KillSession(p.keeper.Pid)
		_ = p.keeper.Signal(unix.SIGCONT)
	}
}

func (p *kept) Alive() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaped {
		return nil
	}
	return keeper.Alive(p.keeper.Pid)
}
