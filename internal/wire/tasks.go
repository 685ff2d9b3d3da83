package wire

import (
	"slices"
	"strings"
)

// This file finds a call's output wherever a server may put it: in the response,
// or in a task. In each function, method is that of a response's request.

// TaskOf returns the task that a call's result names, in either era.
func TaskOf(result Value) Value {
	for _, task := range []Value{result.Get("task"), result} {
		if task.Get("taskId").IsString() {
			return task
		}
	}
	return Value{}
}

// tasks returns the tasks that a message of the server describes.
func (m *Message) tasks(method string) []Part {
	result := func() Part { return m.Whole(method).Member("result") }
	switch {
	case m.Kind == Notification && strings.HasPrefix(method, "notifications/tasks"):
		return []Part{m.Whole(method).Member("params")}
	case m.Kind != Response:
	case method == MethodListTasks:
		return slices.Collect(result().Member("tasks").Items)
	case method == MethodCallTool || method == MethodTaskResult:
		if TaskOf(m.Result).Exists() {
			return []Part{result(), result().Member("task")}
		}
	case strings.HasPrefix(method, "tasks/"):
		return []Part{result()}
	}
	return nil
}

// Bodies returns the objects in a message of the server where a client looks for
// _meta and inputRequests, whatever the resultType says.
func (m *Message) Bodies(method string) []Value {
	bodies := []Value{m.Params, m.Result}
	for _, task := range m.tasks(method) {
		if task.Value != m.Params && task.Value != m.Result {
			bodies = append(bodies, task.Value)
		}
		bodies = append(bodies, task.Get("result"))
	}
	return bodies
}

// Outputs returns the objects in a message of the server whose "result" or
// "error" is the output of a call: the response itself, or tasks inside it.
func (m *Message) Outputs(method string) []Part {
	var outputs []Part
	if m.Kind == Response && m.isOutput(method) {
		outputs = append(outputs, m.Whole(method))
	}
	for _, task := range m.tasks(method) {
		if task.Get("result").IsSet() || task.Get("error").IsSet() || task.Get("status").Text() == "failed" && task.Get("statusMessage").IsSet() {
			outputs = append(outputs, task)
		}
	}
	return outputs
}

func (m *Message) isOutput(method string) bool {
	switch method {
	case MethodCallTool:
		return !isInterim(m.Result)
	case MethodTaskResult:
		return true
	case "tasks/get":
		return m.Error.Exists() || m.Result.Get("content").Exists() || m.Result.Get("structuredContent").Exists()
	}
	return false
}

var interimKeys = strings.Fields(`resultType _meta inputRequests requestState task
	taskId status statusMessage createdAt lastUpdatedAt ttl ttlMs pollInterval pollIntervalMs`)

// isInterim reports whether a result only says how its call will go on. One that
// holds anything more counts as the call's output.
func isInterim(result Value) bool {
	task := result.Get("task")
	for _, object := range []Value{result, task} {
		for key := range object.Members() {
			if !slices.Contains(interimKeys, string(key.text())) {
				return false
			}
		}
	}
	resultType := result.Get("resultType").Text()
	return resultType == "input_required" || resultType == "task" || task.Get("taskId").IsString()
}
