package keeper

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/mcphost/mcphost/proctree/internal/control"
)

// Name is the argv[0] that makes a process a keeper.
const Name = "proctree-keeper"

const (
	controlFD           = 3
	prSetChildSubreaper = 36
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		// Not os.Exit, whose race and coverage hooks sleep and print.
		syscall.Exit(run())
	}
}

// run stays on the main thread, as every init does. It must: the root's
// parent-death signal is tied to the thread that started it.
func run() int {
	if !startedByOwner() {
		os.Stderr.WriteString(Name + " is not meant to be run directly\n")
		return 2
	}
	k := &keeper{
		control:     os.NewFile(controlFD, "owner"),
		childExited: make(chan os.Signal, 1),
		stop:        make(chan os.Signal, 1),
	}
	request, err := control.ReadRequest(k.control)
	if err != nil {
		return 1
	}
	lastFD := controlFD + request.ExtraFiles
	closeInherited(lastFD)
	k.handleSignals(request)
	if k.root, err = startRoot(request); err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		k.report(int(errno))
		k.report(0)
		return 1
	}
	holdOutputOpen()
	letGo(lastFD)
	k.report(0)
	k.keep()
	k.report(0)
	return 0
}

// startedByOwner keeps a set-id program from running commands for anyone who
// chooses its argv[0].
func startedByOwner() bool {
	peer, err := syscall.GetsockoptUcred(controlFD, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid() && int(peer.Gid) == os.Getegid()
}

// closeInherited drops the descriptors that leaked into the owner from its
// parent. Those of the Go runtime are told apart by close-on-exec.
func closeInherited(lastFD int) {
	for fd := controlFD; fd <= lastFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	for _, fd := range numbersIn("/proc/self/fd") {
		flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
		if fd > lastFD && errno == 0 && flags&syscall.FD_CLOEXEC == 0 {
			syscall.Close(fd)
		}
	}
}

// handleSignals also restores the owner's ignored signals, most of which the
// Go runtime has taken over, so that the root inherits them.
func (k *keeper) handleSignals(request control.Request) {
	signal.Notify(k.stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	for _, sig := range request.IgnoredSignals() {
		signal.Ignore(sig)
	}
	// Last, because ignoring SIGCHLD would lose the root's status.
	signal.Notify(k.childExited, syscall.SIGCHLD)
}

func startRoot(request control.Request) (int, error) {
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		return 0, errno
	}
	attr := &syscall.ProcAttr{
		Dir:   request.Dir,
		Env:   request.Env,
		Files: []uintptr{0, 1, 2},
		// In a group of its own, a script's "kill 0" misses the keeper.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Cloneflags: request.Namespaces},
	}
	for i := range request.ExtraFiles {
		attr.Files = append(attr.Files, uintptr(controlFD+1+i))
	}
	if request.Namespaces&syscall.CLONE_NEWUSER != 0 {
		return startInUserNamespace(request, attr)
	}
	return syscall.ForkExec(request.Path, request.Args, attr)
}

// holdOutputOpen keeps a reader on stdout and stderr. Otherwise a process that
// logs while it cleans up would die of SIGPIPE once the owner has hung up.
func holdOutputOpen() {
	for _, path := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		_, _ = syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	}
}

// letGo releases what the keeper held only to pass on to the root, and takes
// a name that is clearer in ps than "exe".
func letGo(lastFD int) {
	for fd := range lastFD + 1 {
		if fd != controlFD {
			syscall.Close(fd)
		}
	}
	_ = syscall.Chdir("/")
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
}
