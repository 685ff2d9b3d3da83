package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A system is what the kernel offers. Tests make weaker ones; nothing else can.
type system struct {
	// abi is Landlock's version, or 0.
	abi int
	// Each of these says why something is missing, or is nil.
	noNamespaces, noProcesses, noBroker error
	// takesSockets is whether pidfd_getfd is allowed.
	takesSockets bool
}

var thisSystem = sync.OnceValue(probeSystem)

func probeSystem() system {
	sys := system{noNamespaces: probeNamespaces(), noBroker: probeBroker(), takesSockets: probeTakingSockets()}
	if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		sys.abi = int(abi)
	}
	if sys.noNamespaces == nil {
		sys.noProcesses = probeProc()
	}
	return sys
}

func (sys system) lacks(b Boundary) error {
	switch {
	case sys.abi == 0:
		return errors.New("the kernel has no Landlock, or a container's profile refuses it; use Linux 6.2 or later, with landlock in its lsm= list")
	case b == Files && sys.abi == 1:
		return errors.New("the kernel's Landlock (ABI 1) cannot allow renames or stop truncation; use Linux 6.2 or later")
	case b == Files && sys.abi == 2 && sys.noNamespaces != nil:
		return fmt.Errorf("the kernel's Landlock (ABI 2) cannot stop truncation without namespaces; use Linux 6.2 or later, or note that %w", sys.noNamespaces)
	case b == Network:
		return sys.noBroker
	case b == Metadata, b == Processes && sys.noNamespaces != nil:
		return sys.noNamespaces
	case b == Processes:
		return sys.noProcesses
	}
	return nil
}

func (sys system) lacksLearning() error {
	if sys.noBroker != nil {
		return fmt.Errorf("the sandbox cannot watch the server: %w", sys.noBroker)
	}
	return nil
}

func (sys system) canMask() bool { return sys.noNamespaces == nil }

// namespaces returns the flags of those that a confined server gets.
func (sys system) namespaces() uintptr {
	if sys.noNamespaces != nil {
		return 0
	}
	flags := uintptr(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWIPC)
	if sys.noProcesses == nil {
		flags |= unix.CLONE_NEWPID
	}
	// A socket that the broker makes in its place would be outside the namespace.
	if sys.takesSockets {
		flags |= unix.CLONE_NEWNET
	}
	return flags
}

// probeNamespaces starts a process in namespaces, has it mount something, and
// gives it nothing to run. Ubuntu allows the first and refuses the second.
func probeNamespaces() error {
	// These two take as long to make as all the rest.
	for _, kind := range []string{"net", "ipc"} {
		if limit := "user/max_" + kind + "_namespaces"; setting(limit) == "0" || !exists("/proc/self/ns/"+kind) {
			return fmt.Errorf("there are no %s namespaces; raise the sysctl %s", kind, strings.ReplaceAll(limit, "/", "."))
		}
	}
	self := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	_, err := syscall.ForkExec("/dev/null/nothing", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWUSER | unix.CLONE_NEWPID,
		Unshareflags: unix.CLONE_NEWNS,
		UidMappings:  self(os.Geteuid()),
		GidMappings:  self(os.Getegid()),
	}})
	switch {
	case errors.Is(err, unix.ENOTDIR):
		return nil
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return errors.New("AppArmor denies user namespaces; give mcphost an AppArmor profile that has the userns rule")
	}
	return fmt.Errorf("user namespaces are denied (%w); allow them in the container's profile, or in the sysctl user.max_user_namespaces", err)
}

// probeProc looks for mounts that cover a part of /proc, as containers have.
// The kernel then refuses to mount a new one, which would uncover that part.
func probeProc() error {
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		if len(fields) > 4 && strings.HasPrefix(fields[4], "/proc/") && fields[4] != "/proc/sys/fs/binfmt_misc" && fields[4] != "/proc/fs/nfsd" {
			return fmt.Errorf("a mount covers %s, so the server cannot have a /proc of its own; start the container with /proc unmasked", fields[4])
		}
	}
	return nil
}

func probeBroker() error {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return errors.New("its seccomp filter is written for amd64 and arm64 only")
	}
	if !strings.Contains(setting("kernel/seccomp/actions_avail"), "user_notif") {
		return errors.New("the kernel lacks seccomp's user notification; use one that is built with CONFIG_SECCOMP_FILTER")
	}
	if scope := setting("kernel/yama/ptrace_scope"); scope == "3" || scope == "2" && os.Geteuid() != 0 {
		return errors.New("mcphost may not read the addresses that the server connects to; set the sysctl kernel.yama.ptrace_scope to 1")
	}
	return nil
}

func probeTakingSockets() bool {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(self)
	taken, err := unix.PidfdGetfd(self, self, 0)
	if err != nil {
		return false
	}
	unix.Close(taken)
	return true
}

// setting returns the value of a sysctl, or "".
func setting(name string) string {
	text, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(text))
}

func (sys system) String() string {
	parts := []string{"no Landlock", "a seccomp broker", "namespaces"}
	if sys.abi > 0 {
		parts[0] = fmt.Sprintf("Landlock ABI %d", sys.abi)
	}
	if sys.noBroker != nil {
		parts[1] = "no seccomp broker"
	} else if !sys.takesSockets {
		parts[1] += " that replaces sockets"
	}
	if sys.noNamespaces != nil {
		parts[2] = "no namespaces"
	}
	return strings.Join(parts, ", ")
}
