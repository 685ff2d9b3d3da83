package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A descendant is a process proven to stem from one of ours. It is held by a
// pidfd, so a signal cannot reach a later owner of its pid.
type descendant struct {
	*os.Process
	args []string
}

// descendants returns every process below root, which must be this process or
// an unreaped child of it. Whichever still run when the test ends are killed.
func descendants(t *testing.T, root int) []descendant {
	t.Helper()
	var found []descendant
	for _, pid := range childrenOf(t, root) {
		handle, err := os.FindProcess(pid)
		check(t, err)
		// Read after the handle is taken, which proves whose handle it is.
		if procStatus(pid, "PPid") != strconv.Itoa(root) {
			_ = handle.Release()
			continue
		}
		t.Cleanup(func() {
			_ = handle.Kill() // it is normally gone
			_ = handle.Release()
		})
		cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // empty once it has exited
		found = append(found, descendant{handle, strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")})
		found = append(found, descendants(t, pid)...)
	}
	return found
}

func childrenOf(t *testing.T, pid int) []int {
	t.Helper()
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	check(t, err)
	var children []int
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for field := range strings.FieldsSeq(string(text)) {
			child, err := strconv.Atoi(field)
			check(t, err)
			children = append(children, child)
		}
	}
	return children
}

// find returns the one descendant that runs the given command.
func find(t *testing.T, tree []descendant, c command) descendant {
	t.Helper()
	matches := slices.DeleteFunc(slices.Clone(tree), func(d descendant) bool { return !slices.Equal(d.args, c.args) })
	if len(matches) != 1 {
		t.Fatalf("%d processes run %q, want one; the tree is %v", len(matches), c.args, tree)
	}
	return matches[0]
}

func (d descendant) String() string { return fmt.Sprintf("pid %d %q", d.Pid, d.args) }

// exists is true of a zombie too.
func (d descendant) exists() bool { return d.Signal(syscall.Signal(0)) == nil }

func (d descendant) runs() bool {
	return d.exists() && !strings.HasPrefix(procStatus(d.Pid, "State"), "Z")
}

// procStatus returns a field of /proc/PID/status, or "" if the process is gone.
func procStatus(pid int, field string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// peakMemory returns the most that the process has ever had resident, in MiB.
func (p *process) peakMemory() float64 {
	p.t.Helper()
	kib, err := strconv.Atoi(strings.TrimSuffix(procStatus(p.cmd.Process.Pid, "VmHWM"), " kB"))
	check(p.t, err)
	return float64(kib) / 1024
}
