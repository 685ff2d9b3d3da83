// Command budget is a plugin that refuses calls and results that are too large,
// too deep or have too many nodes, with a budget for each tool.
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"maps"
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

// anyTool names the budget that fills the gaps in each tool's own.
const anyTool = "*"

type settings struct {
	Calls   map[string]budget `json:"calls"`
	Results map[string]budget `json:"results"`
}

// A budget is nil where it sets no bound, so that a 0 is never taken for none.
type budget struct {
	Bytes *int `json:"bytes"`
	Depth *int `json:"depth"`
	Nodes *int `json:"nodes"`
}

func (s settings) Validate() error {
	if len(s.Calls)+len(s.Results) == 0 {
		return errors.New(`no budget is set; try {"results": {"*": {"bytes": 100000}}}`)
	}
	return errors.Join(validate("calls", s.Calls), validate("results", s.Results))
}

func validate(side string, budgets map[string]budget) error {
	for _, tool := range slices.Sorted(maps.Keys(budgets)) {
		b := budgets[tool]
		switch {
		case tool != anyTool && strings.Contains(tool, anyTool):
			return fmt.Errorf("%s: %q is no tool's name; * can only stand alone", side, tool)
		case b == budget{}:
			return fmt.Errorf("%s: %q sets none of bytes, depth and nodes", side, tool)
		case slices.ContainsFunc([]*int{b.Bytes, b.Depth, b.Nodes}, func(n *int) bool { return n != nil && *n < 1 }):
			return fmt.Errorf("%s: %q has a budget below 1", side, tool)
		}
	}
	return nil
}

func filter(s settings, m guest.Message) guest.Verdict {
	budgets := s.Results
	if m.Point == guest.OnCall {
		budgets = s.Calls
	}
	own, shared := budgets[m.Tool], budgets[anyTool]
	over := func(what string, actual, bound int) guest.Verdict {
		return guest.Deny(fmt.Sprintf("the %s has %d %s, over this tool's budget of %d", m.Point, actual, what, bound))
	}

	if bound := cmp.Or(own.Bytes, shared.Bytes); bound != nil && len(m.Raw) > *bound {
		return over("bytes", len(m.Raw), *bound)
	}
	maxDepth, maxNodes := cmp.Or(own.Depth, shared.Depth), cmp.Or(own.Nodes, shared.Nodes)
	if maxDepth == nil && maxNodes == nil {
		return guest.Pass()
	}
	switch depth, nodes := measure(m.Raw); {
	case maxDepth != nil && depth > *maxDepth:
		return over("levels", depth, *maxDepth)
	case maxNodes != nil && nodes > *maxNodes:
		return over("values and keys", nodes, *maxNodes)
	}
	return guest.Pass()
}
