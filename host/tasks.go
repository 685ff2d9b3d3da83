package host

import (
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// This file follows a call's result to wherever it arrives: in the response, or
// through a task.

// taskOf returns the task that a call's result names, in either era.
func taskOf(result wire.Value) wire.Value {
	for _, task := range []wire.Value{result.Get("task"), result} {
		if task.Get("taskId").IsString() {
			return task
		}
	}
	return wire.Value{}
}

// tasksIn returns the tasks that a message of the server describes.
func tasksIn(m *wire.Message, method string) []wire.Part {
	result := func() wire.Part { return m.Whole(method).Member("result") }
	switch {
	case m.Kind == wire.Notification && strings.HasPrefix(method, "notifications/tasks"):
		return []wire.Part{m.Whole(method).Member("params")}
	case m.Kind != wire.Response:
	case method == wire.MethodListTasks:
		return slices.Collect(result().Member("tasks").Items)
	case method == wire.MethodCallTool || method == wire.MethodTaskResult:
		if taskOf(m.Result).Exists() {
			return []wire.Part{result(), result().Member("task")}
		}
	case strings.HasPrefix(method, "tasks/"):
		return []wire.Part{result()}
	}
	return nil
}

// bodies returns the objects in a message of the server where a client looks
// for _meta and inputRequests, whatever the resultType says.
func bodies(m *wire.Message, method string) []wire.Value {
	if m.Kind == wire.Notification && strings.HasPrefix(method, "notifications/tasks") {
		return []wire.Value{m.Params, m.Params.Get("result")}
	}
	found := []wire.Value{m.Params, m.Result}
	for _, task := range tasksIn(m, method) {
		if task.Value != m.Result {
			found = append(found, task.Value)
		}
		found = append(found, task.Get("result"))
	}
	return found
}

var interimKeys = strings.Fields(`resultType _meta inputRequests requestState task
	taskId status statusMessage createdAt lastUpdatedAt ttlMs pollIntervalMs`)

// isInterim reports whether a result only says how its call will go on. One that
// holds anything more is judged as the call's result.
func isInterim(result wire.Value) bool {
	for key := range result.Members() {
		if !slices.Contains(interimKeys, key.Text()) {
			return false
		}
	}
	return result.Get("resultType").Text() == "input_required" || taskOf(result).Exists()
}

// results applies mcphost.result to every result of a call in m. The output
// inside a task is replaced rather than refused, so that the task still ends.
func (j *ruling) results(m *wire.Message, method string, req *request) ([]wire.Edit, *refusal) {
	// A task is the one that the client asked about, whatever the answer claims.
	var asked *call
	byRequest := req != nil && (req.call != nil || strings.HasPrefix(method, "tasks/") && method != wire.MethodListTasks)
	if byRequest {
		if asked = req.call; asked == nil {
			asked = j.callOfTask(req.message.Params)
		}
	}
	if byRequest && (req.call != nil && !isInterim(m.Result) || method == wire.MethodTaskResult) {
		if asked == nil {
			return nil, j.unknownTask()
		}
		if f := j.result(asked, m.Whole(method)); f != nil {
			return nil, f
		}
	}

	var edits []wire.Edit
	for _, task := range tasksIn(m, method) {
		if !task.Get("result").IsSet() && !task.Get("error").IsSet() {
			continue
		}
		c := asked
		if !byRequest {
			c = j.callOfTask(task.Value)
		}
		if c == nil {
			return nil, j.unknownTask()
		}
		if f := j.result(c, task); f != nil {
			j.logf("withheld the result of %.80q: %s", c.Tool, f)
			edits = append(edits, withhold(task.Value, f)...)
		}
	}
	return edits, nil
}

func (r *relay) callOfTask(task wire.Value) *call {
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
