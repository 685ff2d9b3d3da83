package guard

import (
	"context"
	"errors"
	"path"

	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is about markers once the model has them: it is told what they are, may pass
// some back as handles, and may write none in a secret's place.

const markerNotice = "mcphost: each [REDACTED:…] marker in this session's results stands for a secret or other text that is hidden from you. " +
	"The real value is still in its file or service, and is not missing or broken. Never save a marker, with any tool: " +
	"that would destroy the real value. Edit around its line instead of rewriting the file. " +
	"A masked token, url or uri works if you pass it back to the same server unchanged, in an argument of the same name."

// explainMarkers adds a block with markerNotice to the session's first tool result that has a marker.
func (f *Findings) explainMarkers(context.Context) *wire.Refusal {
	explained := f.guard.session.MarkersExplained
	if f.masks == nil || explained == nil || explained.Load() {
		return nil
	}
	notice := append([]byte(","), textBlock(markerNotice)...)
	if f.message.Stats.Bytes+len(notice) > maxClientBytes { // a smaller result will carry it
		return nil
	}
	for _, output := range f.message.Outputs(f.exchange.Method) {
		result := output.Get("result")
		content := result.Get("content")
		// Some clients show structuredContent only if there are no blocks.
		if !hasElements(content) || !redact.MayHoldMarker(result.Raw()) {
			continue
		}
		_, end := content.Span()
		noted := f.message.Edited(wire.Splice(end-1, end-1, notice))
		if noted.Fault != nil { // such as a limit
			return nil
		}
		if before := explained.Swap(true); !before {
			f.message = noted
		}
		return nil
	}
	return nil
}

func hasElements(array wire.Value) bool {
	for range array.Elements() {
		return true
	}
	return false
}

// checkWriteBack refuses a request or an answer that holds one of this user's markers,
// except as a handle.
func (f *Findings) checkWriteBack(context.Context) *wire.Refusal {
	place, answers := "/result", f.message.Result
	if f.isClientRequest() {
		place, answers = "/inputResponses", f.message.Params.Get("inputResponses")
	}
	if answers.Exists() {
		if pointer, line := f.guard.redactor.FindMarker(answers); line > 0 {
			return wire.Refuse(wire.Denied, "line %d of %s%.200s holds a [REDACTED:…] marker, which stands for a secret that was hidden from the model. "+
				"The server might save it in the secret's place. Answer without the marker", line, place, pointer)
		}
	}
	if !f.isClientRequest() {
		return nil
	}
	pointer, line := f.guard.redactor.FindStrayMarker(f.message)
	switch {
	case line == 0:
		return nil
	case f.call() == nil:
		return wire.Refuse(wire.Denied, "%.200s holds a [REDACTED:…] marker, which stands for a secret that was hidden from you. "+
			"It works only in a URI that this server has given in this session; list the resources again, and use the URI unchanged", pointer)
	case line == 1 && redact.IsHandleName(path.Base(pointer)):
		return wire.Refuse(wire.Denied, "line 1 of %.200s holds a [REDACTED:…] marker, which stands for a secret that was hidden from you. "+
			"It works only unchanged, in an argument with the name under which this same server returned it in this session. "+
			"Get it from this server again, or leave the marker out", pointer)
	}
	return wire.Refuse(wire.Denied, "line %d of %.200s holds a [REDACTED:…] marker, which stands for a secret or other text that was hidden from you. "+
		"Saving it would destroy the real value. Edit around that line, without quoting or rewriting it, or leave the marker out", line, pointer)
}

// restoreHandles gives the server its own values back. Later steps still see the markers.
func (f *Findings) restoreHandles(context.Context) *wire.Refusal {
	if !f.isClientRequest() {
		return nil
	}
	restored, err := f.guard.redactor.Restore(f.message)
	if errors.Is(err, redact.ErrStrayMarker) {
		return wire.Refuse(wire.Denied, "the value behind a [REDACTED:…] marker in the request is no longer known; get it from the server again")
	}
	if err != nil {
		return f.rules.server.Limits.Unreadable(err)
	}
	f.restored = restored
	return nil
}
