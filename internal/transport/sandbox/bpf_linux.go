package sandbox

import (
	"encoding/binary"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A program is classic BPF for seccomp. It ends in a verdict on every path, so
// that programs can be nested without labels.
type program []unix.SockFilter

// Offsets in struct seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

var (
	pass   = verdict(unix.SECCOMP_RET_ALLOW)
	notify = verdict(unix.SECCOMP_RET_USER_NOTIF)
)

func verdict(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func refuse(errno syscall.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of an argument, which is all that the kernel takes of an int.
func argument(i uint32) program { return load(argsOffset + 8*i) }

func maskedArgument(i, mask uint32) program {
	return append(argument(i), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask})
}

// branch runs then if the test holds for the loaded value, and otherwise goes on.
func branch(test uint16, value uint32, then program) program {
	if len(then) > 255 {
		panic("a branch of the seccomp filter is too long to jump over")
	}
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(then))}}, then...)
}

func when(value uint32, then program) program { return branch(unix.BPF_JEQ, value, then) }

func steps(parts ...program) program { return slices.Concat(parts...) }

func (p program) bytes() []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, []unix.SockFilter(p))
	return encoded
}
