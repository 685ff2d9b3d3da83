package state

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// TryLock is [Lock] that does not wait. It returns nil and no error if another process has the lock.
func TryLock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	locked, err := lock.TryLock()
	if !locked {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
