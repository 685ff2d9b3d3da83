package state

import (
	"errors"
	"time"
)

// A Store takes the place of the state folder for the replicas of a gateway. It holds
// documents under slash-separated names, and is safe for concurrent use.
type Store interface {
	// Get returns a document as it is now, without its text if its revision is known.
	// Its error is [fs.ErrNotExist] if there is none, or it has expired.
	Get(name string, known Revision) (Document, error)
	// Cached is Get for what is read often. It may lag behind by a second, and
	// does not see what Swap does.
	Cached(name string) (Document, error)
	// Swap replaces a document if it still has the revision old, which is zero for
	// one that does not exist. Otherwise its error is [ErrConflict].
	Swap(name string, old Revision, text []byte, expires time.Time) (Revision, error)
	// Put replaces a document whatever it holds. The zero time never expires.
	Put(name string, text []byte, expires time.Time) error
	// Update stores what change returns, unless that is nil. change gets nil for a missing
	// document. It is called once, and no other Update of the name runs meanwhile.
	Update(name string, change func(text []byte) ([]byte, error)) error
	Delete(name string) error
	// List returns the names in a folder, without that folder.
	List(folder string) ([]string, error)
}

// A Document is a text in a Store. Nobody may change it.
type Document struct {
	Text     []byte
	Revision Revision
}

// A Revision tells one text of a document from every other that it has had. It is not zero.
type Revision int64

// ErrConflict means that someone else has changed a document since it was read.
var ErrConflict = errors.New("it has changed since it was read")
