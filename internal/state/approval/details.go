package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	detailsSuffix = ".details"
	maxDetails    = 1 << 20
)

// Details are a call's arguments, or the facts of a launch.
type Details struct {
	JSON json.RawMessage `json:"json,omitempty"` // nil if it was too large to keep whole
	Text string          `json:"text"`           // ready to show; it says so if it is cut
}

func (s *Store) detailsFile(id string) state.File[Details] {
	return state.File[Details]{
		Path: s.path(filepath.Base(id) + detailsSuffix), Version: 1, Store: s.shared,
		Valid: func(d *Details) bool { return d.Text != "" },
	}
}

func (s *Store) writeDetails(id string, details []byte) error {
	d := Details{Text: Show(details, maxDetails)}
	if len(details) <= maxDetails {
		d.JSON = details
	}
	return s.detailsFile(id).Write(&d)
}

// ErrUnreadable means that a pending record has lost its details.
var ErrUnreadable = errors.New("its details are damaged, so it cannot be approved as it is; " +
	"have the call or launch repeated, which stores them again, or reject it")

// Details returns those of a pending record.
func (s *Store) Details(id string) (Details, error) {
	if d, err := s.detailsFile(id).Read(); err == nil {
		return *d, nil
	} else if !os.IsNotExist(err) && !errors.Is(err, state.ErrDamaged) {
		return Details{}, err
	}
	if r, err := s.Find(id); err != nil || r.Decision != Undecided {
		return Details{}, cmp.Or(err, errGone(id))
	}
	return Details{}, ErrUnreadable
}

func (s *Store) repairDetails(id string, details []byte) error {
	if s.hasDetails(id) {
		return nil
	}
	return s.writeDetails(id, details)
}

func (s *Store) hasDetails(id string) bool {
	_, err := s.detailsFile(id).Read()
	return err == nil
}

// Show returns JSON for a person to read, with nothing invisible in it. It shows
// about limit bytes at most, and says what it leaves out. Long strings are cut
// first, so that a file's content does not push its path out of sight.
func Show(text []byte, limit int) string {
	// Many clients spell every letter outside ASCII as an escape.
	if plain, err := jsontext.AppendFormat(nil, text); err == nil {
		text = plain
	}
	size, omitted := len(text), 0
	if size > limit {
		text, omitted = shortenStrings(text, limit/8)
	}
	var shown string
	var indented bytes.Buffer
	switch {
	case len(text) > limit:
		omitted += len(text) - limit
		shown = oplog.Visible(strings.ToValidUTF8(string(text[:limit]), ""))
	case indentedSize(text) <= 4*limit && json.Indent(&indented, text, "", "  ") == nil:
		shown = oplog.VisibleLines(indented.String())
	default:
		shown = oplog.Visible(string(text))
	}
	if omitted > 0 {
		shown += fmt.Sprintf("\nCUT: about %d of %d bytes are not shown.", omitted, size)
	}
	return shown
}

func indentedSize(text []byte) int {
	stats := wire.ParseValue(text).Stats()
	return stats.Bytes + 2*stats.Nodes*stats.Depth
}

func shortenStrings(text []byte, keep int) (short []byte, omitted int) {
	copied := 0
	for scalar := range wire.ParseValue(text).Scalars() {
		if whole := scalar.Text(); len(whole) > keep {
			start, end := scalar.Span()
			kept := strings.ToValidUTF8(whole[:keep], "")
			short = append(append(short, text[copied:start]...), wire.Quote(kept+"…[CUT]")...)
			copied, omitted = end, omitted+len(whole)-len(kept)
		}
	}
	return append(short, text[copied:]...), omitted
}
