package oplog

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"
)

// maxLine is where a line without an end is broken.
const maxLine = 64 << 10

// Drain logs a server's stderr line by line, to its end. Each line is logged
// only if admit, given its size, agrees.
func (l *Log) Drain(stderr io.Reader, admit func(size int) bool) {
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 2*maxLine)
	lines.Split(boundedLines)
	for lines.Scan() {
		if line := lines.Bytes(); admit(len(line)) {
			// A burst waits for a live reader rather than losing lines.
			l.waitFor(func() bool { return l.queued < maxQueued/2 })
			l.add(Line(string(bytes.TrimRight(line, "\r\n"))) + "\n")
		}
	}
}

func boundedLines(data []byte, atEOF bool) (int, []byte, error) {
	n := bytes.IndexByte(data, '\n') + 1
	switch {
	case n > 0:
	case len(data) > maxLine:
		n = maxLine
		for n > maxLine-utf8.UTFMax && !utf8.RuneStart(data[n]) {
			n--
		}
	case atEOF && len(data) > 0:
		n = len(data)
	default:
		return 0, nil, nil
	}
	return n, data[:n], nil
}
