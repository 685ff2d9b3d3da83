// Command redact is a plugin that masks personal data in the results of tools:
// e-mail addresses, phone numbers, card numbers and IBANs.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/plugins/guest"
)

//go:embed manifest.json
var manifest string

func init() {
	guest.Describe(manifest)
	guest.Register(filter, defaults())
}

func main() {}

type kind string

const (
	email kind = "email"
	phone kind = "phone"
	card  kind = "card"
	iban  kind = "iban"
)

var allKinds = []kind{email, phone, card, iban}

type settings struct {
	Kinds []kind `json:"kinds"`
	// Keep lists values to leave alone. "@example.com" stands for a whole domain.
	Keep []string `json:"keep"`

	found map[kind]int // how many values are masked in the message at hand
}

func defaults() settings { return settings{Kinds: slices.Clone(allKinds), found: map[kind]int{}} }

func (s settings) Validate() error {
	if len(s.Kinds) == 0 {
		return errors.New("kinds is empty; leave it out to mean all")
	}
	for _, k := range s.Kinds {
		if !slices.Contains(allKinds, k) {
			return fmt.Errorf("kinds: %q is not one of %v", k, allKinds)
		}
	}
	for _, value := range s.Keep {
		if !canKeep(value) {
			return fmt.Errorf("keep: %q is neither @DOMAIN nor a value that would be masked", value)
		}
	}
	return nil
}

func canKeep(value string) bool {
	if strings.HasPrefix(value, "@") {
		value = "anyone" + value
	}
	for f := range findings(value) {
		return f.start == 0 && f.end == len(value)
	}
	return false
}

// canonical returns one form for all the ways to write a value, so that they get one marker.
func canonical(k kind, value string) string {
	if k == email {
		return strings.ToLower(value)
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" -.()", r) {
			return -1
		}
		return r
	}, value)
}

func (s settings) masks(k kind, value string) bool {
	return slices.Contains(s.Kinds, k) && !slices.ContainsFunc(s.Keep, func(kept string) bool {
		kept = canonical(k, kept)
		return value == kept || strings.HasPrefix(kept, "@") && strings.HasSuffix(value, kept)
	})
}

func filter(s settings, m guest.Message) guest.Verdict {
	clear(s.found)
	masked := m.Raw
	// A task's notification carries the output in its params.
	if v := m.Rewrite(s.maskText, "/result", "/error", "/params"); v != guest.Pass() {
		masked = v.Output
	}
	if masked = s.maskKeysAndNumbers(masked); masked == m.Raw {
		return guest.Pass()
	}
	guest.Facts(s.found)
	return guest.Replace(masked)
}
