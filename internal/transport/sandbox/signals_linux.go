package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxGenerations bounds the walk from a process up to the keeper.
const maxGenerations = 1024

// checkProcess lets a call go on if the process or thread that it names is the server's.
func (b *broker) checkProcess(c *call, pid int) {
	switch _, _, exists := family(pid); {
	case !exists:
		c.finish(unix.ESRCH)
	case b.isInTree(pid):
		c.proceed()
	default:
		c.finish(unix.EPERM)
	}
}

// checkTarget is checkProcess for kill and F_SETOWN, which may also name a group.
func (b *broker) checkTarget(c *call, target int) {
	switch {
	case target > 0:
		b.checkProcess(c, target)
	case target == 0:
		c.proceed() // its own group, which holds no outsider and cannot be the keeper's
	case target == -1:
		c.finish(unix.EPERM)
	default:
		b.checkGroup(c, -target)
	}
}

// checkGroup needs only one member, since a group never spans sessions, and the
// keeper has begun a session for the tree.
func (b *broker) checkGroup(c *call, group int) {
	for _, path := range append([]string{strconv.Itoa(group)}, entries("/proc", "[1-9]*")...) {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if _, itsGroup, exists := family(pid); exists && itsGroup == group {
			b.checkProcess(c, pid)
			return
		}
	}
	c.finish(unix.ESRCH)
}

// isInTree relies on the keeper, which adopts every orphan of the tree.
func (b *broker) isInTree(pid int) bool {
	for range maxGenerations {
		parent, _, exists := family(pid)
		if !exists || parent == b.keeper {
			return exists
		}
		pid = parent
	}
	return false
}

func family(pid int) (parent, group int, exists bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The process chooses its name, which may hold spaces and parentheses.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 3 {
		return 0, 0, false
	}
	parent, _ = strconv.Atoi(fields[1])
	group, _ = strconv.Atoi(fields[2])
	return parent, group, true
}
