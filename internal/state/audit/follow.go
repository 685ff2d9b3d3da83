package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// pollInterval is used in place of file events, which on macOS take a descriptor for each file.
	pollInterval = 200 * time.Millisecond
	saveInterval = time.Second
)

// A follower gives each entry once, and knows how far it has come.
type follower interface {
	// skipHistory passes over all that is there, and returns it as files.
	skipHistory() ([]storedFile, error)
	poll(each func(Entry) error) error
	position() position
	close()
}

func (q Query) newFollower(from position) follower {
	if q.Path == "" {
		return newFolderFollower(q, from)
	}
	return newFileFollower(q, from)
}

// Follow is Read, after which it goes on with new entries, each once. It returns nil when ctx ends.
func (q Query) Follow(ctx context.Context, each func(Entry) error) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	return q.follow(each, func() bool {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
			return true
		}
	})
}

// follow polls once, and again for as long as wait reports true.
func (q Query) follow(each func(Entry) error, wait func() bool) (err error) {
	mark, err := openBookmark(q.Bookmark, q.Path)
	if err != nil {
		return err
	}
	if q.Path != "" && !mark.exists {
		if _, err := listFiles(q.Path); err != nil {
			return err
		}
	}
	f := q.newFollower(mark.position)
	defer f.close()
	if !mark.exists && q.Last >= 0 {
		files, err := f.skipHistory()
		if err == nil {
			err = q.history(files, each)
		}
		if err != nil {
			return err
		}
	}
	save := func() error {
		if err := mark.save(f); err != nil {
			return fmt.Errorf("cannot save the position: %w", err)
		}
		return nil
	}
	err = save() // so that a wrong path shows before anything is passed on
	for saved, more := time.Now(), err == nil; more; more = err == nil && wait() {
		if err = f.poll(each); err == nil && time.Since(saved) >= saveInterval {
			saved, err = time.Now(), save()
		}
	}
	return cmp.Or(err, save())
}
