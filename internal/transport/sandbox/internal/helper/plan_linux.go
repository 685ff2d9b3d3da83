package helper

import (
	"io"
	"strconv"
)

// The steps whose failures the owner explains.
const (
	StepFilter = "installing the seccomp filter"
	StepExec   = "running the command"
)

// A Plan says how the helper is to confine itself, and what it is to run.
type Plan struct {
	Path, Dir string
	Args, Env []string
	// Confine has the helper drop its capabilities and enforce the Landlock ruleset.
	Confine bool
	// Filter is a seccomp program.
	Filter []byte

	// Namespaces has the flags of those that the helper was started in. The
	// fields after it apply only if there are any.
	Namespaces uintptr
	// Writable and Private stay writable, and Masked are covered.
	Writable, Masked []string
	Private          string
	// These are the Landlock rights to a new /proc and a new /dev/shm. Without
	// any, /dev/shm stays as it is.
	ProcRights, SharedMemoryRights uint64
}

// Send gives the helper its plan.
func Send(control io.Writer, p *Plan) error {
	number := func(n uint64) string { return strconv.FormatUint(n, 10) }
	head := []string{
		p.Path, p.Dir, strconv.FormatBool(p.Confine), string(p.Filter), number(uint64(p.Namespaces)),
		p.Private, number(p.ProcRights), number(p.SharedMemoryRights),
	}
	for _, list := range [][]string{head, p.Args, p.Env, p.Writable, p.Masked} {
		if err := writeList(control, list...); err != nil {
			return err
		}
	}
	return nil
}

func readPlan(control io.Reader) (*Plan, error) {
	var p Plan
	var head []string
	for _, list := range []*[]string{&head, &p.Args, &p.Env, &p.Writable, &p.Masked} {
		var err error
		if *list, err = readList(control); err != nil {
			return nil, err
		}
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64)
		return n
	}
	p.Path, p.Dir, p.Confine, p.Filter = head[0], head[1], head[2] != "false", []byte(head[3])
	p.Namespaces, p.Private, p.ProcRights, p.SharedMemoryRights = uintptr(number(head[4])), head[5], number(head[6]), number(head[7])
	return &p, nil
}

func writeList(w io.Writer, list ...string) error {
	var body []byte
	for _, text := range list {
		body = append(appendNumber(body, len(text)), text...)
	}
	_, err := w.Write(append(appendNumber(nil, len(body)), body...))
	return err
}

func readList(r io.Reader) ([]string, error) {
	size := make([]byte, 4)
	if _, err := io.ReadFull(r, size); err != nil {
		return nil, err
	}
	return readBody(r, numberAt(size))
}

func readBody(r io.Reader, size int) (list []string, err error) {
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	for len(body) > 0 {
		end := 4 + numberAt(body)
		list, body = append(list, string(body[4:end])), body[end:]
	}
	return list, nil
}

func appendNumber(b []byte, n int) []byte {
	return append(b, byte(n), byte(n>>8), byte(n>>16), byte(n>>24))
}

func numberAt(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 | int(b[3])<<24 }
