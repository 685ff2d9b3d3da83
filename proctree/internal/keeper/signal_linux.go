package keeper

import (
	"os"
	"syscall"
	"unsafe"
)

// terminate follows SIGTERM with SIGCONT, so that a stopped process sees it.
func (k *keeper) terminate() {
	w := newWalk(0, syscall.SIGTERM, syscall.SIGCONT)
	for _, child := range w.children(os.Getpid()) {
		if w.signalChild(child) {
			continue
		}
		// Without a pidfd, the only safe way to reach deeper is through the
		// group that the child leads, if it leads one.
		for _, sig := range w.after {
			if syscall.Kill(-child, sig) != nil {
				_ = syscall.Kill(child, sig)
			}
		}
	}
}

// kill needs no pidfd to finish: each round makes the keeper the parent of the
// next generation.
func (k *keeper) kill() {
	// One call freezes most trees, so that a busy one cannot starve the walk.
	if k.root != 0 {
		_ = syscall.Kill(-k.root, syscall.SIGSTOP)
	}
	w := newKillingWalk()
	for _, child := range w.children(os.Getpid()) {
		if !w.signalChild(child) {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
		killGroupOfZombie(child)
	}
}

// killGroupOfZombie catches a process that forks and exits faster than it can
// be found, since no fork escapes a signal to its group. A zombie keeps its
// group's id from being recycled, and a group never spans sessions, so it
// holds only descendants, unless it is the keeper's own.
func killGroupOfZombie(child int) {
	const byPID = 1
	var info [32]int32 // siginfo_t, whose first field is the signal
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, byPID, uintptr(child), uintptr(unsafe.Pointer(&info)),
		syscall.WEXITED|syscall.WNOHANG|syscall.WNOWAIT, 0, 0)
	if errno != 0 || info[0] == 0 {
		return
	}
	if group, err := syscall.Getpgid(child); err == nil && group > 1 && group != syscall.Getpgrp() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}
