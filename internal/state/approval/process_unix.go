//go:build unix

package approval

import "golang.org/x/sys/unix"

// leaders returns the pids that name a process's group and its session.
func leaders(pid int) (group, session int) {
	group, _ = unix.Getpgid(pid)
	session, _ = unix.Getsid(pid)
	return group, session
}
