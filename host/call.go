package host

import (
	"crypto/sha256"

	"github.com/mcphost/mcphost/internal/catalog"
	"github.com/mcphost/mcphost/internal/redact"
	"github.com/mcphost/mcphost/internal/session"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/policy"
)

// A call is a tools/call, with what is needed to judge its result, which may
// come much later through a task.
type call struct {
	*session.Call
	tool      *catalog.Tool // nil until it is looked up
	arguments []byte        // kept only if a result policy reads them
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
func (r *relay) newCall(tool string, params wire.Value) *call {
	if params.Get("requestState").IsSet() || params.Get("inputResponses").IsSet() {
		r.mu.Lock()
		defer r.mu.Unlock()
		key := newRetryKey(tool, params)
		if earlier, _ := r.retries.get(key); len(earlier) > 0 {
			r.retries.put(key, earlier[1:])
			return &call{Call: earlier[0]}
		}
	}
	return &call{Call: &session.Call{Server: r.Name, Tool: tool}}
}

// noteInterim records the retry or the task that will continue a call.
func (r *relay) noteInterim(c *call, result wire.Value) {
	task := wire.TaskOf(result)
	invites := result.Get("resultType").Text() == "input_required" || result.Get("inputRequests").IsObject()
	if !invites && !task.Exists() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if invites {
		key := newRetryKey(c.Tool, result)
		earlier, _ := r.retries.get(key)
		r.retries.put(key, append(earlier[max(0, len(earlier)-r.retries.capacity):], c.Call))
	}
	if task.Exists() {
		r.tasks.put(task.Get("taskId").Text(), c)
	}
}

// judgeCall decides on a tools/call, and counts it if it may pass. It returns the
// message to forward.
func (r *relay) judgeCall(m *wire.Message, c *call) (*wire.Message, *refusal) {
	params := m.Whole(m.Method).Member("params")
	arguments := params.Get("arguments")
	if err := c.tool.CheckArguments(arguments); err != nil {
		return nil, invalid(err)
	}
	if r.policies.Reads(policy.Result, "arguments") {
		c.arguments = arguments.ObjectOrEmpty()
	}
	j := r.newRuling()
	j.counted = c.Call
	f := j.message(client, m, m.Method).and(j.tool(c.tool)).and(j.call(c, params)).and(r.writeBack(arguments))
	if f == nil && len(j.redactions) > 0 {
		m, f = r.mask(m, m.Method, redact.Job{Scopes: []redact.Scope{{Holder: params, Rules: j.redactions, IsCall: true}}})
	}
	return m, j.conclude(f)
}
