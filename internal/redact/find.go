package redact

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/mcphost/mcphost/internal/secrets"
)

// A span is a piece of some text that is to be masked.
type span struct {
	start, end   int
	rule, secret string
	with         *string // the replacement, once it is chosen
	// depth is how many layers of escapes it was found under.
	depth int
	// whole is set if it is a whole JSON value at that depth, of any type.
	whole bool
}

// A finder returns sorted matches that do not overlap.
type finder func(context.Context, []byte) ([]secrets.Match, error)

// maxDepth bounds the layers of JSON inside a string that are looked into.
const maxDepth = 4

// find returns the merged spans that first matches in text, and that inner
// matches once a line's escapes are decoded. Text often holds JSON, or pieces
// of it, where a "\n" before a secret would hide its start.
func find(ctx context.Context, first, inner finder, text []byte, depth int) ([]span, error) {
	matches, err := first(ctx, text)
	if err != nil {
		return nil, err
	}
	var spans []span
	for _, m := range outsideDataURIs(text, matches) {
		spans = append(spans, span{start: m.Start, end: m.End, rule: m.Rule, secret: string(text[m.Start:m.End]), depth: depth})
	}
	for from := 0; depth < maxDepth; {
		i := bytes.IndexByte(text[from:], '\\')
		if i < 0 {
			break
		}
		start := from + bytes.LastIndexByte(text[from:from+i], '\n') + 1
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		from = start + len(line)
		if decoded := unescape(line); len(decoded) < len(line) {
			deeper, err := find(ctx, inner, inner, decoded, depth+1)
			if err != nil {
				return nil, err
			}
			spans = append(spans, encoded(line, start, deeper)...)
		}
	}
	return merge(spans), nil
}

// merge sorts spans and joins those that overlap. A joined span is named after
// the deepest, whose secret is free of escapes and so gives the usual marker.
func merge(spans []span) []span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		last := &merged[len(merged)-1]
		if s.start >= last.end {
			merged = append(merged, s)
			continue
		}
		start, end := last.start, max(last.end, s.end)
		if covers := s.start == start && s.end == end; covers && s.whole || !last.whole && s.depth > last.depth && s.rule == last.rule {
			*last = s
		}
		last.whole = last.whole && last.start == start && last.end == end
		last.start, last.end = start, end
	}
	return merged
}

var dataURI = regexp.MustCompile(`data:[\w.+/=;-]*;base64,[A-Za-z0-9+/=]+`)

// outsideDataURIs drops the matches that are only a run of some file's base64.
func outsideDataURIs(text []byte, matches []secrets.Match) []secrets.Match {
	if len(matches) == 0 || !bytes.Contains(text, []byte(";base64,")) {
		return matches
	}
	uris := dataURI.FindAllIndex(text, -1)
	return slices.DeleteFunc(matches, func(m secrets.Match) bool {
		for len(uris) > 0 && uris[0][1] < m.End {
			uris = uris[1:]
		}
		return len(uris) > 0 && uris[0][0] < m.Start
	})
}
