package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/pin"
)

const (
	pollInterval = 300 * time.Millisecond
	// heartbeat lets the page tell a quiet connection from one that is lost.
	heartbeat = 5 * time.Second
	// maxChanges, for each server, keeps one from burying the others.
	maxChanges = 100
)

// A snapshot is all that the page lists. Its texts have nothing invisible in them.
type snapshot struct {
	Version   string         `json:"version"`
	Now       time.Time      `json:"now"` // since the browser may be on another machine
	Approvals []approvalView `json:"approvals,omitempty"`
	Unknown   bool           `json:"unknown"` // the approvals cannot be read
	Grants    []approvalView `json:"grants,omitempty"`
	Changes   []changeView   `json:"changes"`
	Logged    int            `json:"logged"` // rises with each new record of the audit log
	Gateway   string         `json:"gateway,omitempty"`
	Notices   []string       `json:"notices"`
}

type serverView struct {
	Name    string `json:"name"`
	Command string `json:"command"`
}

type changeView struct {
	ID          string     `json:"id"`
	Kind        pin.Kind   `json:"kind"`
	Server      serverView `json:"server"`
	Tool        string     `json:"tool"`
	AfterDamage bool       `json:"afterDamage"`
	Time        time.Time  `json:"time"`
}

// serveState waits until the state is other than the version in "after". The page
// so needs no timer, which a browser would slow down in a background tab.
func (s *Server) serveState(w http.ResponseWriter, r *http.Request) {
	after, start := r.URL.Query().Get("after"), time.Now()
	for {
		if after != "" {
			select {
			case <-r.Context().Done():
				return
			case <-time.After(pollInterval):
			}
		}
		if current := s.snapshot(); current.Version != after || time.Since(start) > heartbeat {
			writeJSON(w, current)
			return
		}
	}
}

func (s *Server) snapshot() snapshot {
	requests, grants, approvalsErr := s.viewApprovals()
	summaries, pinsErr := s.pins.Servers()
	if errors.Is(pinsErr, review.ErrForbidden) { // an approver need not be an administrator
		pinsErr = nil
	}
	logged, activityErr := s.arrivals.read()
	current := snapshot{Approvals: requests, Unknown: approvalsErr != nil, Grants: grants, Changes: []changeView{}, Logged: logged, Notices: []string{}}
	current.Gateway = oplog.Visible(s.gateway)
	for _, err := range []error{approvalsErr, pinsErr, activityErr} {
		if err != nil {
			current.Notices = append(current.Notices, oplog.Visible(err.Error()))
		}
	}
	for _, summary := range summaries {
		server := viewServer(summary.Server)
		for _, c := range summary.Changes[:min(len(summary.Changes), maxChanges)] {
			current.Changes = append(current.Changes, changeView{c.ID, c.Kind, server, oplog.Visible(c.Tool), summary.AfterDamage, c.Seen})
		}
		if more := len(summary.Changes) - maxChanges; more > 0 {
			current.Notices = append(current.Notices, fmt.Sprintf("%s has %d more changes; see mcphost pins diff.", server.Name, more))
		}
	}
	text, _ := json.Marshal(current) // it has only strings and times
	current.Version, current.Now = state.Digest(string(text)), time.Now()
	return current
}

func viewServer(server state.Server) serverView {
	return serverView{oplog.Visible(server.Name), commandLine(server.Command)}
}

// commandLine quotes the words whose ends would be unclear.
func commandLine(command []string) string {
	var words []string
	for _, word := range command {
		if word == "" || strings.ContainsAny(word, ` "`) {
			word = strconv.Quote(word)
		}
		words = append(words, oplog.Visible(word))
	}
	return strings.Join(words, " ")
}

func visibleAll(texts []string) []string {
	shown := make([]string, len(texts))
	for i, text := range texts {
		shown[i] = oplog.Visible(text)
	}
	return shown
}
