package status

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	// writeDelay gathers changes, and keeps the disk out of the start.
	writeDelay = 300 * time.Millisecond
	// stderrDelay keeps a talkative server from causing constant writes.
	stderrDelay = 5 * time.Second

	maxLines     = 20
	maxLineBytes = 500
)

// A Reporter keeps one run's Report, and stores it in the background. It is safe
// for concurrent use.
type Reporter struct {
	warn      func(error)
	transient bool // see SkipIdle

	mu     sync.Mutex
	report Report
	timer  *time.Timer
	due    time.Time // of the next write; zero if there is none
	closed bool
	wanted bool // the report has been worth storing, and has not been retired since

	writing sync.Mutex
	stem    string // its files' path, without the extension
	unlock  func()
}

// NewReporter starts a report. With a nil warn, it is kept in memory only.
func NewReporter(server state.Server, origin string, warn func(error)) *Reporter {
	return &Reporter{warn: warn, report: Report{Server: server, Origin: origin, PID: os.Getpid(), State: Starting, Since: time.Now()}}
}

// SkipIdle stores nothing while the server is idle, since a shared endpoint has thousands
// of sessions and each stored report holds a file open. It must be called first.
func (r *Reporter) SkipIdle() { r.transient, r.report.State = true, Idle }

// Report returns how things stand.
func (r *Reporter) Report() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report
}

// LogsTo notes the audit log, which is a file, "off", or "" for the default one.
func (r *Reporter) LogsTo(auditLog string) {
	if filepath.IsAbs(auditLog) {
		r.change(writeDelay, func(report *Report) { report.Audit = auditLog })
	}
}

// Enter notes a state.
func (r *Reporter) Enter(s State) {
	r.change(writeDelay, func(report *Report) {
		if s == Restarting {
			report.Restarts++
		}
		if report.State != s {
			report.State, report.Since = s, time.Now()
		}
	})
}

// Fail notes a failure.
func (r *Reporter) Fail(c Category, message string) {
	r.change(writeDelay, func(report *Report) { report.Failure = &Failure{time.Now(), c, message} })
}

// Count notes the tools.
func (r *Reporter) Count(tools Tools) {
	r.change(writeDelay, func(report *Report) { report.Tools = &tools })
}

// Confine notes the sandbox of the run that starts.
func (r *Reporter) Confine(sandbox *state.Sandbox) {
	r.change(writeDelay, func(report *Report) { report.Sandbox = sandbox })
}

// Stderr notes a line that the server has written.
func (r *Reporter) Stderr(line string) {
	if len(line) > maxLineBytes {
		line = strings.ToValidUTF8(line[:maxLineBytes], "") + "…"
	}
	r.change(stderrDelay, func(report *Report) {
		report.Stderr = slices.Concat(report.Stderr[max(0, len(report.Stderr)-maxLines+1):], []string{line})
	})
}

func (r *Reporter) change(delay time.Duration, edit func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.report)
	r.wanted = r.wanted || !r.transient || r.report.State != Idle && r.report.State != Stopped
	if !r.wanted {
		return
	}
	if due := time.Now().Add(delay); r.warn != nil && !r.closed && (r.due.IsZero() || due.Before(r.due)) {
		if r.timer != nil {
			r.timer.Stop()
		}
		r.due, r.timer = due, time.AfterFunc(delay, r.publish)
	}
}

func (r *Reporter) publish() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	report, closed := r.report, r.closed
	r.due = time.Time{}
	resting := r.transient && report.State == Idle
	r.wanted = r.wanted && !resting
	r.mu.Unlock()
	if closed {
		return
	}
	err := r.claim(report.Server.ID)
	if err == nil {
		err = file(r.stem + ".json").Write(&report)
	}
	if resting && r.unlock != nil {
		r.unlock()
		r.unlock = nil
		retire(r.stem)
	}
	if err != nil {
		r.warn(err)
	}
}

// claim takes the lock that shows this run to be alive.
func (r *Reporter) claim(id string) error {
	if r.unlock != nil {
		return nil
	}
	dir, err := folder()
	if err != nil {
		return err
	}
	sweep(dir)
	r.stem = filepath.Join(dir, id+"."+rand.Text()[:12])
	r.unlock, err = state.Lock(r.stem + ".lock")
	return err
}

// Close leaves the report as the server's last finished run.
func (r *Reporter) Close() {
	if r.Report().State != Failed {
		r.Enter(Stopped)
	}
	r.mu.Lock()
	r.closed = true
	if r.timer != nil {
		r.timer.Stop()
	}
	report, wanted := r.report, r.wanted
	r.mu.Unlock()
	if r.warn == nil || !wanted {
		return
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	err := r.claim(report.Server.ID)
	if err == nil {
		err = file(r.stem + ".json").Write(&report)
		r.unlock()
		retire(r.stem)
	}
	if err != nil {
		r.warn(err)
	}
}
