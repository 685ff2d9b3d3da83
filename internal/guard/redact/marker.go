package redact

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"iter"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/wire"
)

// A marker is [REDACTED:RULE:TAG]. The first half of the tag is a keyed digest
// of the secret. The second half is one of the rule and the first half, so that
// a real marker is recognised without knowing its secret.
//
// Markers end up in users' conversations and must stay recognisable, so none of
// this may change.
const markerStart = "[REDACTED:"

// MayHoldMarker reports whether text has the start of a marker, real or not.
func MayHoldMarker(text []byte) bool { return bytes.Contains(text, []byte(markerStart)) }

var markerPattern = lazyregexp.New(`\[REDACTED:([\w.-]+):([0-9a-f]{8})([0-9a-f]{8})\]`)

func (r *Redactor) digest(purpose, text string) string {
	mac := hmac.New(sha256.New, r.Key())
	mac.Write([]byte(purpose + "\x00" + text))
	return hex.EncodeToString(mac.Sum(nil)[:4])
}

func (r *Redactor) marker(rule, secret string) string {
	return r.markerNamed(rule, r.digest("secret", secret))
}

func (r *Redactor) markerNamed(rule, name string) string {
	return markerStart + rule + ":" + name + r.digest("marker", rule+":"+name) + "]"
}

// withMarkers gives a marker to each span that has no replacement yet.
func (r *Redactor) withMarkers(spans []span) []span {
	for i, s := range spans {
		if s.with == nil {
			spans[i].with = new(r.marker(s.rule, s.secret))
		}
	}
	return spans
}

// markedSecrets returns the markers in text that stand for secrets, whoever made them.
func markedSecrets(text []byte) []span {
	var spans []span
	for _, at := range markerPattern.FindAllSubmatchIndex(text, -1) {
		if rule := string(text[at[2]:at[3]]); standsForSecret(rule) {
			spans = append(spans, span{start: at[0], end: at[1], rule: rule, secret: string(text[at[0]:at[1]])})
		}
	}
	return spans
}

// maxMarker is more than the length of any marker.
const maxMarker = 128

const tagLength = 16

// markerAt returns the real marker that starts at an offset of text, if one does.
func (r *Redactor) markerAt(text []byte, start int) (span, bool) {
	text = text[start:min(len(text), start+maxMarker)]
	if !bytes.HasPrefix(text, []byte(markerStart)) {
		return span{}, false
	}
	at := markerPattern.FindSubmatchIndex(text)
	if at == nil || at[0] > 0 {
		return span{}, false
	}
	rule, name, check := string(text[at[2]:at[3]]), string(text[at[4]:at[5]]), string(text[at[6]:at[7]])
	return span{start: start, end: start + at[1], rule: rule}, r.digest("marker", rule+":"+name) == check
}

// markers yields the real markers in text.
func (r *Redactor) markers(text []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		for from := 0; ; from++ {
			i := bytes.Index(text[from:], []byte(markerStart))
			if i < 0 {
				return
			}
			from += i
			if marker, ok := r.markerAt(text, from); ok && !yield(marker) {
				return
			}
		}
	}
}

// markerAcross returns the real marker that an offset of text would cut in two.
func (r *Redactor) markerAcross(text []byte, offset int) (span, bool) {
	from := max(0, offset-maxMarker)
	i := bytes.LastIndexByte(text[from:offset], '[')
	if i < 0 || bytes.IndexByte(text[from+i:offset], ']') >= 0 {
		return span{}, false
	}
	return r.markerAt(text, from+i)
}

func (r *Redactor) isPolicyMarker(text string) bool {
	if len(text) > maxMarker {
		return false
	}
	marker, ok := r.markerAt([]byte(text), 0)
	return ok && marker.end == len(text) && marker.rule == policyRule
}

// spareMarkers keeps merged spans from breaking the markers that text already has,
// or from masking what a policy has masked.
func (r *Redactor) spareMarkers(text []byte, spans []span) []span {
	kept := spans[:0]
	for _, s := range spans {
		if marker, ok := r.markerAcross(text, s.start); ok {
			s.start = marker.end
		}
		if marker, ok := r.markerAcross(text, s.end); ok {
			s.end = marker.start
		}
		if s.start < s.end && (s.with != nil || !r.isPolicyMarker(s.secret) || s.end-s.start > len(s.secret)+len(`""`)) {
			kept = append(kept, s)
		}
	}
	return kept
}

// FindMarker returns the place of the first real marker in v: the pointer to its
// string, and its line there. The line is 0 if there is none.
func (r *Redactor) FindMarker(v wire.Value) (pointer string, line int) {
	wire.Part{Value: v}.Walk(func(c *wire.Cursor) {
		if line == 0 {
			if line = r.writtenLine(unescape(interior(c.Value))); line > 0 {
				pointer = c.Pointer()
			}
		}
	})
	return pointer, line
}

// markerLine returns the line of the first real marker in text, or 0.
func (r *Redactor) markerLine(text []byte) int {
	for marker := range r.markers(text) {
		return 1 + bytes.Count(text[:marker.start], []byte("\n"))
	}
	return 0
}
