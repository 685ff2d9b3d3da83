package oplog

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Visible is for text that a person decides on. Unlike Line it removes nothing:
// every character that would not show as itself, line breaks included, is spelt
// as a JSON escape.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			shown.WriteString(`\n`)
		case unicode.IsPrint(r) && r != '\u2800' && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			shown.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&shown, `\u%04x`, unit)
			}
		}
	}
	return shown.String()
}

// VisibleLines is Visible for text whose line breaks are ours, such as indented JSON.
func VisibleLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Visible(line)
	}
	return strings.Join(lines, "\n")
}
