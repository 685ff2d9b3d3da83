package helper

import (
	"errors"
	"runtime"
	"syscall"
	"unsafe"
)

// Package syscall predates these. They are the same on amd64 and arm64.
const (
	sysOpenTree             = 428
	sysMoveMount            = 429
	sysMountSetattr         = 442
	sysLandlockAddRule      = 445
	sysLandlockRestrictSelf = 446

	prSetNoNewPrivs = 38
	oPath           = 0x200000
)

// restrictThread confines the calling thread, and so all that it runs.
func (h *helper) restrictThread() {
	sockets := h.openSockets()
	h.must("giving up new privileges", prctl(prSetNoNewPrivs, 1))
	if h.Confine {
		h.must("dropping capabilities", dropCapabilities())
		h.must("enforcing the Landlock rules", errorOf(syscall.RawSyscall(sysLandlockRestrictSelf, rulesetFD, 0, 0)))
		syscall.Close(rulesetFD)
	}
	listener, err := installFilter(h.Filter)
	h.must(StepFilter, err)
	sockets = append([]int{listener}, sockets...)
	h.must("reaching the broker", syscall.Sendmsg(controlFD, appendNumber(nil, 0), syscall.UnixRights(sockets...), nil, 0))
	for _, fd := range sockets {
		syscall.Close(fd)
	}
}

// installFilter returns the descriptor on which the filter's notifications come.
func installFilter(filter []byte) (int, error) {
	const setFilter, newListener, waitKillable, instructionSize = 1, 8, 32, 8
	sysSeccomp := uintptr(317)
	if runtime.GOARCH == "arm64" {
		sysSeccomp = 277
	}
	program := syscall.SockFprog{Len: uint16(len(filter) / instructionSize), Filter: (*syscall.SockFilter)(unsafe.Pointer(&filter[0]))}
	// With waitKillable, a signal cannot restart a call that the broker is carrying out.
	fd, _, errno := syscall.RawSyscall(sysSeccomp, setFilter, newListener|waitKillable, uintptr(unsafe.Pointer(&program)))
	if errno == syscall.EINVAL { // before Linux 5.19, where there is only learning
		fd, _, errno = syscall.RawSyscall(sysSeccomp, setFilter, newListener, uintptr(unsafe.Pointer(&program)))
	}
	return int(fd), errorOf(0, 0, errno)
}

func prctl(option, value uintptr) error {
	return errorOf(syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0))
}

// dropCapabilities empties every set. The bounding set cannot be emptied
// without CAP_SETPCAP, but with no new privileges even root regains nothing.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := prctl(syscall.PR_CAPBSET_DROP, capability)
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EPERM) {
			break
		}
		if err != nil {
			return err
		}
	}
	const version3 = 0x20080522
	header, sets := [2]uint32{version3}, [6]uint32{}
	return errorOf(syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0))
}

// allow adds a Landlock rule for a folder that the helper has mounted.
func allow(folder string, rights uint64) error {
	fd, err := syscall.Open(folder, oPath|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	const pathBeneath = 1
	rule := struct {
		rights uint64
		fd     int32
	}{rights, int32(fd)}
	return errorOf(syscall.RawSyscall6(sysLandlockAddRule, rulesetFD, pathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0))
}
