package plugins

import (
	"bytes"
	"fmt"
	"io"

	"github.com/mcphost/mcphost/plugins/internal/sandbox"
)

// What one call, or one initialisation, may log.
const (
	maxLogLines = 256
	maxLogBytes = 64 << 10
)

// A guestLog turns a guest's three streams into whole lines, within a bound.
type guestLog struct {
	to                      io.Writer
	stdout, stderr, entries stream
	lines, bytes            int
	full                    bool
}

func newGuestLog(to io.Writer) *guestLog {
	if to == nil {
		to = io.Discard
	}
	l := &guestLog{to: to}
	l.stdout.log, l.stderr.log, l.entries.log = l, l, l
	return l
}

// entry logs text that need not end in a newline.
func (l *guestLog) entry(text []byte) {
	_, _ = l.entries.Write(text)
	l.entries.flush()
}

// notice logs the host's own words, outside the bound.
func (l *guestLog) notice(text string) { _, _ = l.to.Write([]byte(text + "\n")) }

// trap logs where the guest crashed. The names are the guest's, so they are bounded.
func (l *guestLog) trap(t *sandbox.Trap) {
	l.entry([]byte("crashed: " + t.Reason + "\n" + t.Stack))
	l.endCall()
}

// endCall writes unfinished lines, and renews the allowance.
func (l *guestLog) endCall() {
	l.stdout.flush()
	l.stderr.flush()
	l.lines, l.bytes, l.full = 0, 0, false
}

// A stream gathers writes into lines.
type stream struct {
	log  *guestLog
	line []byte
}

// Write drops a line that does not fit rather than cut it, since redaction
// would not recognise half of a secret.
func (s *stream) Write(text []byte) (int, error) {
	l := s.log
	for piece := range bytes.Lines(text[:min(len(text), maxLogBytes+1)]) {
		if len(s.line) == 0 {
			l.lines++
		}
		l.bytes += len(piece)
		if l.lines > maxLogLines || l.bytes > maxLogBytes {
			s.line = s.line[:0]
			l.overflow()
			break
		}
		s.line = append(s.line, piece...)
		if piece[len(piece)-1] == '\n' {
			s.flush()
		}
	}
	return len(text), nil
}

func (l *guestLog) overflow() {
	l.lines, l.bytes = maxLogLines, maxLogBytes // lest the counts wrap around
	if !l.full {
		l.full = true
		l.notice(fmt.Sprintf("the rest of this call's log is dropped: the most is %d lines and %d KiB", maxLogLines, maxLogBytes>>10))
	}
}

func (s *stream) flush() {
	if len(s.line) > 0 {
		s.line = append(bytes.TrimSuffix(s.line, []byte("\n")), '\n')
		_, _ = s.log.to.Write(s.line)
		s.line = s.line[:0]
	}
}
