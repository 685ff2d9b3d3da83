//go:build !linux

package approval

import "os"

const launchers = "cmd npx uv uvx go sudo timeout time caffeinate disclaimer"

// passesInputOn reports whether an ancestor only hands us what its own parent sends.
// Another process's input cannot be seen here, so it goes by name. A shell that has
// put its child in another process group is a person's.
func passesInputOn(p, child processInfo) bool {
	return p.isOneOf(launchers) || p.isOneOf(shells) && sameJob(p.Process, child.Process)
}

// environment returns this process's variables for itself and for its ancestors, whose own
// cannot be seen here. It returns none for the system's first process.
func environment(pid int) []string {
	if pid <= 1 {
		return nil
	}
	return os.Environ()
}
