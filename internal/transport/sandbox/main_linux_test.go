package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// roleVariable makes the test binary something other than a test.
const roleVariable = "SANDBOX_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "isolate":
		panic(finishIsolation())
	case "server":
		playServer(os.Args[1], os.Args[2:])
	case "sleeper":
		_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0)
		fmt.Printf("%p\n", &sleepersMemory)
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		os.Exit(m.Run())
	}
	syscall.Exit(0) // without the race detector's pause
}

var sleepersMemory = [5]byte([]byte(decoyText))

// The users that an isolated test can run as.
const (
	root     = 0
	ordinary = 1000
)

// isolate runs the test again as uid, in a network namespace that has only
// loopback, with a scratch HOME and an empty environment. It returns true there.
func isolate(t *testing.T, uid int) bool {
	t.Helper()
	if os.Getenv(roleVariable) == "isolated" {
		return true
	}
	t.Parallel()
	var pattern []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(name)+"$")
	}
	output := runIsolated(t, uid, "-test.v", "-test.run="+strings.Join(pattern, "/"), fmt.Sprint("-test.short=", testing.Short()))
	if strings.Contains(output, "--- SKIP: "+t.Name()+" ") {
		t.Skip(output)
	}
	t.Log(output)
	return false
}

func runIsolated(tb testing.TB, uid int, flags ...string) (output string) {
	tb.Helper()
	if err := errors.Join(thisSystem().supports(false), thisSystem().noNamespaces); err != nil {
		tb.Skip(err)
	}
	// Not TempDir, whose long name would leave no room for a Unix socket's.
	scratch, err := os.MkdirTemp("", "sb") //nolint:usetesting // see above
	must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(scratch) })
	hostUID, hostGID := os.Geteuid(), os.Getegid()
	if hostUID == root && uid != root && os.Chown(scratch, 65534, 65534) == nil {
		hostUID, hostGID = 65534, 65534
	}
	// That user may be unable to reach the folder that the binary was built in.
	self, err := os.Executable()
	must(tb, err)
	reachable := filepath.Join(scratch, "test")
	if os.Link(self, reachable) != nil {
		must(tb, exec.Command("cp", self, reachable).Run())
	}
	must(tb, os.Chmod(reachable, 0o755))

	cmd := exec.Command(reachable, append(flags, "-test.timeout=5m")...)
	cmd.Dir = scratch
	cmd.Env = []string{roleVariable + "=isolate", "HOME=" + scratch, "TMPDIR=" + scratch, "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: hostUID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: hostGID, Size: 1}},
		Credential:  &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid), NoSetGroups: true},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	text, err := cmd.CombinedOutput()
	// Indented, so that tools which read "go test -v" do not count the test twice.
	output = "\n| " + strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\n| ")
	if err != nil {
		tb.Fatal(err, output)
	}
	return output
}

// finishIsolation sets up loopback, and runs the binary again without the capability for that.
func finishIsolation() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	lo, _ := unix.NewIfreq("lo")
	lo.SetUint16(unix.IFF_UP)
	if err := errors.Join(
		unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo),
		os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0),
		unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
		os.Setenv(roleVariable, "isolated"),
	); err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], os.Args, os.Environ())
}

// A weakening describes a kernel that offers less than this one.
type weakening struct {
	abi                                 int
	noNamespaces, noProcesses, noTaking bool
}

func (w weakening) apply(tb testing.TB) system {
	tb.Helper()
	sys := thisSystem()
	if w.abi > sys.abi {
		tb.Skipf("the kernel has Landlock ABI %d", sys.abi)
	}
	if w.abi != 0 {
		sys.abi = w.abi
	}
	if w.noNamespaces {
		sys.noNamespaces = errors.New("no namespaces")
	}
	if w.noProcesses {
		sys.noProcesses = errors.New("no new /proc")
	}
	sys.takesSockets = sys.takesSockets && !w.noTaking
	if err := sys.supports(false); err != nil {
		tb.Skip(err)
	}
	return sys
}

var kernels = map[string]weakening{
	"all":                        {},
	"no namespaces":              {noNamespaces: true},
	"no pidfd_getfd":             {noTaking: true},
	"abi 2":                      {abi: 2},
	"abi 3":                      {abi: 3},
	"abi 3, masked proc":         {abi: 3, noProcesses: true},
	"abi 3, no namespaces":       {abi: 3, noNamespaces: true},
	"abi 3, as in Docker":        {abi: 3, noNamespaces: true, noTaking: true},
	"abi 4, as in Ubuntu 24.04":  {abi: 4, noNamespaces: true},
	"abi 6, no namespaces":       {abi: 6, noNamespaces: true},
	"abi 9, as in a late Docker": {abi: 9, noNamespaces: true, noTaking: true},
}

// asEachUser runs a test isolated, as root and as an ordinary user.
func asEachUser(t *testing.T, test func(*testing.T)) {
	t.Helper()
	for name, uid := range map[string]int{"root": root, "user": ordinary} {
		t.Run(name, func(t *testing.T) {
			if isolate(t, uid) {
				test(t)
			}
		})
	}
}

// onEachKernel leaves out most of them under -short.
func onEachKernel(t *testing.T, test func(*testing.T, system)) {
	t.Helper()
	for name, w := range kernels {
		if !testing.Short() || name == "all" || name == "abi 3, as in Docker" {
			t.Run(name, func(t *testing.T) { test(t, w.apply(t)) })
		}
	}
}
