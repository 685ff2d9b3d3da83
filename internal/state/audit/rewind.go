package audit

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"sort"
	"time"
)

// A rewinder reads the records of many files, newest first. A file is opened only once its
// time has come.
type rewinder struct {
	from    int64          // newer records may be passed over
	waiting []storedFile   // last written first
	oldest  map[string]int // the first part of each run
	open    []*reel        // newest record first
}

// A reel is at the next record of an open file.
type reel struct {
	storedFile
	file *os.File
	next func() (line, error, bool)
	stop func()
	stub stub
}

func newRewinder(files []storedFile, from int64, since time.Time) *rewinder {
	r := &rewinder{from: from, oldest: map[string]int{}}
	for _, f := range slices.Backward(files) {
		r.oldest[f.run] = f.part
		if !f.endsBefore(since) && !f.created.After(time.Unix(0, from)) {
			r.waiting = append(r.waiting, f)
		}
	}
	slices.SortFunc(r.waiting, func(a, b storedFile) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	return r
}

// next returns a record, and whether nothing is left of its run. It returns [io.EOF] after the last.
func (r *rewinder) next() (s stub, runEnds bool, err error) {
	for len(r.waiting) > 0 && (len(r.open) == 0 || !r.waiting[0].endsBefore(time.Unix(0, r.open[0].stub.Time))) {
		if err := r.start(r.waiting[0]); err != nil && !errors.Is(err, fs.ErrNotExist) { // just pruned
			return stub{}, false, err
		}
		r.waiting = r.waiting[1:]
	}
	if len(r.open) == 0 {
		return stub{}, false, io.EOF
	}
	newest := r.open[0]
	s, r.open = newest.stub, slices.Delete(r.open, 0, 1)
	if newest.run == "" {
		s.named = newest.path
	}
	more, err := r.advance(newest)
	return s, !more && r.oldest[newest.run] == newest.part, err
}

func (r *rewinder) start(f storedFile) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	next, stop := iter.Pull2(linesBackward(file, offsetAfter(file, f.info.Size(), r.from)))
	_, err = r.advance(&reel{storedFile: f, file: file, next: next, stop: stop})
	return err
}

// advance puts a reel among the open ones, or closes it if it has no more records.
func (r *rewinder) advance(c *reel) (more bool, err error) {
	for {
		l, err, ok := c.next()
		if !ok || err != nil {
			c.close()
			return false, err
		}
		if c.stub, ok = readStub(l.text); ok {
			at, _ := slices.BinarySearchFunc(r.open, c, func(a, b *reel) int { return b.stub.compare(a.stub.place) })
			r.open = slices.Insert(r.open, at, c)
			return true, nil
		}
	}
}

func (c *reel) close() {
	c.stop()
	c.file.Close()
}

func (r *rewinder) close() {
	for _, c := range r.open {
		c.close()
	}
}

// offsetAfter returns an offset a little past the last record that is no newer than t.
func offsetAfter(file io.ReaderAt, size, t int64) int64 {
	const step = 64 << 10
	steps := sort.Search(int(size/step), func(i int) bool {
		for l, err := range linesBackward(file, int64(i)*step) {
			if s, ok := readStub(l.text); ok || err != nil {
				return ok && s.Time > t
			}
		}
		return false
	})
	if steps == int(size/step) {
		return size
	}
	return int64(steps) * step
}
