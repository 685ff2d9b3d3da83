package audit

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"time"
)

// An Item is all the records of one call, or one record that belongs to no call.
type Item struct {
	Steps []Entry // oldest first, and never empty; the last says how it stands
}

// A Page is a stretch of the log.
type Page struct {
	Items []Item // by their first records, newest first
	Next  string // the Cursor of the older items, or "" if there are none
}

// A PageQuery selects items. Each filter, and each word of Text, must match some record of
// an item, and the times apply to its first. Last, Bookmark and the functions are not used.
type PageQuery struct {
	Query
	// Also names more files to read with Path. Those that are gone are passed over.
	Also []string

	Text   string // words, in any case
	Limit  int    // the most items on a page, which is at least 1
	Cursor string // "" for the newest page
}

// ErrCursor is the error for a cursor that did not come from this package.
var ErrCursor = errors.New("that is not a position in the audit log")

// A pageCursor says where a page has ended.
type pageCursor struct {
	Last place `json:"last"` // the record that completes the next item
	Sent int   `json:"sent"` // how many of the items that were complete there have been sent
	// From is the time to read from, which is later than Last if a call spans that.
	From int64 `json:"from"`
}

func encodeCursor(cursor pageCursor) string {
	text, _ := json.Marshal(cursor) // texts and numbers always encode
	return base64.RawURLEncoding.EncodeToString(text)
}

// Page reads backward from the cursor, no further than it must.
func (q PageQuery) Page(ctx context.Context) (Page, error) {
	start := pageCursor{Last: place{Time: math.MaxInt64}, From: math.MaxInt64}
	if q.Cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(q.Cursor)
		if err != nil || json.Unmarshal(text, &start) != nil {
			return Page{}, ErrCursor
		}
	}
	files, err := q.files()
	if err != nil {
		return Page{}, err
	}
	records := newRewinder(files, start.From, q.Since)
	defer records.close()

	var page Page
	wanted, open := newSearch(q.Query, q.Text), openCalls{}
	for ctx.Err() == nil {
		s, runEnds, err := records.next()
		if errors.Is(err, io.EOF) || err == nil && time.Unix(0, s.Time).Before(q.Since) {
			return page, nil
		} else if err != nil {
			return Page{}, err
		}
		complete := open.add(s)
		if runEnds {
			complete = append(complete, open.abandon(s)...)
		}
		for i, stubs := range complete {
			order := s.compare(start.Last)
			if order > 0 || order == 0 && i < start.Sent || !q.covers(time.Unix(0, stubs[len(stubs)-1].Time)) {
				continue
			}
			item, ok := wanted.item(stubs)
			if !ok {
				continue
			}
			if len(page.Items) >= max(q.Limit, 1) {
				page.Next = encodeCursor(pageCursor{Last: s.place, Sent: i, From: open.newest(complete)})
				return page, nil
			}
			page.Items = append(page.Items, item)
		}
	}
	return Page{}, context.Cause(ctx)
}

func (q PageQuery) files() ([]storedFile, error) {
	files, err := listFiles(q.Path)
	for _, path := range q.Also {
		named, _ := listFiles(path)
		if len(named) == 1 && !slices.ContainsFunc(files, func(f storedFile) bool { return os.SameFile(f.info, named[0].info) }) {
			files = append(files, named[0])
		}
	}
	return files, err
}

type callKey struct {
	run  string
	call int
}

// openCalls holds, newest first, the records of the calls whose first is still to be read.
type openCalls map[callKey][]stub

// add returns the item that s completes, if any.
func (o openCalls) add(s stub) [][]stub {
	key := callKey{s.Run, s.call}
	records := o[key]
	records = append(records, s)
	if !s.opens {
		o[key] = records
		return nil
	}
	delete(o, key)
	return [][]stub{records}
}

// abandon returns the calls whose first records are gone, given the oldest of their run or named file.
func (o openCalls) abandon(oldest stub) (items [][]stub) {
	for key, records := range o {
		if key.run == oldest.Run || oldest.named != "" && records[0].named == oldest.named {
			items = append(items, records)
			delete(o, key)
		}
	}
	slices.SortFunc(items, func(a, b []stub) int { return b[0].compare(a[0].place) })
	return items
}

// newest returns the time of the newest record in the open calls and in others.
func (o openCalls) newest(others [][]stub) (t int64) {
	for _, records := range slices.AppendSeq(others, maps.Values(o)) {
		t = max(t, records[0].Time)
	}
	return t
}
