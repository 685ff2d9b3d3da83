package guest

import (
	"iter"
	"strconv"
	"strings"
)

// A path leads from the top of a message to one value.
type path []step

// A step leads into one member or element.
type step struct {
	key   string // for an element, the key of its array
	index int    // -1 for a member
	zone  zone   // of the object or array
	start int    // of the object or array
}

type span struct{ start, end int }

// values yields each value in raw as it ends, in one pass. The path is valid
// until the next. mcphost sends only valid JSON; for other text the result means
// nothing, but stays in bounds.
func values(raw string) iter.Seq2[path, span] {
	return func(yield func(path, span) bool) {
		p := make(path, 0, 8)
		wantKey := false
		for i := 0; i < len(raw); {
			start, last := i, len(p)-1
			i++
			switch c := raw[start]; {
			case c == '{' || c == '[':
				p, wantKey = p.enter(start, c == '['), c == '{'
				continue
			case c == ',' && last >= 0:
				if wantKey = p[last].index < 0; !wantKey {
					p[last].index++
				}
				continue
			case (c == '}' || c == ']') && last >= 0:
				start, p, wantKey = p[last].start, p[:last], false
			case c == '"':
				if i = endOfString(raw, i); i < 0 {
					return
				}
				if wantKey {
					p[last].key, wantKey = unescape(raw[start+1:i-1]), false
					continue
				}
			case c <= ' ' || c == ':':
				continue
			default:
				for i < len(raw) && raw[i] > ' ' && raw[i] != ',' && raw[i] != ']' && raw[i] != '}' {
					i++
				}
			}
			if !yield(p, span{start, i}) {
				return
			}
		}
	}
}

// endOfString returns the offset past the closing quote, or -1.
func endOfString(raw string, i int) int {
	for {
		skip := strings.IndexByte(raw[i:], '"') // in wasm, far quicker than a loop
		if skip < 0 {
			return -1
		}
		backslashes := 0
		for backslashes < skip && raw[i+skip-backslashes-1] == '\\' {
			backslashes++
		}
		if i += skip + 1; backslashes%2 == 0 {
			return i
		}
	}
}

func (p path) enter(start int, isArray bool) path {
	next := step{index: -1, zone: p.zone(), start: start}
	if isArray {
		next.key, next.index = p.key(), 0
	}
	return append(p, next)
}

// key returns the name of the nearest member that holds the value.
func (p path) key() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1].key
}

// name returns the step as a JSON Pointer has it.
func (s step) name() string {
	if s.index >= 0 {
		return strconv.Itoa(s.index)
	}
	return s.key
}

// isUnder reports whether p starts with these names, of which * is any.
func (p path) isUnder(names []string) bool {
	if len(p) < len(names) {
		return false
	}
	for i, name := range names {
		if name != "*" && name != p[i].name() {
			return false
		}
	}
	return true
}

// splitPointer panics on a malformed pointer, which would otherwise match
// nothing and let every message pass.
func splitPointer(pointer string) []string {
	names := strings.Split(pointer, "/")
	if names[0] != "" {
		panic("guest: the JSON Pointer " + strconv.Quote(pointer) + " does not start with /")
	}
	for i, name := range names {
		names[i] = strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")
	}
	return names[1:]
}
