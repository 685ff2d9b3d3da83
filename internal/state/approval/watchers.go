package approval

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A watcher shows pending records to a person. Each holds a shared lock, which
// the system releases however the watcher ends.
func (s *Store) watcherLock() *flock.Flock {
	return flock.New(filepath.Join(s.folder, "watchers.lock"))
}

// Attach tells every mcphost that someone is watching, until detach is called.
func (s *Store) Attach() (detach func(), err error) {
	if s.err != nil {
		return nil, s.err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	lock := s.watcherLock()
	return func() { _ = lock.Unlock() }, lock.RLock()
}

// watcherLifetime is how long a watcher on another machine counts after it last asked.
const watcherLifetime = 5 * time.Second

// NoteWatcher tells a gateway's replicas that someone has just asked what is waiting, and will again.
func (s *Store) NoteWatcher() {
	last, now := s.remoteWatcher.Load(), time.Now()
	if now.Sub(time.Unix(0, last)) < time.Second {
		return
	}
	if first := s.remoteWatcher.CompareAndSwap(last, now.UnixNano()); first && s.shared != nil {
		_ = s.shared.Put(s.path("watched"), []byte{}, now.Add(watcherLifetime)) // without it, calls are only not held
	}
}

// Watched reports whether a watcher is attached. It may also say so for the
// moment in which another process is asking the same.
func (s *Store) Watched() bool {
	if time.Since(time.Unix(0, s.remoteWatcher.Load())) < watcherLifetime {
		return true
	}
	if s.shared != nil {
		_, err := s.shared.Cached(s.path("watched"))
		return err == nil
	}
	lock := s.watcherLock()
	defer lock.Close()
	free, err := lock.TryLock()
	return s.err == nil && err == nil && !free
}
