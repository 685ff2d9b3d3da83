package realpath

import (
	"context"
	"io/fs"
)

// maxLooks bounds a snapshot. A call with more paths than that looks at the rest each time.
const maxLooks = 1024

type snapshotKey struct{}

// A snapshot is the local disk, which it asks about each file only once.
type snapshot struct {
	localDisk
	looks map[string]look
}

type look struct {
	info fs.FileInfo
	err  error
}

// WithSnapshot returns a context for one decision, in which several rules ask about the same
// paths. Only one goroutine may use it at a time.
func WithSnapshot(ctx context.Context) context.Context {
	return context.WithValue(ctx, snapshotKey{}, new(snapshot))
}

func systemOf(ctx context.Context) system {
	if s, ok := ctx.Value(snapshotKey{}).(*snapshot); ok {
		return system{local.goos, s}
	}
	return local
}

// Lstat is [os.Lstat], from the context's snapshot if it has one.
func Lstat(ctx context.Context, path string) (fs.FileInfo, error) { return systemOf(ctx).Lstat(path) }

func (s *snapshot) Lstat(path string) (fs.FileInfo, error) {
	l, known := s.looks[path]
	if known {
		return l.info, l.err
	}
	l.info, l.err = s.localDisk.Lstat(path)
	if s.looks == nil {
		s.looks = map[string]look{}
	}
	if len(s.looks) < maxLooks {
		s.looks[path] = l
	}
	return l.info, l.err
}
