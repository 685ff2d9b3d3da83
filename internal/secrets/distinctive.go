package secrets

import (
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	// phrase is words of a plausible length, perhaps with a number after them.
	phrase = lazyRegexp(`^(?:(?:\p{Lu}?\p{Ll}{1,19}(?:\p{Lu}\p{Ll}{2,19})*|\p{Lu}{1,20})(?:[ _.-]|\d{0,4}!?$))+\d{0,4}!?$`)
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
	case strings.Trim(secret, "0123456789") == "":
		return len(secret) >= 16
	}
	return !phrase().MatchString(secret) || unpronounceable().MatchString(secret)
}
