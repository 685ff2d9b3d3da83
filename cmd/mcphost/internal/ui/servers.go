package ui

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/status"
)

type serversView struct {
	Runs    []runView `json:"runs"`
	Problem string    `json:"problem"`
}

type runView struct {
	Server   serverView    `json:"server"`
	Origin   string        `json:"origin"`
	State    string        `json:"state"`
	Since    time.Time     `json:"since"`
	Restarts int           `json:"restarts"`
	Tools    *status.Tools `json:"tools"`
	Sandbox  string        `json:"sandbox"`
	Changes  int           `json:"changes"`
	Failure  *failureView  `json:"failure"`
}

type failureView struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	Hint    string    `json:"hint"`
}

// servers lists each live run, and then the last run of each server that has none.
func (s *Server) servers(*http.Request) (any, error) {
	var unread error
	runs, err := status.Read(func(err error) { unread = errors.Join(unread, err) })
	summaries, _ := s.pins.Servers() // the page's state reports unreadable files
	changes, live := map[string]int{}, map[string]bool{}
	for _, summary := range summaries {
		changes[summary.Server.ID] = len(summary.Changes)
	}
	for _, run := range runs {
		live[run.Server.ID] = live[run.Server.ID] || run.Live
	}
	slices.SortStableFunc(runs, func(a, b status.Run) int { return cmp.Compare(a.Server.Name, b.Server.Name) })
	view := serversView{Runs: []runView{}}
	for _, wanted := range []bool{true, false} {
		for _, run := range runs {
			if run.Live == wanted && live[run.Server.ID] == wanted {
				view.Runs = append(view.Runs, viewRun(run, changes[run.Server.ID]))
			}
		}
	}
	if unread != nil {
		view.Problem = oplog.Visible(unread.Error())
	}
	return view, err
}

func viewRun(run status.Run, changes int) runView {
	view := runView{
		Server: viewServer(run.Server), Origin: oplog.Visible(run.Origin), State: oplog.Visible(string(run.State)),
		Since: run.Since, Restarts: run.Restarts, Tools: run.Tools, Changes: changes, Sandbox: oplog.Visible(run.Sandbox.String()),
	}
	if f := run.Failure; f != nil {
		view.Failure = &failureView{f.Time, oplog.Visible(f.Message), f.Category.Hint()}
	}
	return view
}
