package wire

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
)

// An Edit replaces one span of a message.
type Edit struct {
	start, end int
	with       []byte
}

// Replace returns the edit that puts json in the place of v.
func (v Value) Replace(json []byte) Edit { return Edit{v.start, v.end, json} }

// Splice returns the edit that replaces the bytes from start to end with text.
func Splice(start, end int, text []byte) Edit { return Edit{start, end, text} }

// Set returns the edit that gives an object's member this value, adding the
// member if it is missing. The object must not be empty.
func (v Value) Set(name string, json []byte) Edit {
	if member := v.Get(name); member.Exists() {
		return member.Replace(json)
	}
	return Edit{v.end - 1, v.end - 1, slices.Concat([]byte(","), Quote(name), []byte(":"), json)}
}

// Remove returns the edits that take the chosen elements out of an array.
// It calls chosen once for each, in order.
func (v Value) Remove(chosen func(Value) bool) []Edit {
	var edits []Edit
	anyKept := false
	previousEnd := 0
	for element := range v.Elements() {
		switch {
		case !chosen(element):
			anyKept = true
		case anyKept: // take the comma before it
			edits = append(edits, Edit{start: previousEnd, end: element.end})
		default: // take the comma after it, if there is one
			edits = append(edits, Edit{start: element.start, end: skipSeparators(v.doc.raw, element.end)})
		}
		previousEnd = element.end
	}
	return edits
}

var errBadEdit = errors.New("mcphost could not edit it")

// Edited returns the message with the edits made. They must be of its own
// values. If they overlap or break it, the result has a Fault.
func (m *Message) Edited(edits ...Edit) *Message {
	if len(edits) == 0 {
		return m
	}
	if raw, ok := apply(m.Raw(), edits); ok {
		if edited := m.reread(raw, edits); edited != nil {
			return edited
		}
	}
	return &Message{Kind: m.Kind, ID: m.ID, Method: m.Method, Fault: errBadEdit}
}

// reread parses raw, which is m with the sorted edits made.
func (m *Message) reread(raw []byte, edits []Edit) *Message {
	doc := m.Root.doc.retexted(raw, edits)
	if doc == nil {
		return parseOne(raw)
	}
	stats := m.Stats
	stats.Bytes = len(raw)
	return readEnvelope(Value{doc, m.Root.start, moved(m.Root.end, edits)}, stats)
}

// EditedText returns the message's text with edits made that do not overlap. It does not read the result.
func (m *Message) EditedText(edits ...Edit) []byte {
	if len(edits) == 0 {
		return m.Raw()
	}
	raw, _ := apply(m.Raw(), edits)
	return raw
}

// WithID returns the message's text under another id.
func (m *Message) WithID(id ID) []byte {
	raw, _ := apply(m.Raw(), []Edit{m.Root.Get("id").Replace(id.JSON())})
	return raw
}

// Rebatch returns the batch with each member replaced by the text at its
// index. A nil text removes its member; with none left, the result is nil.
func (p Packet) Rebatch(members [][]byte) []byte {
	if !slices.ContainsFunc(members, func(text []byte) bool { return text != nil }) {
		return nil
	}
	if !p.root.Exists() { // unreadable, so these are all refusals
		return Array(slices.DeleteFunc(members, func(text []byte) bool { return text == nil }))
	}
	var replacements []Edit
	i := 0
	removals := p.root.Remove(func(element Value) bool {
		text := members[i]
		i++
		if text != nil && !bytes.Equal(text, element.Raw()) {
			replacements = append(replacements, element.Replace(text))
		}
		return text == nil
	})
	raw, _ := apply(p.Raw, append(removals, replacements...))
	return raw
}

func apply(raw []byte, edits []Edit) ([]byte, bool) {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.start, b.start) })
	parts := make([][]byte, 0, 2*len(edits)+1)
	copied := 0
	for _, edit := range edits {
		if edit.start < copied {
			return nil, false
		}
		parts = append(parts, raw[copied:edit.start], edit.with)
		copied = edit.end
	}
	return bytes.Join(append(parts, raw[copied:]), nil), true
}
