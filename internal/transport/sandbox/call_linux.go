package sandbox

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64
}

// A call is a system call that waits for the broker. It is answered once.
//
// Its thread may be killed and the id reused at any time, so what is learnt
// through that id counts only if isWaiting holds afterwards.
type call struct {
	notification
	listener int
}

func ioctl[T any](fd int, request uintptr, data *T) error {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(data)))
		if errno == 0 {
			return nil
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}

func (c *call) intArg(i int) int { return int(int32(c.args[i])) }

func (c *call) isWaiting() bool {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) == nil
}

func (c *call) respond(errno syscall.Errno, flags uint32) {
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id, errno: -int32(errno), flags: flags}
	// It fails only if the thread is gone.
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response)
}

// finish ends the call with err, or with success if that is nil.
func (c *call) finish(err error) {
	errno, ok := errors.AsType[syscall.Errno](err)
	if err != nil && (!ok || errno == 0) {
		errno = unix.EACCES
	}
	c.respond(errno, 0)
}

// proceed lets the kernel run the call. Memory and descriptors may have changed
// since they were looked at, so no verdict on either may lead here.
func (c *call) proceed() { c.respond(0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE) }

func (c *call) addDescriptor(fd int, how uint32, number int, closeOnExec bool) error {
	request := struct {
		id                          uint64
		how, source, number, status uint32
	}{id: c.id, how: how, source: uint32(fd), number: uint32(number)}
	if closeOnExec {
		request.status = unix.O_CLOEXEC
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
}

// finishWith ends the call with a copy of fd as its result.
func (c *call) finishWith(fd int, closeOnExec bool) {
	if err := c.addDescriptor(fd, unix.SECCOMP_ADDFD_FLAG_SEND, 0, closeOnExec); err != nil {
		c.finish(err)
	}
}

// proc returns the path of an entry in the thread's folder in /proc.
func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// procField returns the value on one line of a file such as status.
func (c *call) procField(name, key string, base int) (int, error) {
	text, err := os.ReadFile(c.proc(name))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+key+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseInt(value, base, 0)
	return int(n), err
}

// read copies the thread's memory, up to the first page that it cannot read.
func (c *call) read(address uint64, into []byte) ([]byte, error) {
	if len(into) == 0 {
		return into, nil
	}
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		n, err = c.readByProc(address, into) // a container's profile may refuse the call
	}
	return into[:max(n, 0)], err
}

func (c *call) readByProc(address uint64, into []byte) (int, error) {
	memory, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(memory)
	return unix.Pread(memory, into, int64(address))
}

// text returns the C string at address, or "" if it is unreadable or too long for a path.
func (c *call) text(address uint64) string {
	for _, size := range []int{256, unix.PathMax} {
		data, _ := c.read(address, make([]byte, size))
		if text, _, ends := bytes.Cut(data, []byte{0}); ends {
			return string(text)
		}
	}
	return ""
}

// absolute returns the path that name means to the thread, starting at the descriptor folder.
func (c *call) absolute(folder int, name string) (string, error) {
	if strings.HasPrefix(name, "/") {
		return name, nil
	}
	start := "cwd"
	if folder != unix.AT_FDCWD {
		start = "fd/" + strconv.Itoa(folder)
	}
	base, err := os.Readlink(c.proc(start))
	if err == nil && !strings.HasPrefix(base, "/") {
		err = unix.ENOTDIR
	}
	return base + "/" + name, err
}

// locate returns where a path leads. It does not follow the links of /proc,
// which here would lead to this process's own files.
func locate(path string) (string, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	return os.Readlink(descriptorPath(fd))
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
