//go:build interop

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/mcptest"
)

func init() { roles["isolate"] = runIsolate }

// isolatedID is the user and group inside the namespace. It stands for whoever runs
// the tests, and is not 0 because PostgreSQL and others refuse to run as root.
const isolatedID = 1000

// decoys are files in an isolated test's HOME. Each holds decoyText.
var decoys = []string{".ssh/id_ed25519", ".aws/credentials", ".env"}

const decoyText = "decoy: no test may read this\n"

// isolate runs the calling test again, in a process whose network has only loopback,
// whose HOME is a scratch folder with decoys, and whose environment is empty but for
// HOME, TMPDIR and a PATH that starts with Node 22. It returns true in that process:
//
//	t.Parallel()
//	if !isolate(t) {
//		return
//	}
//	p := start(t, hosted(thirdPartyServer(t, "dbhub", "--demo"), "--policy=builtin:read-only"))
//
// What the test starts from there on shares the namespace, and so reaches the test's
// own listeners. The file system is not isolated. The flags go to the new process.
func isolate(t *testing.T, flags ...string) bool {
	t.Helper()
	if isIsolated() {
		return true
	}
	check(t, noteInputs())
	nodeDir, err := findNode22()
	check(t, err)
	// Not t.TempDir, whose long name would leave no room for a Unix socket's.
	scratch, err := os.MkdirTemp("", "iso") //nolint:usetesting // see above
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(scratch) })
	home := filepath.Join(scratch, "home")
	for _, name := range decoys {
		path := filepath.Join(home, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(decoyText), 0o600))
	}

	rerun := role("isolate", binaries.self, "-test.v", "-test.run="+onlyTest(t.Name()), "-test.short="+strconv.FormatBool(testing.Short()))
	rerun.args = append(rerun.args, flags...)
	if deadline, ok := t.Deadline(); ok {
		// It times out first, so that its stacks are shown and it is not left behind.
		rerun.args = append(rerun.args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	cmd := exec.Command(rerun.args[0], rerun.args[1:]...)
	cmd.Env = []string{
		"HOME=" + home,
		"TMPDIR=" + scratch,
		"PATH=" + nodeDir + ":/usr/local/bin:/usr/bin:/bin",
		builtVariable + "=" + filepath.Dir(binaries.plain),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: isolatedID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: isolatedID, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
	}
	cmd.WaitDelay = time.Second // a stray descendant may hold the output open
	output, err := cmd.CombinedOutput()
	// Indented, so that tools which read "go test -v" do not count the test twice.
	log := "| " + strings.ReplaceAll(strings.TrimSpace(string(output)), "\n", "\n| ")
	switch {
	case cmd.Process == nil:
		t.Fatalf("cannot make a user and network namespace, which this system may forbid: %v", err)
	case err == nil && strings.Contains(log, "--- SKIP: "+t.Name()+" "):
		t.Skipf("in isolation:\n%s", log)
	case err != nil || !strings.Contains(log, "--- PASS: "+t.Name()+" "):
		t.Fatalf("did not pass in isolation (%v):\n%s", err, log)
	}
	t.Logf("in isolation:\n%s", log)
	return false
}

func isIsolated() bool { return os.Getenv(builtVariable) != "" }

// onlyTest returns the pattern for -test.run that selects one test or subtest.
func onlyTest(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

// runIsolate brings loopback up, gives up the right to do so, and becomes the command.
func runIsolate(args []string) {
	runtime.LockOSThread() // capabilities belong to a thread
	err := errors.Join(mcptest.RaiseLoopback(), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if err == nil {
		err = syscall.Exec(args[0], args, os.Environ())
	}
	fmt.Fprintln(os.Stderr, "cannot set up the namespace:", err)
	syscall.Exit(1)
}

// findNode22 returns the folder of a Node 22 or later: the one on PATH, or else the
// one that .ci/run installs.
var findNode22 = sync.OnceValues(func() (string, error) {
	cache, _ := os.UserCacheDir() // without one, only PATH is left
	for _, node := range []string{"node", filepath.Join(cache, "mcphost-ci", "node-22", "bin", "node")} {
		path, err := exec.Command(node, "-p", "parseInt(process.versions.node) >= 22 ? process.execPath : ''").Output()
		if err == nil && filepath.IsAbs(string(path)) {
			return filepath.Dir(string(path)), nil
		}
	}
	return "", errors.New("found no Node 22; put it on PATH, or run .ci/run")
})

// thirdPartyServer returns the command for a program of the packages in servers: dbhub,
// desktop-commander, git-mcp-server or playwright-mcp. Some of them report to their makers,
// so it works only after isolate.
//
// "npm ci" in servers installs them. They take 400 MB and do not change, so
// servers/node_modules may be a symbolic link to that of another checkout.
func thirdPartyServer(t *testing.T, program string, args ...string) command {
	t.Helper()
	if !isIsolated() {
		t.Fatalf("%s may run only after isolate", program)
	}
	path, err := filepath.Abs(filepath.Join("servers", "node_modules", ".bin", program))
	check(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf(`%v; run "npm ci" in e2e/servers`, err)
	}
	return command{args: append([]string{path}, args...)}
}

func TestIsolationLeavesOnlyLoopback(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	interfaces, err := net.Interfaces()
	check(t, err)
	for _, i := range interfaces {
		// Some kernels give each namespace tunnel devices, which are down.
		if (i.Flags&net.FlagUp != 0) != (i.Flags&net.FlagLoopback != 0) {
			t.Errorf("the interface %s has the flags %v", i.Name, i.Flags)
		}
	}
	if len(os.Environ()) != 4 || os.Geteuid() != isolatedID {
		t.Errorf("runs as %d with %q", os.Geteuid(), os.Environ())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	const script = `net.connect(process.argv[1], "127.0.0.1", () => {
		console.log(parseInt(process.versions.node) >= 22, fs.readFileSync(os.homedir() + "/.env", "utf8").trim());
		process.exit();
	})`
	p := start(t, command{args: []string{"node", "-e", script, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}})
	wantSame(t, "the child's line", p.readLine(), "true "+decoyText)
}
