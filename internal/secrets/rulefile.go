package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ruleFile is gitleaks' configuration format.
type ruleFile struct {
	Title       string
	Description string
	MinVersion  string
	Extend      struct {
		UseDefault    *bool
		DisabledRules []string
		Path, URL     string
	}
	Rules      []ruleTable
	Allowlist  *globalAllowlist
	Allowlists []*globalAllowlist
}

type globalAllowlist struct {
	allowlistTable
	TargetRules []string
}

const maxRuleFileBytes = 4 << 20 // forty times gitleaks' own

func readRuleFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, maxRuleFileBytes+1))
	if len(source) > maxRuleFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; check the path, or split it", path, maxRuleFileBytes>>20)
	}
	return source, err
}

// addFile adds a user's rules, and returns the ids that the file disables.
func (s *ruleSet) addFile(path string) (disabled []string, err error) {
	source, err := readRuleFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the rule file: %w", err)
	}
	if source, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), source); err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", path, err)
	}
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")) // also within a regex of several lines
	var file ruleFile
	if err := toml.NewDecoder(bytes.NewReader(source)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, describeTOMLError(path, err)
	}
	if err := file.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	first := len(s.rules)
	for i := range file.Rules {
		if err := s.addRule(&file.Rules[i]); err != nil {
			return nil, fmt.Errorf("%s: rule %q: %w", placeOfRule(path, source, i), file.Rules[i].ID, err)
		}
	}
	if err := s.applyGlobals(&file, s.rules[first:]); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Extend.DisabledRules, nil
}

func (f *ruleFile) check() error {
	switch {
	case f.Extend.Path != "" || f.Extend.URL != "":
		return errors.New("[extend] cannot load another file; name that one as a rule file too")
	case f.Extend.UseDefault != nil && !*f.Extend.UseDefault:
		return errors.New("the default rules always apply; remove useDefault, and list unwanted ones in disabledRules")
	case len(f.Rules) == 0:
		return errors.New("it has no rules; add a [[rules]] table with an id and a regex")
	}
	return nil
}

func (s *ruleSet) addRule(t *ruleTable) error {
	if err := t.check(); err != nil {
		return err
	}
	r := t.build()
	if t.onlyAllows() {
		return s.allowIn(r.id, r.allowlists...)
	}
	if s.ids()[r.id] {
		return errors.New("another rule has this id; choose a new one")
	}
	s.rules = append(s.rules, r)
	return nil
}

// applyGlobals applies what a file says outside its own rules. As in gitleaks,
// useDefault makes them and the built-in ones share their global allow-lists.
func (s *ruleSet) applyGlobals(file *ruleFile, own []*rule) error {
	scope := own
	if file.Extend.UseDefault != nil {
		addAllowlists(own, s.common)
		scope = slices.Concat(s.rules[:s.builtin], own)
	}
	if file.Allowlist != nil {
		file.Allowlists = append(file.Allowlists, file.Allowlist)
	}
	for _, a := range file.Allowlists {
		if err := a.check(); err != nil {
			return err
		}
		if len(a.TargetRules) == 0 {
			addAllowlists(scope, a.build())
		}
		for _, id := range a.TargetRules {
			if err := s.allowIn(id, a.build()); err != nil {
				return fmt.Errorf("targetRules: %w", err)
			}
		}
	}
	for _, id := range file.Extend.DisabledRules {
		if err := s.checkKnown(id); err != nil {
			return fmt.Errorf("disabledRules: %w", err)
		}
	}
	return nil
}

func (s *ruleSet) allowIn(id string, lists ...*allowlist) error {
	if id == givenID {
		return fmt.Errorf("%s takes no allow-list; skip the rule, or rename the variable", id)
	}
	addAllowlists(slices.DeleteFunc(slices.Clone(s.rules), func(r *rule) bool { return r.id != id }), lists...)
	return s.checkKnown(id)
}

func addAllowlists(rules []*rule, lists ...*allowlist) {
	for _, r := range rules {
		r.allowlists = append(r.allowlists, lists...)
	}
}

func describeTOMLError(path string, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s:%d: the key %s is not in gitleaks' format; correct or remove it", path, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		path = fmt.Sprintf("%s:%d", path, line)
	}
	return fmt.Errorf("%s: %w; write TOML in gitleaks' format, with each regex between '''", path, err)
}

// placeOfRule adds to path the line of the file's nth rule, if it has a header.
func placeOfRule(path string, source []byte, n int) string {
	headers := regexp.MustCompile(`(?mi)^[ \t]*\[\[[ \t]*rules[ \t]*\]\]`).FindAllIndex(source, -1)
	if n >= len(headers) {
		return path
	}
	return fmt.Sprintf("%s:%d", path, 1+bytes.Count(source[:headers[n][0]], []byte("\n")))
}
