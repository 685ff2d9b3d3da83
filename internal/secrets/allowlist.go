package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// allowlist lets through matches that are known not to be secrets.
type allowlist struct {
	regexes   []func() *regexp.Regexp
	stopwords [][]byte
	onMatch   bool // regexes see the whole match, not only the secret
	needsBoth bool // a regex and a stopword, where there are both
}

func (a *allowlist) allows(match, secret []byte) bool {
	target := secret
	if a.onMatch {
		target = match
	}
	if len(target) > maxAllowed {
		return false
	}
	byRegex := slices.ContainsFunc(a.regexes, func(re func() *regexp.Regexp) bool { return re().Match(target) })
	lower := bytes.ToLower(secret)
	byStopword := slices.ContainsFunc(a.stopwords, func(word []byte) bool { return bytes.Contains(lower, word) })
	if a.needsBoth && len(a.regexes) > 0 && len(a.stopwords) > 0 {
		return byRegex && byStopword
	}
	return byRegex || byStopword
}

// allowlistTable is an allow-list as a rule file spells it.
type allowlistTable struct {
	Description string
	Condition   string
	RegexTarget string
	Regexes     []string
	Stopwords   []string
	Paths       []string
	Commits     []string
}

func (t *allowlistTable) requiresAll() bool {
	return strings.EqualFold(t.Condition, "and") || t.Condition == "&&"
}

func (t *allowlistTable) build() *allowlist {
	a := &allowlist{onMatch: t.RegexTarget == "match", needsBoth: t.requiresAll()}
	// A text has no path or commit, so those conditions never hold. And what
	// else is on a line must not decide whether a secret is masked.
	if t.RegexTarget == "line" || a.needsBoth && len(t.Paths)+len(t.Commits) > 0 {
		return a
	}
	for _, pattern := range t.Regexes {
		a.regexes = append(a.regexes, lazyRegexp(pattern))
	}
	for _, word := range t.Stopwords {
		a.stopwords = append(a.stopwords, []byte(strings.ToLower(word)))
	}
	return a
}

func (t *allowlistTable) check() error {
	switch {
	case !t.requiresAll() && !slices.Contains([]string{"", "or", "||"}, strings.ToLower(t.Condition)):
		return fmt.Errorf(`allow-list condition %q is unknown; use "or" or "and"`, t.Condition)
	case t.RegexTarget == "line":
		return errors.New(`regexTarget "line" would let nearby text switch a rule off; use "match" or "secret"`)
	case !slices.Contains([]string{"", "secret", "match"}, t.RegexTarget):
		return fmt.Errorf(`regexTarget %q is unknown; use "match" or "secret"`, t.RegexTarget)
	case len(t.Regexes)+len(t.Stopwords)+len(t.Paths)+len(t.Commits) == 0:
		return errors.New("an allow-list is empty; give it regexes or stopwords")
	case slices.Contains(t.Stopwords, "") || slices.Contains(t.Regexes, ""):
		return errors.New("an empty stopword or regex would allow every secret; remove it")
	}
	for _, pattern := range t.Regexes {
		if _, err := regexp.Compile(pattern); err != nil {
			return fmt.Errorf("allow-list: %w; use Go's RE2 syntax", err)
		}
	}
	return nil
}
