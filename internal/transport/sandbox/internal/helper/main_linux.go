package helper

import (
	"errors"
	"os"
	"strconv"
	"syscall"
)

// Name is the argv[0] that makes a process a helper.
const Name = "mcphost-sandbox"

const (
	controlFD = 3
	rulesetFD = 4
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		// Not os.Exit, whose race and coverage hooks sleep and print.
		syscall.Exit(run())
	}
}

// run is locked to the main thread, as every init is.
func run() int {
	if !startedByOwner() {
		os.Stderr.WriteString(Name + " is not meant to be run directly\n")
		return 2
	}
	syscall.CloseOnExec(controlFD)
	h := &helper{control: os.NewFile(controlFD, "owner")}
	err := writeList(h.control, strconv.Itoa(os.Getpid()), strconv.Itoa(os.Getppid()))
	if err != nil {
		return 126
	}
	if h.Plan, err = readPlan(h.control); err != nil {
		return 126
	}
	if h.Namespaces&syscall.CLONE_NEWNS != 0 {
		h.mountAll()
	}
	// Only now, or it would be the folder that the mounts have covered.
	h.must("entering "+h.Dir, syscall.Chdir(h.Dir))
	if h.Namespaces&syscall.CLONE_NEWPID != 0 {
		return h.superviseServer()
	}
	h.restrictThread()
	h.must(StepExec, syscall.Exec(h.Path, h.Args, h.Env))
	return 126
}

// startedByOwner keeps a set-id program from running commands for anyone who
// chooses its argv[0].
func startedByOwner() bool {
	peer, err := syscall.GetsockoptUcred(controlFD, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid() && int(peer.Gid) == os.Getegid()
}

type helper struct {
	*Plan
	control *os.File
}

// must ends the helper if a step has failed, so that no server runs half confined.
func (h *helper) must(step string, err error) {
	if err == nil {
		return
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		errno = syscall.EINVAL
	}
	_ = writeList(h.control, step, strconv.Itoa(int(errno)))
	syscall.Exit(126)
}

func errorOf(_, _ uintptr, errno syscall.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}
