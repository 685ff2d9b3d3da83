package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/wire"
)

// A passage is the text of one string of a message.
type passage struct {
	value wire.Value
	blob  bool // the string is the text's base64
	// framed is the text, with its member's name around it if that is data:
	// many rules know a secret by the name before it.
	framed     []byte
	start, end int // of the text in framed
	spans      []span
}

func (p *passage) text() []byte { return p.framed[p.start:p.end] }

// passageAt returns the text at the cursor, unless it is to be left alone.
func passageAt(root wire.Part, c *wire.Cursor) (passage, bool) {
	if c.Use == wire.Keyword || c.Use == wire.Handle || c.Use == wire.Address || c.Use == wire.Symbol && slices.Contains(protocolWords, c.Text()) {
		return passage{}, false
	}
	key, defined := c.Key()
	if c.Use == wire.Binary || !c.IsKey && !defined && isCopiedPayload(key, c) {
		if key.Text() != "blob" || !textualType.MatchString(c.Parent().Get("mimeType").Text()) {
			return passage{}, false
		}
		if text, err := base64.RawStdEncoding.DecodeString(padding.Replace(c.Text())); err == nil {
			return passage{value: c.Value, blob: true, framed: text, end: len(text)}, true
		}
	}
	if c.IsKey || defined || !key.Exists() {
		text := unescape(interior(c.Value))
		if name := c.ArrayName().Raw(); name != nil && len(name) <= maxName && len(text) < costlyText {
			framed := slices.Concat(name, []byte(`:"`), text, []byte(`"`))
			return passage{value: c.Value, framed: framed, start: len(name) + 2, end: len(framed) - 1}, true
		}
		return passage{value: c.Value, framed: text, end: len(text)}, true
	}
	base, _ := root.Span()
	keyStart, _ := key.Span()
	start, end := c.Span()
	member := root.Raw()[keyStart-base : end-base]
	framed := unescape(member)
	return passage{value: c.Value, framed: framed, start: len(unescape(member[:start+1-keyStart])), end: len(framed) - 1}, true
}

// maxName is the longest name that is copied to frame a value.
const maxName = 64

var (
	// protocolWords are long enough to be taken for a given secret, by chance.
	protocolWords = strings.Fields("resource resource_link tool_use tool_result assistant complete completed cancelled input_required")

	padding     = strings.NewReplacer("=", "", " ", "")
	textualType = regexp.MustCompile(`(?i)^\s*(text/|message/|[^;]*[/+.-](json[l5c]?|xml|ya?ml|toml|javascript|ecmascript|typescript|sh|shellscript|php|python|perl|ruby|sql|graphql|ini|properties|csv|env|urlencoded|pem-file|pgp-keys)\s*(;|$)|.*;\s*charset="?(utf|us-ascii|iso-8859|windows))`)
)

// isCopiedPayload recognises the base64 of a content block that a server has
// repeated in its structuredContent.
func isCopiedPayload(key wire.Value, c *wire.Cursor) bool {
	if name := key.Raw(); string(name) != `"data"` && string(name) != `"blob"` {
		return false
	}
	parent := c.Parent()
	if mimeType := parent.Get("mimeType"); string(key.Raw()) == `"data"` && (!mimeType.IsString() || textualType.MatchString(mimeType.Text())) ||
		!mimeType.IsString() && !parent.Get("uri").IsString() {
		return false
	}
	for line := range bytes.Lines(unescape(interior(c.Value))) {
		if base64Run(line) < len(bytes.TrimRight(line, "\r\n")) {
			return false
		}
	}
	return true
}

// add keeps what lies in the text of spans that were found in framed.
func (p *passage) add(spans []span) {
	for _, s := range spans {
		if s.start, s.end = max(s.start, p.start)-p.start, min(s.end, p.end)-p.start; s.start < s.end {
			p.spans = append(p.spans, s)
		}
	}
}

// masks returns the changes to the message that mask the passage's merged spans.
func (p *passage) masks(r *Redactor) []span {
	spans := fit(p.text(), r.withMarkers(p.spans))
	if !p.blob || len(spans) == 0 {
		return inString(p.value, spans)
	}
	start, end := p.value.Span()
	return []span{asString(start, end, span{with: new(base64.StdEncoding.EncodeToString(splice(p.text(), spans)))})}
}
