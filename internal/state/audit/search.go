package audit

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
)

// A search is a query's filters, as they apply to whole items.
type search struct {
	Query
	words []string // in lower case
	// Most items fail for lack of a text that their lines would have to hold, and are never parsed.
	exact, folded [][]byte
	isASCII       bool // the words are
	buffer        []byte
}

func newSearch(q Query, text string) *search {
	s := &search{Query: q, words: strings.Fields(strings.ToLower(text))}
	s.isASCII = !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
	for _, value := range []string{q.Server, q.Tool, q.Event, q.Verdict} {
		if value != "" && value != "refused" {
			var spelled encoder
			spelled.quoted("", value)
			s.exact = append(s.exact, spelled.Bytes()[1:]) // a search is slow if it starts with a frequent byte
		}
	}
	if q.Verdict == VerdictRefused {
		s.exact = append(s.exact, []byte(`refus`)) // the verdict, or the event "refusal"
	}
	for _, word := range s.words {
		var spelled encoder
		spelled.quoted("", word)
		s.folded = append(s.folded, bytes.Clone(s.fold(spelled.Bytes()[1:spelled.Len()-1])))
	}
	return s
}

// fold makes the cases of a letter equal, and perhaps other bytes too. For ASCII it works
// on eight at a time. The result is valid until the next call.
func (s *search) fold(text []byte) []byte {
	if !s.isASCII {
		return bytes.ToLower(text)
	}
	const caseBits = 0x2020202020202020
	s.buffer = append(append(s.buffer[:0], text...), "padding"...)
	for at := 0; at < len(text); at += 8 {
		binary.NativeEndian.PutUint64(s.buffer[at:], binary.NativeEndian.Uint64(s.buffer[at:])|caseBits)
	}
	return s.buffer[:len(text)]
}

// item parses the records of one item, which come newest first, if they match.
func (s *search) item(records []stub) (item Item, ok bool) {
	for _, text := range s.exact {
		if !slices.ContainsFunc(records, func(r stub) bool { return bytes.Contains(r.line, text) }) {
			return Item{}, false
		}
	}
	for _, text := range s.folded {
		if !slices.ContainsFunc(records, func(r stub) bool { return bytes.Contains(s.fold(r.line), text) }) {
			return Item{}, false
		}
	}
	for _, r := range slices.Backward(records) {
		if e, ok := parseEntry(r.line); ok {
			item.Steps = append(item.Steps, e)
		}
	}
	return item, len(item.Steps) > 0 && s.matches(item.Steps)
}

func (s *search) matches(steps []Entry) bool {
	has := func(wanted string, is func(Entry) bool) bool { return wanted == "" || slices.ContainsFunc(steps, is) }
	for _, word := range s.words {
		if !has(word, func(e Entry) bool { return strings.Contains(e.searchText(), word) }) {
			return false
		}
	}
	return has(s.Server, func(e Entry) bool { return e.Server.Name == s.Server }) &&
		has(s.Tool, func(e Entry) bool { return e.Tool == s.Tool }) &&
		has(s.Event, func(e Entry) bool { return e.Event == s.Event }) &&
		has(s.Verdict, func(e Entry) bool { return e.hasVerdict(s.Verdict) })
}

// searchText leaves out digests, in which any short word of hex digits would be found.
func (e *Entry) searchText() string {
	texts := slices.Concat([]string{
		e.Server.Name, e.Event, e.Method, e.Tool, e.Verdict, e.Code, e.Limit, e.ApprovalID,
		e.FullArguments, e.Session, e.Client, e.Caller, e.By,
	}, e.Targets.All(), e.Reasons, e.Sources)
	return strings.ToLower(strings.Join(texts, "\n"))
}
