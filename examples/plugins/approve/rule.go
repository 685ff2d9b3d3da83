package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (r rule) appliesTo(tool string, arguments any) bool {
	if r.Tools != nil && !slices.Contains(r.Tools, tool) {
		return false
	}
	return r.search(arguments, r.Argument == "")
}

// search looks through value, which is chosen if it lies within the rule's argument.
func (r rule) search(value any, chosen bool) bool {
	if chosen && r.Matches == nil {
		return true
	}
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			// Servers in Go and .NET read "Path" as "path".
			if r.search(member, chosen || strings.EqualFold(name, r.Argument)) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(v, func(element any) bool { return r.search(element, chosen) })
	case nil:
		return false
	case string:
		return chosen && r.Matches.occursIn(v)
	default:
		return chosen && r.Matches.occursIn(fmt.Sprint(v))
	}
}

func (r rule) reason() string {
	switch {
	case r.Reason != "":
		return r.Reason
	case r.Matches != nil:
		return fmt.Sprintf("%s matches %s", cmp.Or(r.Argument, "an argument"), r.Matches)
	case r.Argument != "":
		return r.Argument + " is given"
	}
	return "this tool is restricted"
}
