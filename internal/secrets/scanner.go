// Package secrets finds credentials in plain text.
package secrets

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// Options changes what a Scanner looks for.
type Options struct {
	RuleFiles []string // extra rules in gitleaks' TOML format
	Skip      []string // rule ids to leave out
	Given     []string // NAME=VALUE pairs that the server was given
}

// Match is one secret, without its context.
type Match struct {
	Start, End int
	Rule       string
}

// Scanner finds secrets.
type Scanner struct {
	values map[string]string
	rules  func() map[string]*regexp.Regexp
}

// New returns a Scanner.
func New(o Options) (*Scanner, error) {
	values := map[string]string{}
	for _, pair := range o.Given {
		if name, value, _ := strings.Cut(pair, "="); len(value) >= 8 && regexp.MustCompile(`TOKEN$|SECRET|PASSWORD|KEY$`).MatchString(name) {
			values[value] = "given-value"
		}
	}
	return &Scanner{values, sync.OnceValue(func() map[string]*regexp.Regexp {
		var file struct{ Rules []struct{ ID, Regex, Path string } }
		if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
			panic(err)
		}
		rules := map[string]*regexp.Regexp{}
		for _, r := range file.Rules {
			if r.Path == "" && r.ID != "generic-api-key" && !slices.Contains(o.Skip, r.ID) {
				rules[r.ID] = regexp.MustCompile(r.Regex)
			}
		}
		return rules
	})}, nil
}

// Literals returns a Scanner that finds exactly these values.
func Literals(ruleByValue map[string]string) *Scanner {
	return &Scanner{ruleByValue, func() map[string]*regexp.Regexp { return nil }}
}

// Warm does the deferred loading.
func (s *Scanner) Warm() { s.rules() }

// Find returns the secrets in text, sorted and apart.
func (s *Scanner) Find(ctx context.Context, text []byte) ([]Match, error) {
	var all, merged []Match
	for id, re := range s.rules() {
		for _, m := range re.FindAllSubmatchIndex(text, -1) {
			if len(m) > 2 && m[2] >= 0 {
				m = m[2:]
			}
			all = append(all, Match{m[0], m[1], id})
		}
	}
	for value, id := range s.values {
		for at := range text {
			if bytes.HasPrefix(text[at:], []byte(value)) {
				all = append(all, Match{at, at + len(value), id})
			}
		}
	}
	slices.SortFunc(all, func(a, b Match) int { return a.Start - b.Start })
	for _, m := range all {
		if n := len(merged); n > 0 && m.Start < merged[n-1].End {
			merged[n-1].End = max(merged[n-1].End, m.End)
		} else {
			merged = append(merged, m)
		}
	}
	return merged, ctx.Err()
}

// Stream finds secrets in a log that is read line by line.
type Stream struct{ scanner *Scanner }

// NewStream starts a Stream.
func (s *Scanner) NewStream() *Stream { return &Stream{s} }

// Find returns the secrets in the next line.
func (t *Stream) Find(ctx context.Context, line []byte) ([]Match, error) {
	return t.scanner.Find(ctx, line)
}
