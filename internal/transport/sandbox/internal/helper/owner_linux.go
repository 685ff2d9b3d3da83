package helper

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
)

// The owner calls Greeting, Send, Descriptors and Outcome, in that order.

var errEnded = errors.New("its helper ended without a word")

// A Failure is a step that the helper could not take.
type Failure struct {
	Step  string
	Errno syscall.Errno
}

func (f *Failure) Error() string { return f.Step + ": " + f.Errno.Error() }

func failureIn(list []string) error {
	if len(list) != 2 {
		return errEnded
	}
	errno, _ := strconv.Atoi(list[1])
	return &Failure{list[0], syscall.Errno(errno)}
}

// Greeting returns the pids of the helper and its parent, as the helper sees them.
func Greeting(control io.Reader) (pid, parent int, err error) {
	list, err := readList(control)
	if err != nil || len(list) != 2 {
		return 0, 0, errEnded
	}
	pid, _ = strconv.Atoi(list[0])
	parent, err = strconv.Atoi(list[1])
	return pid, parent, err
}

// Descriptors waits until the helper has confined itself, and returns what it
// has made for the broker. The command runs only once the broker answers.
func Descriptors(control *os.File) ([]int, error) {
	raw, err := control.SyscallConn()
	if err != nil {
		return nil, err
	}
	size, rights := make([]byte, 4), make([]byte, syscall.CmsgSpace(4*MaxDescriptors))
	var n, rightsSize, flags int
	waitErr := raw.Read(func(fd uintptr) bool {
		n, rightsSize, flags, _, err = syscall.Recvmsg(int(fd), size, rights, syscall.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err := errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	var descriptors []int
	if messages, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]); len(messages) == 1 {
		descriptors, _ = syscall.ParseUnixRights(&messages[0])
	}
	if flags&syscall.MSG_CTRUNC != 0 {
		for _, fd := range descriptors {
			syscall.Close(fd)
		}
		return nil, syscall.EMFILE
	}
	if len(descriptors) > 0 {
		return descriptors, nil
	}
	if n < len(size) {
		return nil, errEnded
	}
	list, _ := readBody(control, numberAt(size))
	return nil, failureIn(list)
}

// Outcome waits until the helper has run the command, or has failed to.
func Outcome(control io.Reader) error {
	switch list, err := readList(control); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	default:
		return failureIn(list)
	}
}
