package guard

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/recording"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file has what differs under mcphost serve, where state belongs to callers and not to connections.

// A Gateway is what the rules of all servers share under mcphost serve.
type Gateway struct {
	URL       string        // of the endpoint, for hints
	Memory    time.Duration // how long a grant lasts; zero for no end
	Store     state.Store   // nil for files
	Approvals *approval.Store
}

// at returns the flag with which a command reaches the gateway, if there is one.
func (r *Rules) at() string {
	if gateway := r.options.Gateway; gateway != nil {
		return " --at " + gateway.URL
	}
	return ""
}

// Kept is what a caller's sessions with one server have in common. The zero value is ready.
type Kept struct {
	handles redact.Handles

	mu sync.Mutex
	// tasks are those of a remote server, where they outlast a connection.
	tasks wire.Recent[string, *call]
}

// sharesTasks reports whether other callers reach the same server, and so could reach its tasks.
func (g *Guard) sharesTasks() bool { return g.session.Kept != nil && g.rules.server.Remote != nil }

// keepTask notes that a task is the caller's. It leaves out the call's guard, which is to end with its session.
func (g *Guard) keepTask(id string, c *call) {
	if !g.sharesTasks() {
		return
	}
	k := g.session.Kept
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tasks.Capacity = g.tasks.Capacity
	k.tasks.Put(id, &call{attempts: c.attempts, tool: c.tool, arguments: c.arguments, started: c.started})
}

// task returns the call that started a task, or nil if it is not known.
func (g *Guard) task(id string) *call {
	g.mu.Lock()
	c, known := g.tasks.Get(id)
	g.mu.Unlock()
	if known || !g.sharesTasks() {
		return c
	}
	k := g.session.Kept
	k.mu.Lock()
	defer k.mu.Unlock()
	kept, known := k.tasks.Get(id)
	if !known {
		return nil
	}
	return &call{guard: g, attempts: kept.attempts, tool: kept.tool, arguments: kept.arguments, started: kept.started}
}

var errForeignTask = errors.New("this caller has started no task with that id on this gateway; call the tool again")

// checkTaskOwner refuses a request about a task that its caller has not started.
func (f *Findings) checkTaskOwner(context.Context) *wire.Refusal {
	m := f.message
	if !f.guard.sharesTasks() || m.Kind == wire.Response {
		return nil
	}
	var ids []wire.Value
	if strings.HasPrefix(m.Method, "tasks/") && m.Method != wire.MethodListTasks {
		ids = append(ids, m.Params.Get("taskId"))
	} else if m.Method == wire.MethodListen {
		ids = slices.Collect(m.Params.Get("notifications").Get("taskIds").Elements())
	}
	if slices.ContainsFunc(ids, func(id wire.Value) bool { return f.guard.task(id.Text()) == nil }) {
		return wire.RefuseInvalid(errForeignTask)
	}
	return nil
}

// hideForeignTasks takes the tasks of other callers out of a list.
func (f *Findings) hideForeignTasks(context.Context) *wire.Refusal {
	if !f.guard.sharesTasks() || f.message.Kind != wire.Response || f.exchange.Method != wire.MethodListTasks {
		return nil
	}
	return f.edit(f.message.Result.Get("tasks").Remove(func(task wire.Value) bool { return f.guard.task(task.Get("taskId").Text()) == nil })...)
}

// commit runs the steps of Commit. If another replica has changed the caller's history
// since the policies read it, it runs them again from where they began.
func (f *Findings) commit(ctx context.Context) {
	if !f.guard.session.History.IsKept() {
		f.run(ctx, inCommit)
		return
	}
	f.mayRepeatUntil = time.Now().Add(history.ConflictPatience)
	before := *f
	for {
		f.masks = maps.Clone(before.masks)
		f.run(ctx, inCommit)
		if !f.conflicted {
			return
		}
		before.repeated, before.notices = true, f.notices
		*f = before
		if f.recorded != nil {
			f.recorded = &recording.Verdict{Action: recording.Allow}
		}
	}
}

// isNew reports whether a notice is to be given, which it is not if the steps have given it in an earlier run.
func (f *Findings) isNew(notice string) bool {
	if f.repeated && slices.Contains(f.notices, notice) {
		return false
	}
	f.notices = append(f.notices, notice)
	return true
}

// historyFailure refuses a message for which a history cannot be read or written.
func (f *Findings) historyFailure(err error) *wire.Refusal {
	switch {
	case !f.guard.session.History.IsKept():
		return f.rules.labelFailure(err)
	case errors.Is(err, history.ErrFull):
		return wire.Refuse(wire.OverLimit, `this caller's history has reached 1 MiB of labels and tool names, and takes no new one until older ones pass the gateway's "memory"`)
	case errors.Is(err, state.ErrConflict):
		f.conflicted = time.Now().Before(f.mayRepeatUntil)
		return wire.Refuse(wire.StorageError, "other calls of this caller kept changing the history that this one is judged by; make fewer at once")
	}
	subject := "the history of the caller " + Shorten(f.guard.session.Caller.ID(), maxLabel)
	if errors.Is(err, state.ErrDamaged) { // the notice of an earlier outage must not stand for this one
		f.rules.warnOnce(subject+" is damaged", err)
		return wire.Refuse(wire.StorageError, "the caller's stored labels and call counts are damaged, and a policy needs them; tell the gateway's operator, whose log names them")
	}
	f.rules.warnOnce(subject+" cannot be used", err)
	return wire.Refuse(wire.StorageError, "the caller's labels and call counts cannot be read or written, and a policy needs them; try again shortly, or tell the gateway's operator")
}
