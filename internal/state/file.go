package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockPatience bounds the wait for a process that is suspended while it writes.
const lockPatience = 5 * time.Second

// A File is a JSON object with a "version" member, whose other members are a T.
type File[T any] struct {
	Path    string
	Version int
	// Valid, if set, tells a sound value from a damaged one that still parses.
	Valid func(*T) bool
	// Log is told when a damaged file is set aside.
	Log *slog.Logger
	// Store, if set, has the file under the name Path. Nothing is set aside there.
	Store Store
}

// ErrDamaged is the error of a file that is not as mcphost wrote it.
var ErrDamaged = errors.New("is damaged")

// Read returns the file's value. Its error is [fs.ErrNotExist] if there is none.
func (f File[T]) Read() (*T, error) {
	if f.Store != nil {
		d, err := f.Store.Get(f.Path, 0)
		if err != nil {
			return nil, err
		}
		return f.Parse(d.Text)
	}
	text, err := readFile(f.Path)
	if err != nil {
		return nil, err
	}
	return f.Parse(text)
}

// Parse returns the value in a text of the file.
func (f File[T]) Parse(text []byte) (*T, error) {
	var header struct{ Version int }
	value := new(T)
	switch err := json.Unmarshal(text, &header); {
	case err == nil && header.Version > f.Version:
		return nil, fmt.Errorf("%s was written by a newer mcphost; upgrade this one", f.Path)
	case err != nil, header.Version != f.Version, json.Unmarshal(text, value) != nil, f.Valid != nil && !f.Valid(value):
		return nil, fmt.Errorf("%s %w", f.Path, ErrDamaged)
	}
	return value, nil
}

// Update calls change with the file's value, or with a zero one if the file is
// missing or damaged, and stores the result if change returns true. No other
// process updates the file meanwhile.
func (f File[T]) Update(change func(*T) bool) error {
	if f.Store != nil {
		return f.updateInStore(change)
	}
	unlock, err := Lock(f.Path + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	value, err := f.Read()
	if errors.Is(err, ErrDamaged) {
		err = f.setAside()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if value == nil {
		value = new(T)
	}
	if !change(value) {
		return nil
	}
	return f.Write(value)
}

func (f File[T]) updateInStore(change func(*T) bool) error {
	return f.Store.Update(f.Path, func(text []byte) (_ []byte, err error) {
		value := new(T)
		if text != nil {
			value, err = f.Parse(text)
		}
		if errors.Is(err, ErrDamaged) {
			return nil, fmt.Errorf("the store's row %s is damaged; restore it, or delete it to start it afresh", f.Path)
		}
		if err != nil || !change(value) {
			return nil, err
		}
		return f.format(value)
	})
}

func (f File[T]) setAside() error {
	aside := f.Path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000")
	if err := Rename(f.Path, aside); err != nil {
		return err
	}
	f.Log.Warn(fmt.Sprintf("%s was damaged, and has been moved to %s", f.Path, aside))
	return nil
}

// Write replaces the file. Readers see the old value or the new one.
func (f File[T]) Write(value *T) error {
	text, err := f.format(value)
	if err != nil {
		return err
	}
	if f.Store != nil {
		return f.Store.Put(f.Path, text, time.Time{})
	}
	return WriteFile(f.Path, text)
}

func (f File[T]) format(value *T) ([]byte, error) {
	members, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, "{\"version\":%d,%s\n", f.Version, members[1:]), nil
}

// WriteFile replaces a private file. Readers see the old text or the new one, even after a crash.
func WriteFile(path string, text []byte) error {
	removeLeftovers(filepath.Dir(path))
	temporary, err := os.CreateTemp(filepath.Dir(path), temporaryPrefix+"*")
	if err != nil {
		return err
	}
	defer func() { _ = Remove(temporary.Name()) }()
	_, err = temporary.Write(text)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return Rename(temporary.Name(), path)
}

// Lock takes a lock across processes, creating its folder if need be. The
// system releases it if its holder dies.
func Lock(path string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	return LockWithin(ctx, path)
}

// LockWithin is [Lock] that waits for as long as ctx lasts.
func LockWithin(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
