package fleet

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	maxReportInterval = 10 * time.Second
	// lastReportTime bounds what an ending process spends on its last records.
	lastReportTime = 500 * time.Millisecond
	maxBatchBytes  = 256 << 10
)

// An enrolment is what a state folder keeps for one service and one audit log.
type enrolment struct {
	ID    string    `json:"id"`    // names this user's mcphost to the service
	Since time.Time `json:"since"` // earlier records are not sent
	Subjects
}

// Subjects are what has run with a service that only some of a user's configs name. Nothing else is reported to it.
type Subjects struct {
	Servers []string `json:"servers,omitempty"` // their ids
	Bundles []string `json:"bundles,omitempty"` // their names
}

func (s *Subjects) add(more Subjects) (changed bool) {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	before := len(s.Servers) + len(s.Bundles)
	s.Servers, s.Bundles = union(s.Servers, more.Servers), union(s.Bundles, more.Bundles)
	return len(s.Servers)+len(s.Bundles) > before
}

// A Reporter sends status reports and decision logs. Of a user's processes, one does so for all.
type Reporter struct {
	client    *Client
	interval  time.Duration // between status reports
	labels    map[string]string
	queue     audit.Query
	lockFile  string
	enrolment state.File[enrolment]

	unlock     func() // nil unless this process reports
	lastStatus []byte
	statusSent time.Time
	logFailure error // of the last upload
	failing    bool
}

// NewReporter must be called before the first record that is to be sent is written to
// auditLog, which is a file or "" for the default folder. own is what this process runs.
func NewReporter(c *Client, auditLog string, interval time.Duration, own Subjects) (*Reporter, error) {
	folder, err := state.Folder()
	if err == nil && auditLog != "" {
		auditLog, err = filepath.Abs(auditLog)
	}
	if err != nil {
		return nil, err
	}
	key := []string{c.Service.URL, auditLog}
	if c.Service.Partial { // its cursor passes over records
		key = append(key, "partial")
	} else {
		own = Subjects{}
	}
	stem := filepath.Join(folder, "reports", state.Digest(key...)[:32])
	file := enrolmentFile(stem+".json", c.Log)
	enrolled, err := enrol(file, own)
	if err != nil {
		return nil, fmt.Errorf(`cannot keep the place of the decision log for "opa": %w`, err)
	}
	host, _ := os.Hostname()
	labels := map[string]string{"id": enrolled.ID, "version": c.Version, "user": wire.Caller{}.ID(), "host": host}
	maps.Copy(labels, c.Service.Labels)
	queue := audit.Query{Path: auditLog, Since: enrolled.Since, Last: audit.All, Bookmark: stem + ".cursor"}
	return &Reporter{client: c, interval: interval, labels: labels, queue: queue, lockFile: stem + ".sender.lock", enrolment: file}, nil
}

func enrolmentFile(path string, log *slog.Logger) state.File[enrolment] {
	return state.File[enrolment]{Path: path, Version: 1, Log: log, Valid: func(e *enrolment) bool { return e.ID != "" }}
}

func enrol(file state.File[enrolment], own Subjects) (enrolled enrolment, err error) {
	if stored, err := file.Read(); err == nil && !stored.add(own) {
		return *stored, nil
	}
	err = file.Update(func(e *enrolment) bool {
		isNew := e.ID == ""
		if isNew {
			id := make([]byte, 16)
			rand.Read(id)
			*e = enrolment{ID: uuid(id), Since: time.Now().Truncate(time.Second)}
		}
		changed := e.add(own)
		enrolled = *e
		return isNew || changed
	})
	return enrolled, err
}

// Run reports until ctx ends, the first time after a delay.
func (r *Reporter) Run(ctx context.Context, delay time.Duration) {
	for ; ; delay = min(r.interval, maxReportInterval) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			r.report(ctx)
		}
	}
}

// Close sends what is new, unless the service is down, and leaves the rest to other processes.
// Run must have returned.
func (r *Reporter) Close() {
	if !r.failing {
		ctx, cancel := context.WithTimeout(context.Background(), lastReportTime)
		defer cancel()
		r.report(ctx)
	}
	if r.unlock != nil {
		r.unlock()
	}
}

func (r *Reporter) report(ctx context.Context) {
	var err error
	if r.unlock == nil {
		r.unlock, err = state.TryLock(r.lockFile)
	}
	if r.unlock != nil {
		r.logFailure = r.sendDecisions(ctx)
		err = cmp.Or(r.logFailure, r.sendStatus(ctx))
	}
	switch log := r.client.Log; {
	case ctx.Err() != nil:
		return
	case err != nil && !r.failing:
		log.Warn("decisions wait in the audit log until they can be reported", "error", err)
	case err == nil && r.failing:
		log.Info("decisions are being reported again")
	}
	r.failing = err != nil
}

// subjects returns nil if all that the user runs is reported.
func (r *Reporter) subjects() (*Subjects, error) {
	if !r.client.Service.Partial {
		return nil, nil
	}
	enrolled, err := r.enrolment.Read()
	if err != nil {
		return nil, err
	}
	return &enrolled.Subjects, nil
}

func (r *Reporter) sendDecisions(ctx context.Context) error {
	return r.queue.Drain(maxBatchBytes, func(entries []audit.Entry) error {
		subjects, err := r.subjects() // only now, since a process enrols before it writes
		if err != nil {
			return err
		}
		var events []decision
		for _, entry := range entries {
			if subjects == nil || slices.Contains(subjects.Servers, entry.Server.ID) {
				events = append(events, newDecision(entry, r.labels))
			}
		}
		if events == nil {
			return nil
		}
		var body bytes.Buffer
		zipped := gzip.NewWriter(&body)
		if err := errors.Join(json.NewEncoder(zipped).Encode(events), zipped.Close()); err != nil {
			return err
		}
		return r.post(ctx, "logs", http.Header{"Content-Encoding": {"gzip"}}, body.Bytes())
	})
}

// sendStatus sends a report if it differs from the last, or once in each interval.
func (r *Reporter) sendStatus(ctx context.Context) error {
	subjects, err := r.subjects()
	if err != nil {
		return err
	}
	report := newStatusReport(r.labels, slices.DeleteFunc(Bundles(time.Now().Add(-3*r.interval-requestTimeout)), func(b BundleStatus) bool {
		return subjects != nil && !slices.Contains(subjects.Bundles, b.Name)
	}))
	if r.logFailure != nil {
		report.DecisionLogs = &logStatus{Code: "decision_log_error", Message: r.client.Mask(r.logFailure.Error())}
	}
	body, err := json.Marshal(report)
	if err != nil || bytes.Equal(body, r.lastStatus) && time.Since(r.statusSent) < r.interval {
		return err
	}
	if err := r.post(ctx, "status", http.Header{}, body); err != nil {
		return err
	}
	r.lastStatus, r.statusSent = body, time.Now()
	return nil
}

func (r *Reporter) post(ctx context.Context, path string, header http.Header, body []byte) error {
	address, err := url.JoinPath(r.client.Service.URL, path)
	if err != nil {
		return err
	}
	header.Set("Content-Type", "application/json")
	response, err := r.client.do(ctx, http.MethodPost, address, header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errStatus(address, response.StatusCode)
	}
	return nil
}
