package guard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/redact"
	"github.com/mcphost/mcphost/internal/secrets"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxClientBytes is the size above which the TypeScript clients disconnect.
const maxClientBytes = 10 << 20

// Mask masks text that is to be stored. It does so even if redaction is off, which is
// about what the client sees.
func (g *Guard) Mask(text string) string { return g.redactor.Text(text) }

// NewLineMask returns Mask for the lines of one log.
func (g *Guard) NewLineMask() func(line string, keep int) (masked, rest string) {
	return g.redactor.NewLineMask()
}

func (g *Guard) maskForClient(text string) string {
	if !g.rules.server.Redact {
		return text
	}
	return g.Mask(text)
}

func (g *Guard) maskAll(texts []string) []string {
	masked := make([]string, len(texts))
	for i, text := range texts {
		masked[i] = g.Mask(text)
	}
	return masked
}

// maskedCommand returns the server's command without its secrets, which may be known
// only by the flag before them.
func (r *Rules) maskedCommand() []string {
	if r.server.Remote != nil {
		return []string{r.storeMask.Text(secrets.MaskURL(r.server.Remote.URL))}
	}
	command := r.server.Command
	masked := make([]string, len(command))
	for i, word := range command {
		masked[i] = r.storeMask.Text(word)
	}
	for _, secret := range secrets.InArguments(command) {
		masked[secret.Index] = r.storeMask.Text(strings.TrimSuffix(command[secret.Index], secret.Value)) + "…"
	}
	return masked
}

// maskArguments applies the redact rules of mcphost.call.
func (f *Findings) maskArguments(ctx context.Context) *wire.Refusal {
	c := f.call()
	if c == nil || len(f.redactions) == 0 {
		return nil
	}
	masked, masks, refusal := f.masked(ctx, redact.Job{Scopes: []redact.Scope{{Holder: f.params(), Rules: f.redactions, IsCall: true}}})
	if refusal != nil {
		return refusal
	}
	f.message = masked
	c.noteRedactions(masks)
	f.rules.options.Telemetry.Masked(masks)
	if len(masks) == 0 {
		return nil
	}
	return f.judgeMasked(ctx, c)
}

// maskOutput masks the secrets in a message of the server, and applies the redact rules
// of mcphost.result.
func (f *Findings) maskOutput(ctx context.Context) *wire.Refusal {
	var scopes []redact.Scope
	if f.outputs != nil {
		for i, output := range f.message.Outputs(f.exchange.Method) {
			if len(f.outputs[i]) > 0 {
				scopes = append(scopes, redact.Scope{Holder: output, Rules: f.outputs[i]})
			}
		}
	}
	masked, masks, refusal := f.maskedOutput(ctx, scopes)
	if refusal != nil {
		return refusal
	}
	f.message = masked
	f.countMasks(masks)
	f.rules.options.Telemetry.Masked(f.masks)
	if c := f.exchange.call; c != nil {
		c.noteRedactions(f.masks)
	} else if f.masks != nil {
		f.guard.audit(audit.Record{Event: audit.EventRedaction, From: string(wire.FromServer), Method: f.guard.Mask(f.exchange.Method), Redactions: f.masks})
	}
	return nil
}

func (f *Findings) countMasks(masks map[string]int) {
	for rule, n := range masks {
		if f.masks == nil {
			f.masks = map[string]int{}
		}
		f.masks[rule] += n
	}
}

// maskedOutput returns the server's message as the client may see it, and how many values
// each rule has masked.
func (f *Findings) maskedOutput(ctx context.Context, scopes []redact.Scope) (*wire.Message, map[string]int, *wire.Refusal) {
	scans := f.rules.server.Redact && f.message != f.secretless
	masked, masks, refusal := f.masked(ctx, redact.Job{Secrets: scans, Scopes: scopes, ToClient: true, Apps: f.guard.clientHasApps.Load()})
	if refusal != nil {
		return nil, nil, refusal
	}
	if masked == f.message {
		f.secretless = masked
		return masked, masks, nil
	}
	masked = f.keepAcceptable(masked)
	return masked, masks, f.rules.server.Limits.Unreadable(masked.Fault)
}

// masked returns the message with a redaction job done, and how many values each rule has masked.
func (f *Findings) masked(ctx context.Context, job redact.Job) (_ *wire.Message, masks map[string]int, _ *wire.Refusal) {
	job.Count = func(rule string) {
		if masks == nil {
			masks = map[string]int{}
		}
		masks[rule]++
	}
	bounds := f.rules.server.Limits
	masked, err := f.guard.redactor.Message(ctx, f.message, f.exchange.Method, job)
	switch {
	case err != nil:
		return nil, nil, f.rules.unscanned(err)
	case masked.Fault != nil:
		return nil, nil, wire.Refuse(wire.PolicyError, "masking broke the message, since %v; a redact rule's regex may match keys, which its with then makes equal", masked.Fault)
	case bounds.Exceeded(limits.MessageBytes, masked.Stats.Bytes):
		return nil, nil, bounds.Refusal(limits.MessageBytes, "with its secrets masked, the message is larger than")
	case masked.Stats.Bytes > maxClientBytes && f.message.Stats.Bytes <= maxClientBytes:
		return nil, nil, f.rules.unscanned(redact.ErrTooMany)
	}
	return masked, masks, nil
}

// unscanned refuses a message for an error of the redactor.
func (r *Rules) unscanned(err error) *wire.Refusal {
	switch {
	case errors.Is(err, redact.ErrTooMany):
		return limits.MessageBytes.Refuse(wire.OverLimit, "the message has so much to mask that it would be too large for clients; ask for less at a time")
	case errors.Is(err, context.DeadlineExceeded):
		return r.server.Limits.Refusal(limits.RedactTimeout, "the message could not be scanned for secrets within")
	}
	return wire.SessionEnded()
}

// keepAcceptable rewrites each masked result that a client would reject for breaking
// its tool's outputSchema.
func (f *Findings) keepAcceptable(masked *wire.Message) *wire.Message {
	originals, outputs := f.message.Outputs(f.exchange.Method), masked.Outputs(f.exchange.Method)
	var edits []wire.Edit
	for i := range min(len(originals), len(outputs)) {
		before, after := originals[i].Get("result"), outputs[i].Get("result")
		if !f.guard.maskFits(f.callBehind(originals[i].Value), before.Get("structuredContent"), after.Get("structuredContent")) {
			edits = append(edits, after.Replace(asErrorResult(before, after)))
		}
	}
	return masked.Edited(edits...)
}

// maskFits reports whether a client that checks structuredContent against the
// tool's outputSchema will accept it once it is masked.
func (g *Guard) maskFits(c *call, before, after wire.Value) bool {
	if c == nil || bytes.Equal(before.Raw(), after.Raw()) {
		return true
	}
	if before.IsObject() && !after.IsObject() { // the handshake era allows nothing else
		return false
	}
	// A client goes by the list that it last saw, even after a change.
	return cmp.Or(g.clientsTool(c.Tool), c.tool).MaskFits(before, after)
}

const schemaNotice = "mcphost: the call ran, but its result is marked as an error because masking a secret in it " +
	"would break the tool's outputSchema. The masked result follows; do not repeat the call."

// asErrorResult returns a masked result in the form that clients do not validate.
func asErrorResult(original, masked wire.Value) []byte {
	content := [][]byte{textBlock(schemaNotice)}
	for block := range masked.Get("content").Elements() {
		content = append(content, block.Raw())
	}
	if bytes.Equal(original.Get("content").Raw(), masked.Get("content").Raw()) { // so it is no copy of the data
		content = append(content, textBlock(string(masked.Get("structuredContent").Raw())))
	}
	return masked.With(wire.Member{Name: "isError", JSON: []byte("true")},
		wire.Member{Name: "content", JSON: wire.Array(content)}, wire.Member{Name: "structuredContent"})
}

func textBlock(text string) []byte {
	return wire.Object(wire.Member{Name: "type", JSON: wire.Quote("text")}, wire.Member{Name: "text", JSON: wire.Quote(text)})
}
