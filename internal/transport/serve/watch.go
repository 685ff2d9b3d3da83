package serve

import (
	"os"
	"slices"
	"time"
)

// filePoll is how often the keys and the certificate are looked at. Polling also follows the
// symbolic links through which Kubernetes replaces a mounted secret.
const filePoll = 250 * time.Millisecond

// A watch notices that files have changed. It is not safe for concurrent use.
type watch struct {
	paths []string
	seen  []os.FileInfo // nil for a file that is missing
	// failed is set if the files could not be loaded as they were last seen, and nobody has been told.
	failed bool
}

// changed reports whether the files differ from when it was last called.
func (w *watch) changed() bool {
	before := w.seen
	w.seen = make([]os.FileInfo, len(w.paths))
	for i, path := range w.paths {
		w.seen[i], _ = os.Stat(path) // loading it will say what is wrong
	}
	return !slices.EqualFunc(before, w.seen, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
	})
}

// reload calls load if the files have changed. It returns an error once, and only when it has
// lasted from one call to the next: a file may be halfway through being saved.
func (w *watch) reload(load func() error) error {
	if w.changed() {
		w.failed = load() != nil
		return nil
	}
	if !w.failed {
		return nil
	}
	w.failed = false
	return load()
}
