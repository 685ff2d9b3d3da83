package approval

import (
	"errors"
	"slices"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
)

// maxEnded is how many requests are remembered after their end.
const maxEnded = 100

// noteEnded keeps, of the records that have left the index, what the audit log needs for a late answer.
func (i *index) noteEnded(before []*Record) {
	present := map[string]bool{}
	for _, r := range slices.Concat(i.Records, i.Sessions) {
		present[r.ID] = true
	}
	for _, r := range before {
		if !present[r.ID] {
			i.Ended = append(i.Ended, ended{r.ID, state.Server{ID: r.Server.ID, Name: r.Server.Name}, r.Tool, r.Audit})
		}
	}
	i.Ended = i.Ended[max(0, len(i.Ended)-maxEnded):]
}

// An ended is a Record that has expired, or was withdrawn or used.
type ended struct {
	ID     string       `json:"id"`
	Server state.Server `json:"server"`
	Tool   string       `json:"tool,omitempty"`
	Audit  string       `json:"audit,omitempty"`
}

// LateReason is what the audit log says of an answer that nothing waited for.
func LateReason(d Decision) string {
	return `the answer "` + string(d) + `" came after the question had ended, and had no effect`
}

// refuseLate records an answer to a request that is gone, and returns the error for it.
func (s *Store) refuseLate(i *index, id string, d Decision, who Answerer) error {
	at := slices.IndexFunc(i.Ended, func(e ended) bool { return e.ID == id })
	if at < 0 || d != Once && d != Session && d != Reject {
		return errGone(id)
	}
	e := i.Ended[at]
	return errors.Join(errGone(id), s.audit(&Record{ID: id, Server: e.Server, Tool: e.Tool, Audit: e.Audit}, who, audit.VerdictLate, LateReason(d)))
}
