package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/transport/sandbox/internal/helper"
	"github.com/mcphost/mcphost/proctree"
)

// setupTime bounds the helper's work, which takes milliseconds unless a mount hangs.
const setupTime = 30 * time.Second

func (s *Sandbox) start(command proctree.Command) (*proctree.Tree, error) {
	tree, control, err := s.startHelper(command.Dir)
	if err != nil {
		// Flattened, so that it does not read as "command not found".
		return nil, errors.New("starting the sandbox: " + err.Error())
	}
	defer control.Close()
	if err := s.direct(control, command); err != nil {
		_ = tree.Stop()
		_, _ = io.Copy(io.Discard, io.MultiReader(tree.Stdout, tree.Stderr))
		return nil, errors.New("starting the sandbox: " + explainFailure(err, command).Error())
	}
	return tree, nil
}

func (s *Sandbox) namespaces() uintptr {
	if s.spec.Learn {
		return 0
	}
	return s.system.namespaces()
}

func (s *Sandbox) startHelper(dir string) (*proctree.Tree, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(pair[0], true)
	control, helperEnd := os.NewFile(uintptr(pair[0]), "helper"), os.NewFile(uintptr(pair[1]), "owner")
	defer helperEnd.Close()
	files := []*os.File{helperEnd}
	if !s.spec.Learn {
		ruleset, err := newRuleset(s.grants, s.system.abi)
		if err != nil {
			control.Close()
			return nil, nil, err
		}
		defer ruleset.Close()
		files = append(files, ruleset)
	}
	// The helper is not yet confined, so the server's environment must not reach it.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, "LD_") })
	tree, err := proctree.Start(proctree.Command{
		Path: "/proc/self/exe", Args: []string{helper.Name}, Env: append(env, "GOMAXPROCS=1"), Dir: dir,
		ExtraFiles: files, Namespaces: s.namespaces(),
	})
	if err != nil {
		control.Close()
		return nil, nil, err
	}
	return tree, control, nil
}

// direct has the helper confine itself and run the command.
func (s *Sandbox) direct(control *os.File, command proctree.Command) error {
	_ = control.SetDeadline(time.Now().Add(setupTime))
	c := confinement{learn: s.spec.Learn, abi: s.system.abi, namespaces: s.namespaces(), takesSockets: s.system.takesSockets}
	var err error
	if c.root, c.keeper, err = helper.Greeting(control); err != nil {
		return err
	}
	plan := s.plan(command)
	plan.Filter = c.filter().bytes()
	if err := helper.Send(control, plan); err != nil {
		return err
	}
	descriptors, err := helper.Descriptors(control)
	if err != nil {
		return err
	}
	b, err := s.newBroker(c, descriptors)
	if err != nil {
		return err
	}
	go b.serve()
	return helper.Outcome(control)
}

// newBroker takes over the helper's descriptors, even if it fails.
func (s *Sandbox) newBroker(c confinement, descriptors []int) (*broker, error) {
	var files [helper.MaxDescriptors]*os.File
	for i := helper.Relay; i < len(descriptors); i++ {
		files[i] = os.NewFile(uintptr(descriptors[i]), "socket")
	}
	defer files[helper.Relay].Close()
	defer files[helper.DNS].Close()
	b := &broker{
		confinement: c, spec: s.spec, grants: s.grants, listener: descriptors[helper.Notifications],
		watcher:   &watcher{s.grants, s.routine(), s.spec.Report},
		listeners: &ownListeners{all: c.has(unix.CLONE_NEWNET), tied: !c.learn, diag: files[helper.Diag]},
		queued:    make(chan struct{}, maxQueued), connecting: make(chan struct{}, maxConnecting),
	}
	var err error
	if b.relay, err = newRelay(files[helper.Relay]); err == nil && c.has(unix.CLONE_NEWNET) {
		err = b.relay.serveDatagrams(files[helper.DNS], s.spec.Gateway)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (s *Sandbox) plan(command proctree.Command) *helper.Plan {
	g := s.grants
	plan := &helper.Plan{Path: command.Path, Dir: command.Dir, Args: command.Args, Env: command.Env, Confine: !s.spec.Learn, Namespaces: s.namespaces()}
	if plan.Namespaces == 0 {
		return plan
	}
	plan.Writable, plan.Masked, plan.Private = g.write, g.masked, g.private
	rights := handled(s.system.abi).Handled_access_fs
	plan.ProcRights = readRights
	// Chromium writes id maps for its own sandbox. The owner of /proc/sys could write that too.
	if info, err := os.Stat("/proc/sys"); err == nil && os.Geteuid() != 0 && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		plan.ProcRights |= rights & (unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE)
	}
	if s.hasOwnSharedMemory() {
		plan.SharedMemoryRights = rights & writeRights
	}
	return plan
}

// hasOwnSharedMemory reports whether the server gets an empty /dev/shm. It does
// not if that would cover something which it was granted.
func (s *Sandbox) hasOwnSharedMemory() bool {
	return s.system.namespaces() != 0 && isFolder("/dev/shm") &&
		!slices.ContainsFunc(slices.Concat(s.grants.read, s.grants.write), func(path string) bool { return within(path, "/dev/shm") })
}

func explainFailure(err error, command proctree.Command) error {
	failure, ok := errors.AsType[*helper.Failure](err)
	if !ok {
		return err
	}
	switch step, errno := failure.Step, failure.Errno; {
	case step == helper.StepExec && errno == unix.EACCES:
		return fmt.Errorf("cannot run %q: %w; grant the folder of its interpreter or loader with --sandbox-read", command.Path, errno)
	case step == helper.StepExec && errno == unix.ENOENT:
		return fmt.Errorf("cannot run %q: its #! interpreter or its loader does not exist", command.Path)
	case step == helper.StepExec:
		return fmt.Errorf("cannot run %q: %w", command.Path, errno)
	case step == helper.StepFilter && errno == unix.EBUSY:
		return errors.New("the network boundary is missing: another program holds the only seccomp listener, as WSL2 does with mirrored networking; run mcphost outside of it")
	}
	return fmt.Errorf("%w; run mcphost sandbox check", err)
}
