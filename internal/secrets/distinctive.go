package secrets

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// plainWord is like admin, myPassword2, oauth2callback, k8s or 2024.
const plainWord = `(?:(?:(?:\p{Ll}{4,19}\d\p{Ll}{3}|\p{Lu})?\p{Ll}{1,19}(?:\p{Lu}\p{Ll}{2,19})*|\p{Lu}{1,20})\d{0,4}|[a-z]\d\d?[a-z]|\d{1,4})`

var (
	phrase = lazyRegexp(`^[_./]?` + plainWord + `(?:[ _./-]{1,2}` + plainWord + `)*!?$`)
	// unpronounceable tells most random letters from words.
	unpronounceable = lazyRegexp(`(?i)[b-df-hj-np-tv-xz]{7}`)
	unleet          = strings.NewReplacer("@", "a", "0", "o", "$", "s")
)

// Distinctive tells whether a secret is so unlike ordinary text that it can be
// masked wherever else it occurs. Stock values, words and short numbers are not.
func Distinctive(secret string) bool {
	switch {
	case len(secret) > maxAllowed:
		return true
	case utf8.RuneCountInString(secret) < minGiven, isPlaceholder([]byte(secret)), entropy([]byte(secret)) < 2:
		return false
	case slices.Contains(plainValues, unleet.Replace(strings.ToLower(secret))):
		return false
	case strings.Trim(secret, "0123456789-") == "":
		return len(secret) >= 16
	}
	return !phrase().MatchString(secret) || unpronounceable().MatchString(secret)
}

// isToken tells whether one segment of a path looks generated.
func isToken(segment string) bool {
	return strings.ContainsFunc(segment, isLetter) && Distinctive(segment)
}
