package helper

import (
	"errors"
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
	h.must("giving up new privileges", prctl(prSetNoNewPrivs, 1))
	if h.Confine {
		h.must("dropping capabilities", dropCapabilities())
		h.must("enforcing the Landlock rules", errorOf(syscall.RawSyscall(sysLandlockRestrictSelf, rulesetFD, 0, 0)))
		syscall.Close(rulesetFD)
	}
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
