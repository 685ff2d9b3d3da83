// Package control is what the owner of a tree and its keeper or watcher say to
// each other. Both import it, so nothing here may depend on unicode.
//
// The owner sends a request. Anything that follows, be it a byte or the end of
// the stream, has the tree stopped, and so the owner's death does too. Three
// numbers come back: the errno of starting the root, the root's status, and 0
// once all is gone.
package control

import (
	"io"
	"strconv"
	"syscall"
)

// A Request describes the root. It is sent rather than inherited, so that the
// root's environment has no effect on the process that starts it.
type Request struct {
	Path, Dir string
	Args, Env []string
	// Ignored has bit N-1 set if the root is to ignore signal N.
	Ignored uint64
	// ExtraFiles counts the descriptors that follow the keeper's control socket.
	ExtraFiles int
	Namespaces uintptr
}

// IgnoredSignals lists the signals in r.Ignored.
func (r Request) IgnoredSignals() (signals []syscall.Signal) {
	for bit := range 64 {
		if r.Ignored>>bit&1 == 1 {
			signals = append(signals, syscall.Signal(bit+1))
		}
	}
	return signals
}

// Launch has the root started, and returns the errno of doing so.
func Launch(control io.ReadWriter, request Request) (syscall.Errno, error) {
	var message []byte
	for _, list := range [][]string{{request.Path, request.Dir, strconv.FormatUint(request.Ignored, 16)}, request.Args, request.Env} {
		message = appendNumber(message, len(list))
		for _, text := range list {
			message = append(appendNumber(message, len(text)), text...)
		}
	}
	message = appendNumber(appendNumber(message, request.ExtraFiles), int(request.Namespaces))
	if _, err := control.Write(append(appendNumber(nil, len(message)), message...)); err != nil {
		return 0, err
	}
	errno, err := readNumber(control)
	return syscall.Errno(errno), err
}

// ReadStatus waits for the root's exit status.
func ReadStatus(control io.Reader) (int, error) {
	return readNumber(control)
}

// ReadGone waits for the other side to finish, and reports whether it saw the
// whole tree gone.
func ReadGone(control io.Reader) bool {
	_, err := readNumber(control)
	return err == nil
}

// Report sends a number to the owner. It ignores failure: the tree must be
// ended even if the owner is dead.
func Report(control io.Writer, n int) {
	_, _ = control.Write(appendNumber(nil, n))
}

// ExitStatus is the status that a shell would give.
func ExitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// ReadRequest reads what Launch has sent.
func ReadRequest(control io.Reader) (request Request, err error) {
	size, err := readNumber(control)
	if err != nil {
		return request, err
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(control, message); err != nil {
		return request, err
	}
	head, message := cutList(message)
	request.Path, request.Dir = head[0], head[1]
	request.Args, message = cutList(message)
	request.Env, message = cutList(message)
	request.ExtraFiles, message = cutNumber(message)
	namespaces, _ := cutNumber(message)
	request.Namespaces = uintptr(namespaces)
	request.Ignored, err = strconv.ParseUint(head[2], 16, 64)
	return request, err
}

func cutList(message []byte) (list []string, rest []byte) {
	count, rest := cutNumber(message)
	list = make([]string, count)
	for i := range list {
		size, text := cutNumber(rest)
		list[i], rest = string(text[:size]), text[size:]
	}
	return list, rest
}

func appendNumber(b []byte, n int) []byte {
	return append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func cutNumber(b []byte) (n int, rest []byte) {
	return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24, b[4:]
}

func readNumber(r io.Reader) (int, error) {
	var b [4]byte
	_, err := io.ReadFull(r, b[:])
	n, _ := cutNumber(b[:])
	return n, err
}
