package approval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state"
)

const (
	detailsSuffix = ".details"
	maxDetails    = 1 << 20
	// maxIndented is the size up to which JSON is indented. Deep nesting can
	// make that a hundred times larger.
	maxIndented = 256 << 10
)

// Details are a call's arguments, or the facts of a launch.
type Details struct {
	JSON json.RawMessage // nil if it was too large to keep whole
	Text string          // ready to show; it says so if it is cut
}

type storedDetails struct {
	Start string `json:"start"` // of the JSON
	Size  int    `json:"size"`
}

func (s *Store) detailsFile(id string) state.File[storedDetails] {
	return state.File[storedDetails]{Path: filepath.Join(s.folder, filepath.Base(id)+detailsSuffix), Version: 1}
}

func (s *Store) writeDetails(id string, details []byte) error {
	return s.detailsFile(id).Write(&storedDetails{start(details, maxDetails), len(details)})
}

func start(text []byte, n int) string { return strings.ToValidUTF8(string(text[:min(len(text), n)]), "") }

// Details returns those of a pending record.
func (s *Store) Details(id string) (Details, error) {
	stored, err := s.detailsFile(id).Read()
	if os.IsNotExist(err) {
		return Details{}, errGone(id)
	} else if err != nil {
		return Details{}, err
	}
	d := Details{Text: Show([]byte(stored.Start), stored.Size, maxDetails)}
	if len(stored.Start) == stored.Size && json.Valid([]byte(stored.Start)) {
		d.JSON = []byte(stored.Start)
	}
	return d, nil
}

// Show returns JSON for a person to read, with nothing invisible in it. Of JSON
// that has size bytes in all, it shows at most limit, and says what is left out.
func Show(text []byte, size, limit int) string {
	if size > limit || size > len(text) {
		shown := start(text, limit)
		return fmt.Sprintf("%s\n… CUT: the last %d of %d bytes are not shown", oplog.Visible(shown), size-len(shown), size)
	}
	var indented bytes.Buffer
	if len(text) > maxIndented || json.Indent(&indented, text, "", "  ") != nil || indented.Len() > 4*limit {
		return oplog.Visible(string(text))
	}
	return oplog.VisibleLines(indented.String())
}
