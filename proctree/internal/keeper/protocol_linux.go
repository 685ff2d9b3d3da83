package keeper

import (
	"io"
	"strconv"
	"syscall"
)

// The owner sends a request, and ends its side of the control socket to have
// the tree stopped; its death does the same. The keeper sends three numbers:
// the errno of starting the root, the root's status, and 0 once all is gone.

// Name is the argv[0] that makes a process a keeper.
const Name = "proctree-keeper"

const controlFD = 3

// A Request describes the root. It travels over the control socket, so that
// the root's environment has no effect on the keeper.
type Request struct {
	Path, Dir string
	Args, Env []string
}

// Launch has the keeper start the root, and returns the errno of doing so.
func Launch(control io.ReadWriter, request Request) (syscall.Errno, error) {
	var message []byte
	for _, list := range [][]string{{request.Path, request.Dir, ignoredSignals()}, request.Args, request.Env} {
		message = appendNumber(message, len(list))
		for _, text := range list {
			message = append(appendNumber(message, len(text)), text...)
		}
	}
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

// ReadGone waits for the keeper to finish, and reports whether it saw the
// whole tree gone.
func ReadGone(control io.Reader) bool {
	_, err := readNumber(control)
	return err == nil
}

func readRequest(control io.Reader) (request Request, ignored uint64, err error) {
	size, err := readNumber(control)
	if err != nil {
		return request, 0, err
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(control, message); err != nil {
		return request, 0, err
	}
	head, message := cutList(message)
	request.Path, request.Dir = head[0], head[1]
	request.Args, message = cutList(message)
	request.Env, _ = cutList(message)
	ignored, err = strconv.ParseUint(head[2], 16, 64)
	return request, ignored, err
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
