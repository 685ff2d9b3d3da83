package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	folderName    = "callers"
	journalSuffix = ".jsonl"
	// A journal is written afresh once it is this large, and holds at least minLines.
	maxJournal, minLines = 1 << 20, 16
)

// A journal is a ledger in a file, whose last whole line is the record. Adding a line
// is far quicker than replacing a file, and a line that is cut short harms no other.
type journal struct {
	path string
	err  error // why there is no path
	// lock is shared with a few other callers, so that it never has to be removed.
	lock *flock.Flock

	file     *os.File // nil if it is not open
	info     fs.FileInfo
	size     int64 // as last seen
	torn     bool  // it ends in part of a line
	revision state.Revision
}

func newJournal(key string) *journal {
	folder, err := state.Folder()
	folder = filepath.Join(folder, folderName)
	return &journal{path: filepath.Join(folder, key+journalSuffix), err: err, lock: flock.New(filepath.Join(folder, "locks", key[:2]))}
}

func (j *journal) String() string { return j.path }

// unchanged reports whether the file is as it was last seen, which may be missing.
func (j *journal) unchanged() (bool, error) {
	info, err := os.Stat(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return j.file == nil, nil
	}
	return err == nil && j.file != nil && os.SameFile(info, j.info) && info.Size() == j.size, err
}

func (j *journal) get(known state.Revision) (state.Document, error) {
	if j.err != nil {
		return state.Document{}, j.err
	}
	if same, _ := j.unchanged(); same && j.file != nil && known == j.revision { // opening it meets the same error
		return state.Document{Revision: known}, nil
	}
	if err := j.open(); err != nil {
		return state.Document{}, err
	}
	text, err := io.ReadAll(j.file)
	if err != nil {
		j.release()
		return state.Document{}, err
	}
	whole := text[:bytes.LastIndexByte(text, '\n')+1]
	j.size, j.torn = int64(len(text)), len(whole) < len(text)
	whole = bytes.TrimSpace(whole)
	return state.Document{Text: whole[bytes.LastIndexByte(whole, '\n')+1:], Revision: j.revision}, nil
}

func (j *journal) open() error {
	j.release()
	file, err := os.OpenFile(j.path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	j.info, err = file.Stat()
	if err != nil {
		file.Close()
		return err
	}
	j.file, j.size, j.torn = file, j.info.Size(), false
	j.revision++
	return nil
}

func (j *journal) release() {
	if j.file != nil {
		j.file.Close()
		j.file = nil
	}
}

func (j *journal) takeLock() (unlock func(), err error) {
	if taken, _ := j.lock.TryLock(); taken {
		return func() { _ = j.lock.Unlock() }, nil
	}
	return state.Lock(j.lock.Path()) // it makes the folders, waits, and names any error
}

func (j *journal) swap(_ state.Revision, text []byte, _ time.Time, sync bool) (state.Revision, error) {
	unlock, err := j.takeLock()
	if err != nil {
		return 0, err
	}
	defer unlock()
	same, err := j.unchanged()
	if err != nil {
		return 0, err
	} else if !same {
		return 0, state.ErrConflict
	}
	line := slices.Concat(text, []byte{'\n'})
	if j.file == nil || j.torn || j.size > max(maxJournal, minLines*int64(len(line))) {
		err = j.replace(line)
	} else {
		err = j.append(line, sync)
	}
	if err != nil {
		j.release()
		return 0, fmt.Errorf("cannot write %s: %w", j.path, err)
	}
	return j.revision, nil
}

func (j *journal) append(line []byte, sync bool) error {
	_, err := j.file.Write(line)
	if err == nil && sync {
		err = j.file.Sync()
	}
	j.size += int64(len(line))
	j.revision++
	return err
}

func (j *journal) replace(line []byte) error {
	j.release() // Windows replaces no file that is open
	if err := state.WriteFile(j.path, line); err != nil {
		return err
	}
	return j.open()
}

// Sweep removes the files of the histories in which all has ended. A store does that itself.
func (k Keeping) Sweep() {
	folder, err := state.Folder()
	if err != nil || k.Store != nil {
		return
	}
	files, _ := os.ReadDir(filepath.Join(folder, folderName)) // whatever is missed goes next time
	for _, file := range files {
		key, isJournal := strings.CutSuffix(file.Name(), journalSuffix)
		info, err := file.Info()
		if isJournal && len(key) >= 2 && err == nil && time.Since(info.ModTime()) > k.Memory && k.Memory > 0 {
			newJournal(key).removeIfEnded()
		}
	}
}

// removeIfEnded goes by the record, since another gateway may have a longer memory.
func (j *journal) removeIfEnded() {
	unlock, err := j.takeLock()
	if err != nil {
		return
	}
	defer unlock()
	d, _ := j.get(0) // without a text, there is no record
	j.release()
	if r, err := parseRecord(d.Text); err == nil && r.Until <= time.Now().UnixMilli() {
		_ = state.Remove(j.path)
	}
}
