package audit

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// maxTornRun bounds the search for a file's last record.
const maxTornRun = 256

// An appender adds to the chain in one file.
type appender struct {
	file   *os.File
	info   fs.FileInfo
	origin string // the hash that the file's chain starts from
	buffer encoder
	rules  string // the digest of those that were last listed in the file

	// The end of the file, as last seen.
	size   int64
	head   string
	first  bool   // it has no record yet
	ending string // what its last line still needs
}

func openAppender(path string, flag int, origin string) (*appender, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|flag, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &appender{file: file, info: info, origin: origin, head: origin, first: true}, nil
}

// sizeByStat reports false if the file has been moved or removed.
func (a *appender) sizeByStat() (size int64, inPlace bool) {
	info, err := os.Stat(a.file.Name())
	if err != nil || !os.SameFile(info, a.info) {
		return 0, false
	}
	return info.Size(), true
}

// catchUp finds the end of the chain after another process's write, or a failed one.
func (a *appender) catchUp(size int64) error {
	if size == a.size {
		return nil
	}
	head, first, ending := a.origin, true, ""
	var torn [][]byte
	for l, err := range linesBackward(a.file, size) {
		if err != nil {
			return err
		}
		if !l.ended {
			ending = "\n"
		}
		if _, hash, ok := splitHash(l.text); ok {
			head, first = hash, false
			break
		}
		if len(torn) == maxTornRun {
			return fmt.Errorf("%s does not end in audit records; move it aside", a.file.Name())
		}
		text := bytes.Clone(l.text)
		if !l.ended {
			text, ending = append(text, tornMark...), tornMark+"\n"
		}
		torn = append(torn, text)
	}
	for _, text := range slices.Backward(torn) {
		head = chainTorn(head, text)
	}
	a.size, a.head, a.first, a.ending = size, head, first, ending
	return nil
}

// append makes one write. If that falls short, the next catchUp sees the difference.
func (a *appender) append(e *Entry) error {
	e.Time, e.First, e.Prev = time.Now().UTC().Truncate(time.Microsecond), a.first, a.head
	if !e.First && e.Event != EventLaunch {
		e.Server.Command = nil
	}
	if e.Rules.Digest == a.rules && !e.First {
		e.Rules = Rules{Digest: a.rules, Revisions: e.Rules.Revisions}
	}
	e.bound()
	a.buffer.Reset()
	a.buffer.WriteString(a.ending)
	hash := appendEntry(&a.buffer, e)
	n, err := a.file.Write(a.buffer.Bytes())
	if err != nil {
		return err
	}
	a.size, a.head, a.first, a.ending = a.size+int64(n), hash, false, ""
	if e.First || e.Rules.Digest != "" {
		a.rules = e.Rules.Digest
	}
	return nil
}
