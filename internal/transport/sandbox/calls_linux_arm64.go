package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// olderFileCalls are those that newer architectures have dropped.
func olderFileCalls() map[uint32][]operand {
	return map[uint32][]operand{unix.SYS_RENAMEAT: {{0, 1, removes}, {2, 3, replaces}}}
}
