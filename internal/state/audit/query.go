package audit

import (
	"context"
	"time"
)

// All is the Last of a Query that wants every entry.
const All = -1

// A Query selects entries. Empty texts and a zero time match any.
type Query struct {
	Path string // "": the default folder

	Server, Tool, Event string
	Verdict             string    // or code
	Since, Until        time.Time // Until is the first time left out
	Last                int       // how many of the entries so far, or All

	// Skipped, if set, is told of a file whenever a line in it is neither a record nor torn.
	Skipped func(path string)

	// Bookmark is a file that keeps how far reading has come. If it exists, reading goes on
	// from there, whatever Last says.
	Bookmark string
	// Gap, if set, is called when Path has been rotated to where the rest of it cannot be read.
	Gap func()
}

func (q Query) matches(e *Entry) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(q.Server, e.Server.Name) && is(q.Tool, e.Tool) && is(q.Event, e.Event) &&
		(q.Verdict == "" || e.hasVerdict(q.Verdict)) && q.covers(e.Time)
}

func (e *Entry) hasVerdict(word string) bool {
	return word == e.Verdict || word == e.Code || word == VerdictRefused && e.Event == EventRefusal && !e.DryRun
}

func (q Query) covers(t time.Time) bool {
	return !t.Before(q.Since) && (q.Until.IsZero() || t.Before(q.Until))
}

// parse returns the entry on a line, if there is one and it matches.
func (q Query) parse(path string, l line) (Entry, bool) {
	e, ok := parseEntry(l.text)
	if !ok && len(l.text) > 0 && !l.torn() && q.Skipped != nil {
		q.Skipped(path)
	}
	return e, ok && q.matches(&e)
}

// Read calls each with the matching entries in time order, and stops at its first error.
func (q Query) Read(each func(Entry) error) error {
	if q.Bookmark != "" {
		return q.follow(each, func() bool { return false })
	}
	files, err := listFiles(q.Path)
	if err != nil {
		return err
	}
	return q.history(files, each)
}

func (q Query) history(files []storedFile, each func(Entry) error) error {
	if q.Last < 0 {
		return q.merge(files, each)
	}
	entries, err := q.latest(files)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = each(entries[i])
	}
	return err
}

// Follow calls each with the last entries of the default folder, and then with new
// ones from all processes. It returns nil when ctx ends.
func Follow(ctx context.Context, last int, each func(Entry)) error {
	return Query{Last: last}.Follow(ctx, func(e Entry) error {
		each(e)
		return nil
	})
}
