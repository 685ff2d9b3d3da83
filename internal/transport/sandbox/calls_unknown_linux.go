//go:build !amd64 && !arm64

package sandbox

// auditArch matches no architecture. probeBroker refuses these before it matters.
const auditArch = 0

func olderFileCalls() map[uint32][]operand { return map[uint32][]operand{} }
