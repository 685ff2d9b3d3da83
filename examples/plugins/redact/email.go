package main

import (
	"slices"
	"strings"
	"unicode"
)

const maxDomain = 253

// Names that stand around an @ in source code and file names, and are no addresses.
var (
	stringPrefixes = strings.Fields("b f r u E N") // as in b'…', but not o'brien
	codeBefore     = strings.Fields("git this super return")
	codeAfter      = strings.Fields("self np torch")
	fileTypes      = strings.Fields("png jpg jpeg gif svg webp avif ico pdf js mjs ts css html json yaml yml txt csv log " +
		"eml pem key crt tgz gz lock patch service socket timer")
)

// emailAround reads the address whose @ is at sign, and which starts no earlier
// than from.
func emailAround(text string, from, sign int) finding {
	before := text[from:sign]
	local := before[len(strings.TrimRightFunc(before, func(r rune) bool {
		return isLetterOrDigit(r) || strings.ContainsRune("._%+-'", r)
	})):]
	local = strings.TrimLeft(local, ".%+-'")
	if prefix, quoted, ok := strings.Cut(local, "'"); ok && slices.Contains(stringPrefixes, prefix) {
		local = quoted
	}
	start := sign - len(local)
	if local == "" || slices.Contains(codeBefore, local) {
		return finding{}
	}
	after := text[sign+1:]
	rest := strings.TrimLeftFunc(after, func(r rune) bool { return isLetterOrDigit(r) || r == '.' || r == '-' })
	domain := mailDomain(after[:len(after)-len(rest)])
	end := sign + 1 + len(domain)
	isMethodCall := at(text, end) == '(' && !strings.HasSuffix(domain, ".com")
	if domain == "" || isMethodCall || endsInURLUser(text[:start]) {
		return finding{}
	}
	return finding{email, start, end}
}

// endsInURLUser recognises scheme://user:password. Masking a part of that would
// hide the rest from mcphost's own search for secrets.
func endsInURLUser(text string) bool {
	const maxUser = 128
	text = text[max(0, len(text)-maxUser):]
	return strings.HasSuffix(text[:strings.LastIndexAny(text, " \t\n\"/?#,;|<>")+1], "://")
}

// isLetterOrDigit leaves out East Asian scripts, which put no space before or
// after an address.
func isLetterOrDigit(r rune) bool { return r < 0x2000 && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

// mailDomain returns the longest start of name that could receive mail, or "".
func mailDomain(name string) string {
	if name, _, _ = strings.Cut(name, ".."); len(name) > maxDomain {
		return ""
	}
	labels := strings.Split(name, ".")
	isVersion := len(labels) > 1 && digitsAt(labels[1], 0) > 0 && isDigit(at(strings.TrimLeft(name, "v"), 0))
	if labels[0] == "" || isVersion || slices.Contains(codeAfter, labels[0]) {
		return ""
	}
	for last := len(labels) - 1; last > 0; last-- {
		top := labels[last]
		if !strings.HasPrefix(top, "xn--") {
			top, _, _ = strings.Cut(top, "-")
			if len(top) < 2 || strings.ContainsFunc(top, unicode.IsDigit) || slices.Contains(fileTypes, strings.ToLower(top)) {
				continue
			}
		}
		return strings.Join(append(labels[:last], top), ".")
	}
	return ""
}
