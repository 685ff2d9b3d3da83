package host

import (
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// results applies mcphost.result to every output of a call in m. The output
// inside a task is replaced rather than refused, so that the task still ends.
func (j *ruling) results(m *wire.Message, method string, req *request) ([]wire.Edit, *refusal) {
	var edits []wire.Edit
	for _, output := range m.Outputs(method) {
		c := j.callBehind(req, output.Value)
		if c == nil {
			if f := j.unknownTask(); f != nil {
				return nil, f
			}
			continue
		}
		switch f := j.result(c, output); {
		case f != nil && output.Value == m.Root:
			return nil, f
		case f != nil:
			j.logf("withheld the result of %.80q: %s", c.Tool, f)
			edits = append(edits, withhold(output.Value, f)...)
		}
	}
	return edits, nil
}

// callBehind returns the call whose output a task holds, or nil if it is not
// known. The task is the one that req, if any, asked about, whatever it claims.
func (r *relay) callBehind(req *request, task wire.Value) *call {
	switch {
	case req == nil:
	case req.call != nil:
		return req.call
	case strings.HasPrefix(req.method, "tasks/") && req.method != wire.MethodListTasks:
		task = req.message.Params
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c, _ := r.tasks.get(task.Get("taskId").Text())
	return c
}

func (j *ruling) unknownTask() *refusal {
	f := refuse(codeDenied, "result policies cannot judge the output of a task that no call in this session started; call the tool again")
	if j.DryRun {
		j.logf("dry run: would refuse the output of a task: %s", f)
		return nil
	}
	return f
}

// withhold returns the edits that put a refusal in the place of a task's output.
func withhold(task wire.Value, f *refusal) []wire.Edit {
	var edits []wire.Edit
	for _, member := range []wire.Member{
		{Name: "result", JSON: f.toolResult(ran)},
		{Name: "error", JSON: f.errorObject(refusalErrorCode, ran)},
		{Name: "statusMessage", JSON: wire.Quote("mcphost: " + f.String())},
	} {
		if value := task.Get(member.Name); value.IsSet() {
			edits = append(edits, value.Replace(member.JSON))
		}
	}
	return edits
}
