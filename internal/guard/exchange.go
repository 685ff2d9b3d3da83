package guard

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/guard/history"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/wire"
)

// An Exchange is a request with its answer, or a notification. Begin makes those of
// the peers. A literal stands for a request that the guard has not examined.
type Exchange struct {
	From   wire.Side // who asks
	Method string
	// Own marks a request of mcphost's own. Its answer reaches no peer, so it is
	// screened, but no policy judges it.
	Own bool

	caller   *wire.Caller  // as verified when it began
	call     *call         // of a tools/call
	request  *wire.Message // any other request of the client, as it was forwarded
	toolsAge int           // the age of the guard's tools when that happened
	ended    bool          // without an answer; only a sandbox keeps this, under its lock
}

// String names a request for the log.
func (x *Exchange) String() string {
	if x.call != nil {
		return fmt.Sprintf("the call of %.80q", x.call.Tool)
	}
	return fmt.Sprintf("the %s's request %.80q", x.From, x.Method)
}

// A call is a tools/call, with what is needed to judge its result, which may
// come much later through a task.
type call struct {
	attempts
	guard     *Guard
	tool      *catalog.Tool // nil until it is looked up
	arguments []byte        // for plugins, and for result policies, which may be loaded only later

	// These are set while it is on its way to the server.
	neededAge int           // of the listing that it waits for
	awaited   *Listing      // that listing, once it has been fetched
	filtered  *wire.Message // as the plugins left it; they see a call only once
	facts     facts         // what they have stated about it
	asked     *wire.Refusal // why they want a person to approve it
	lifted    *wire.Refusal // the ask that an approval has lifted
	reply     *promptReply  // the answer to our prompt that it has brought

	// These are for the audit log. A timeout may read them at any moment, so mu guards
	// them, and changes to approved.
	mu         sync.Mutex
	started    time.Time
	judgedBy   *opa.Set // nil until it is committed
	noted      notedArguments
	redactions map[string]int // in the latest message
	changedBy  []string       // the plugins that have changed that
	denials    []Denial       // of the sandbox, while it was in flight
}

// attempts is what the retries of an input_required call have in common.
type attempts struct {
	*history.Call
	number   int
	label    string          // the tool's name for people and logs: masked, and of bounded size
	approved approval.Record // what a person has approved, if anything
}

// A retryKey identifies the retry that an input_required answer invites.
type retryKey struct {
	tool  string
	state [sha256.Size]byte
}

func newRetryKey(tool string, body wire.Value) retryKey {
	return retryKey{tool, sha256.Sum256([]byte(body.Get("requestState").Text()))}
}

// newCall starts a call. A retry that the server has invited continues the
// earlier one, once; anything else that claims to be a retry counts as new.
func (g *Guard) newCall(tool string, params wire.Value) *call {
	c := &call{guard: g, started: time.Now()}
	var invited bool
	if params.Get("requestState").IsSet() || params.Get("inputResponses").IsSet() {
		c.attempts, invited = g.takeInvitation(newRetryKey(tool, params))
	}
	if !invited {
		c.Call = &history.Call{Server: g.rules.server.Name, Tool: tool}
		c.number = int(g.rules.calls.Add(1))
		c.label = g.label(tool)
		c.Label = c.label
	}
	return c
}

// label returns a tool's name for people and logs. It masks the usual ones only once.
func (g *Guard) label(tool string) string {
	g.mu.Lock()
	label, known := g.toolLabels.Get(tool)
	g.mu.Unlock()
	if known {
		return label
	}
	label = Shorten(g.maskForClient(tool), maxLabel)
	if len(tool) <= maxLabel {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.toolLabels.Put(tool, label)
	}
	return label
}

func (g *Guard) takeInvitation(key retryKey) (attempts, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	invited, _ := g.retries.Get(key)
	if len(invited) == 0 {
		return attempts{}, false
	}
	g.retries.Put(key, invited[1:])
	return invited[0], true
}

// noteForwarding keeps what the answer to a request of the client will be judged with.
func (g *Guard) noteForwarding(x *Exchange, m *wire.Message) {
	if c := x.call; c != nil {
		c.filtered, c.facts, c.awaited = nil, nil, nil
		c.noteRedactions(nil)
		c.noteChanges(nil)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	x.request, x.toolsAge = m, g.tools.age
}

// noteInterim records the retry or the task that will continue a call.
func (g *Guard) noteInterim(c *call, result wire.Value) {
	task := wire.TaskOf(result)
	invites := result.Get("resultType").Text() == wire.ResultInputRequired || result.Get("inputRequests").IsObject()
	if !invites && !task.Exists() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if invites {
		key := newRetryKey(c.Tool, result)
		earlier, _ := g.retries.Get(key)
		g.retries.Put(key, append(earlier[max(0, len(earlier)-g.retries.Capacity):], c.attempts))
	}
	if task.Exists() {
		g.tasks.Put(task.Get("taskId").Text(), c)
		g.keepTask(task.Get("taskId").Text(), c)
	}
}

// callBehind returns the call whose output a task holds, or nil if it is not known.
// The task is the one that the client asked about, if it did, whatever it claims.
func (f *Findings) callBehind(task wire.Value) *call {
	x := f.exchange
	if x.call != nil {
		return x.call
	}
	if x.request != nil && strings.HasPrefix(x.Method, "tasks/") && x.Method != wire.MethodListTasks {
		task = x.request.Params
	}
	return f.guard.task(task.Get("taskId").Text())
}

// unknownTask refuses the output of a task whose call is not known.
func (r *Rules) unknownTask() *wire.Refusal {
	refusal := wire.Refuse(wire.Denied, "policies and plugins cannot judge a task's output without knowing which call started it; call the tool again")
	if r.onlyDryRun() {
		r.log.Info("dry run: would refuse the output of a task", "refusal", refusal)
		return nil
	}
	return refusal
}

// ServerEnded forgets what was true only of the server's last run. The next one may
// have other tools, and use the same task ids for other calls.
func (g *Guard) ServerEnded() {
	g.sandbox.serverEnded()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tools.age++
	g.tasks.Clear()
}
