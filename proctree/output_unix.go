//go:build unix

package proctree

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// output reads a pipe until it is closed or cut off. After a cut-off it yields
// what the pipe holds when the reader next comes, and no more. That includes
// everything written earlier, and no writer can prolong it.
type output struct {
	file     *os.File
	draining bool
	left     int   // bytes still to yield while draining
	err      error // set once file is closed
}

// cutOff uses an expired deadline as its flag, which wakes a blocked Read and
// costs other Reads nothing. It fails only if the pipe is closed already.
func (o *output) cutOff() {
	_ = o.file.SetReadDeadline(time.Unix(1, 0))
}

func (o *output) Read(p []byte) (int, error) {
	if o.err != nil || len(p) == 0 {
		return 0, o.err
	}
	n, err := o.read(p)
	if err != nil {
		o.err = err
		o.file.Close()
	}
	return n, err
}

func (o *output) read(p []byte) (n int, err error) {
	if !o.draining {
		if n, err := o.file.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	raw, err := o.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := raw.Control(func(fd uintptr) { n, err = o.drain(int(fd), p) }); err != nil {
		return 0, err
	}
	return n, err
}

func (o *output) drain(fd int, p []byte) (int, error) {
	if !o.draining {
		buffered, err := unix.IoctlGetInt(fd, ioctlBufferedBytes)
		if err != nil {
			return 0, os.NewSyscallError("ioctl", err)
		}
		o.draining, o.left = true, buffered
	}
	n, err := unix.Read(fd, p[:min(len(p), o.left)])
	if n == 0 || errors.Is(err, unix.EAGAIN) {
		return 0, io.EOF
	}
	if err != nil {
		return 0, os.NewSyscallError("read", err)
	}
	o.left -= n
	return n, nil
}
