package guard

import (
	"context"
	"errors"
	"net/url"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file refuses what breaks the protocol, and keeps a server from posing as mcphost.

const maxElicitationURL = 8192

var (
	errCallWithoutID  = errors.New("a tools/call must have an id")
	errNoToolName     = errors.New("it does not name a tool")
	errImitation      = errors.New("it uses an id or key that is reserved for mcphost")
	errElicitationURL = errors.New("it asks to open a URL that is not http or https, or is longer than 8192 bytes")
)

// malformed refuses a message that cannot be read, or not in one way only.
func (f *Findings) malformed() *wire.Refusal {
	fault := f.message.Fault
	if fault == nil {
		fault = f.message.Ambiguity(f.exchange.Method)
	}
	return f.rules.server.Limits.Unreadable(fault)
}

// screenClient also notes who the client says it is, and starts a call.
func (f *Findings) screenClient(context.Context) *wire.Refusal {
	if refusal := f.malformed(); refusal != nil {
		return refusal
	}
	if refusal := f.unsealState(); refusal != nil {
		return refusal
	}
	if f.message.Method == wire.MethodCallTool {
		if refusal := f.startCall(); refusal != nil {
			return refusal
		}
	}
	if f.message.Kind == wire.Request {
		f.guard.noteClientOf(f.message)
	}
	return nil
}

func (f *Findings) startCall() *wire.Refusal {
	params := f.message.Params
	name := params.Get("name")
	switch {
	case f.message.Kind != wire.Request:
		return wire.RefuseInvalid(errCallWithoutID)
	case !name.IsString():
		return wire.RefuseInvalid(errNoToolName)
	case wire.InNamespace(params.Get("requestState").Text()):
		return f.resumeCall(name.Text())
	}
	f.exchange.call = f.guard.newCall(name.Text(), params)
	return nil
}

func (f *Findings) screenServer(context.Context) *wire.Refusal {
	f.message = withoutRefusal(f.message)
	if refusal := f.malformed(); refusal != nil {
		return refusal
	}
	if imitates(f.message, f.exchange.Method) {
		return wire.RefuseInvalid(errImitation)
	}
	for _, params := range elicitations(f.message, f.exchange.Method) {
		opensURL := params.Get("url").IsSet() || params.Get("mode").Text() == "url"
		if opensURL && !isWebURL(params.Get("url").Text()) {
			return wire.RefuseInvalid(errElicitationURL)
		}
	}
	return nil
}

func isWebURL(address string) bool {
	if len(address) > maxElicitationURL {
		return false
	}
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// withoutRefusal lets the words of another mcphost behind this one through, as any
// server's. The client must not take its outcome for ours.
func withoutRefusal(m *wire.Message) *wire.Message {
	meta := m.Result.Get("_meta")
	if !meta.Get(wire.MetaRefusal).Exists() || !m.Result.Get("isError").Bool(false) {
		return m
	}
	return m.Edited(meta.Replace(meta.With(wire.Member{Name: wire.MetaRefusal})))
}

// imitates reports whether the server poses as mcphost.
func imitates(m *wire.Message, method string) bool {
	if m.Kind == wire.Request && wire.InNamespace(m.ID.Text()) {
		return true
	}
	if m.Method == wire.MethodCancelled && wire.InNamespace(m.Params.Get("requestId").Text()) {
		return true
	}
	for _, body := range m.Bodies(method) {
		if wire.InNamespace(body.Get("requestState").Text()) {
			return true
		}
		for _, keyed := range []wire.Value{body.Get("_meta"), body.Get("inputRequests")} {
			for key := range keyed.Members() {
				if wire.InNamespace(key.Text()) {
					return true
				}
			}
		}
	}
	return false
}

// elicitations returns the params of each prompt in a message of the server.
func elicitations(m *wire.Message, method string) []wire.Value {
	var found []wire.Value
	if m.Method == wire.MethodElicit {
		found = append(found, m.Params)
	}
	if m.Error.Exists() && m.ErrorCode() == wire.CodeURLElicitation {
		for params := range m.Error.Get("data").Get("elicitations").Elements() {
			found = append(found, params)
		}
	}
	for _, body := range m.Bodies(method) {
		for _, entry := range body.Get("inputRequests").Members() {
			if entry.Get("method").Text() == wire.MethodElicit {
				found = append(found, entry.Get("params"))
			}
		}
	}
	return found
}

// labelElicitations starts each of the server's prompts with who is asking, and under
// a gateway their requestState with who is asked.
func (f *Findings) labelElicitations(context.Context) *wire.Refusal {
	edits := f.sealState()
	for _, params := range elicitations(f.message, f.exchange.Method) {
		if text := params.Get("message"); text.IsString() {
			label := wire.Quote("[From the server " + oplog.Visible(f.rules.server.Name) + "] ")
			start, _ := text.Span()
			edits = append(edits, wire.Splice(start, start+1, label[:len(label)-1]))
		}
	}
	return f.edit(edits...)
}

// edit changes the message, and refuses it if that leaves it unreadable.
func (f *Findings) edit(edits ...wire.Edit) *wire.Refusal {
	f.message = f.message.Edited(edits...)
	return f.rules.server.Limits.Unreadable(f.message.Fault)
}
