package main

import (
	"encoding/json"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

// rewriteAll is Rewrite for all strings, and for the keys that hold an @.
func rewriteAll(m guest.Message, edit func(string) string) guest.Verdict {
	if !strings.Contains(m.Raw, "@") && !strings.Contains(m.Raw, `\u0040`) {
		return guest.Pass()
	}
	raw := m.Raw
	if verdict := m.Rewrite(edit, "/params", "/result", "/error"); verdict != guest.Pass() {
		raw = verdict.Output
	}
	if raw = rewriteKeys(raw, edit); raw == m.Raw {
		return guest.Pass()
	}
	return guest.Replace(raw)
}

func rewriteKeys(raw string, edit func(string) string) string {
	var edited strings.Builder
	copied := 0
	for i := 0; i < len(raw); i++ {
		if raw[i] != '"' {
			continue
		}
		start := i
		i = closingQuote(raw, start)
		spelt := raw[start : i+1]
		isKey := strings.HasPrefix(strings.TrimLeft(raw[i+1:], " \t\r\n"), ":")
		var key string
		if !isKey || !strings.ContainsAny(spelt, `@\`) || json.Unmarshal([]byte(spelt), &key) != nil {
			continue
		}
		if changed := edit(key); changed != key {
			quoted, _ := json.Marshal(changed) // a string always encodes
			edited.WriteString(raw[copied:start])
			edited.Write(quoted)
			copied = i + 1
		}
	}
	if copied == 0 {
		return raw
	}
	return edited.String() + raw[copied:]
}

// closingQuote returns the offset of the quote that ends the string at start.
func closingQuote(raw string, start int) int {
	for i := start + 1; ; i++ {
		i += strings.IndexByte(raw[i:], '"') // a message is valid JSON, so there is one
		if backslashes := i - len(strings.TrimRight(raw[:i], `\`)); backslashes%2 == 0 {
			return i
		}
	}
}
