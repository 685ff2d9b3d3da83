package ui

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/status"
)

const pageSize = 50

// arrivals counts new records of the audit log, so that the page knows when to read it again.
type arrivals struct {
	mu    sync.Mutex
	count int
	err   error // why it has stopped

	named     []string // as namedLogs gave them
	namedAt   time.Time
	namedSize int64 // of them all
}

// namedLogs returns the files that running and recent servers were given with --audit.
func namedLogs() (paths []string) {
	runs, _ := status.Read(func(error) {}) // the view of the servers reports that
	for _, run := range runs {
		if run.Audit != "" && !slices.Contains(paths, run.Audit) {
			paths = append(paths, run.Audit)
		}
	}
	return paths
}

func (a *arrivals) follow(ctx context.Context) {
	// The last old record counts too, in case it came after the page's first look.
	err := audit.Follow(ctx, 1, func(audit.Entry) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.count++
	})
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.err = fmt.Errorf("new activity is shown only after a reload: %w", err)
	}
}

func (a *arrivals) read() (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.namedAt) > time.Second {
		a.named, a.namedAt = namedLogs(), time.Now()
	}
	var size int64
	for _, path := range a.named {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	if size != a.namedSize {
		a.count, a.namedSize = a.count+1, size
	}
	return a.count, a.err
}

func parseFilters(r *http.Request) (q audit.PageQuery, err error) {
	q = audit.PageQuery{
		Query: audit.Query{Server: r.FormValue("server"), Tool: r.FormValue("tool"), Verdict: r.FormValue("verdict")},
		Text:  r.FormValue("text"), Cursor: r.FormValue("cursor"), Limit: pageSize, Also: namedLogs(),
	}
	for name, bound := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if text := r.FormValue(name); text != "" {
			if *bound, err = time.Parse(time.RFC3339, text); err != nil {
				return q, fmt.Errorf("%q is no time that the log can be searched by", text)
			}
		}
	}
	return q, nil
}

type activityView struct {
	Items []rowView `json:"items"`
	Next  string    `json:"next"`
}

func activity(r *http.Request) (any, error) {
	q, err := parseFilters(r)
	if err != nil {
		return nil, err
	}
	page, err := q.Page(r.Context())
	view := activityView{Items: []rowView{}, Next: page.Next}
	for _, item := range page.Items {
		view.Items = append(view.Items, viewRow(item))
	}
	return view, err
}

type chartView struct {
	Start   time.Time `json:"start"`
	Minutes int       `json:"minutes"` // of each bar
	Calls   []int     `json:"calls"`
	Refused []int     `json:"refused"`
	Servers []choice  `json:"servers"`
	Tools   []choice  `json:"tools"`
}

// A choice is a name to filter by. Only its label may be shown.
type choice struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

func chart(r *http.Request) (any, error) {
	q, err := parseFilters(r)
	if err != nil {
		return nil, err
	}
	counts, err := q.Count(r.Context())
	return chartView{counts.Start, int(counts.Step.Minutes()), counts.Calls, counts.Refused, choices(counts.Servers), choices(counts.Tools)}, err
}

func choices(names []string) []choice {
	all := make([]choice, len(names))
	for i, name := range names {
		all[i] = choice{name, oplog.Visible(name)}
	}
	return all
}
