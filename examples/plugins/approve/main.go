// Command approve is a plugin that asks for approval of calls, or denies them,
// when their arguments match patterns.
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
	guest.Register(filter, settings{})
}

func main() {}

type settings struct {
	Deny []rule `json:"deny"`
	Ask  []rule `json:"ask"`
}

// A rule applies to a call that meets all the conditions it sets.
type rule struct {
	Tools    []string `json:"tools"`
	Argument string   `json:"argument"`
	Matches  *pattern `json:"matches"`
	Reason   string   `json:"reason"`
}

func (s settings) Validate() error {
	if len(s.Deny)+len(s.Ask) == 0 {
		return errors.New(`no rule is set; try {"ask": [{"argument": "command", "matches": "sudo"}]}`)
	}
	return errors.Join(validate("deny", s.Deny), validate("ask", s.Ask))
}

func validate(list string, rules []rule) error {
	for i, r := range rules {
		switch {
		case r.Tools != nil && len(r.Tools) == 0:
			return fmt.Errorf("%s rule %d: tools is empty; leave it out to mean every tool", list, i+1)
		case r.Tools == nil && r.Argument == "" && r.Matches == nil:
			return fmt.Errorf("%s rule %d: it sets none of tools, argument and matches", list, i+1)
		case strings.Contains(strings.Join(r.Tools, "")+r.Argument, "*") || strings.HasPrefix(r.Argument, "/"):
			return fmt.Errorf("%s rule %d: tools and argument are plain names; only matches is a pattern", list, i+1)
		}
	}
	return nil
}

func filter(s settings, m guest.Message) guest.Verdict {
	var arguments any
	if err := m.Decode("/params/arguments", &arguments); err != nil {
		return guest.Deny("the arguments cannot be read")
	}
	if why := reasons(s.Deny, m.Tool, arguments); why != "" {
		return guest.Deny(why)
	}
	if why := reasons(s.Ask, m.Tool, arguments); why != "" {
		return guest.Ask(why)
	}
	return guest.Pass()
}

// reasons gives those of all the rules that apply, so that approving one does
// not hide another.
func reasons(rules []rule, tool string, arguments any) string {
	var found []string
	for _, r := range rules {
		if r.appliesTo(tool, arguments) && !slices.Contains(found, r.reason()) {
			found = append(found, r.reason())
		}
	}
	return strings.Join(found, "; ")
}
