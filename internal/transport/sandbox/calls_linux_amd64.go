package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

// olderFileCalls are those that newer architectures have dropped.
func olderFileCalls() map[uint32][]operand {
	return map[uint32][]operand{
		unix.SYS_OPEN:     {{noFolder, 0, opens}},
		unix.SYS_CREAT:    {{noFolder, 0, creates}},
		unix.SYS_MKDIR:    {{noFolder, 0, makesFolder}},
		unix.SYS_MKNOD:    {{noFolder, 0, adds}},
		unix.SYS_RMDIR:    {{noFolder, 0, removes}},
		unix.SYS_UNLINK:   {{noFolder, 0, removes}},
		unix.SYS_LINK:     {{noFolder, 1, adds}},
		unix.SYS_SYMLINK:  {{noFolder, 1, adds}},
		unix.SYS_RENAME:   {{noFolder, 0, removes}, {noFolder, 1, replaces}},
		unix.SYS_RENAMEAT: {{0, 1, removes}, {2, 3, replaces}},
	}
}
