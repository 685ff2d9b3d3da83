package secrets

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
)

// ruleTable is a rule as a rule file spells it.
type ruleTable struct {
	ID          string
	Description string
	Regex       string
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Tags        []string
	Allowlist   *allowlistTable
	Allowlists  []*allowlistTable

	// These are read only to be refused by name.
	Path       string
	Required   []map[string]any
	SkipReport bool
}

const (
	maxID      = 64
	maxEntropy = 8
)

var validID = lazyRegexp(fmt.Sprintf(`^[\w.-]{1,%d}$`, maxID))

func (t *ruleTable) allowlists() []*allowlistTable {
	if t.Allowlist == nil {
		return t.Allowlists
	}
	return append(slices.Clip(t.Allowlists), t.Allowlist)
}

func (t *ruleTable) build() *rule {
	r := &rule{id: t.ID, pattern: t.Regex, secretGroup: t.SecretGroup, entropy: t.Entropy}
	for _, keyword := range t.Keywords {
		r.keywords = append(r.keywords, strings.Map(fold, keyword))
	}
	for _, a := range t.allowlists() {
		r.allowlists = append(r.allowlists, a.build())
	}
	return r
}

// onlyAllows tells whether t is gitleaks' way to add allow-lists to a rule that
// is defined elsewhere.
func (t *ruleTable) onlyAllows() bool {
	return t.Regex == "" && len(t.Keywords) == 0 && t.Entropy == 0 && t.SecretGroup == 0 && len(t.allowlists()) > 0
}

// check refuses whatever would keep the rule from working as it reads.
func (t *ruleTable) check() error {
	switch {
	case !validID().MatchString(t.ID):
		return fmt.Errorf("the id appears in markers; give it 1 to %d letters, digits, '.', '_' or '-'", maxID)
	case t.Path != "":
		return errors.New("a message has no file name for path to match; remove path, and give the rule a regex")
	case len(t.Required) > 0:
		return errors.New("required is not supported; put the context into regex or keywords")
	case t.SkipReport:
		return errors.New("with skipReport the rule would mask nothing; remove one or the other")
	case !(t.Entropy >= 0 && t.Entropy < maxEntropy):
		return fmt.Errorf("entropy %v is out of range; random hex has about 3.5 bits a character, and base64 about 5", t.Entropy)
	case slices.ContainsFunc(t.Keywords, func(k string) bool { return k == "" || len(k) > maxKeyword }):
		return fmt.Errorf("give each keyword 1 to %d bytes", maxKeyword)
	}
	for _, a := range t.allowlists() {
		if err := a.check(); err != nil {
			return err
		}
	}
	if t.onlyAllows() {
		return nil
	}
	return t.checkRegex()
}

func (t *ruleTable) checkRegex() error {
	if t.Regex == "" {
		return errors.New("it has no regex; add one")
	}
	if strings.Contains(t.Regex, "\b") {
		return errors.New(`in double quotes, TOML reads \b as a backspace; write the regex between '''`)
	}
	tree, err := syntax.Parse(t.Regex, syntax.Perl)
	if err != nil {
		return fmt.Errorf("%w; use Go's RE2 syntax", err)
	}
	switch p := compile(tree); {
	case !p.canMatch(true):
		return errors.New("its regex can match nothing; correct it")
	case p.canMatch(false):
		return errors.New("its regex can match the empty string; make it require at least one character")
	case t.SecretGroup < 0 || t.SecretGroup > tree.MaxCap():
		return fmt.Errorf("secretGroup is %d, but its regex has %d groups; name one of them", t.SecretGroup, tree.MaxCap())
	}
	return nil
}
