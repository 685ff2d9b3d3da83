package proctree

import "os"

// output reads a pipe until it is closed.
type output struct {
	file *os.File
	err  error // set once file is closed
}

// cutOff has nothing to do: at the same moment the job is terminated, which
// closes the pipe's other end and leaves its contents readable.
func (o *output) cutOff() {}

func (o *output) Read(p []byte) (int, error) {
	if o.err != nil {
		return 0, o.err
	}
	n, err := o.file.Read(p)
	if err != nil {
		o.err = err
		o.file.Close()
	}
	return n, err
}
