package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/fleet"
)

// fleetStatus is the part of mcphost status that is about rules from elsewhere.
type fleetStatus struct {
	Managed *config.Managed      `json:"managed,omitempty"`
	Bundles []fleet.BundleStatus `json:"bundles,omitempty"`
}

func gatherFleetStatus(plan *config.Plan) fleetStatus {
	return fleetStatus{Managed: plan.Managed, Bundles: fleet.Bundles(time.Now().AddDate(0, 0, -30))}
}

func (s fleetStatus) String() string {
	var text strings.Builder
	if s.Managed != nil {
		fmt.Fprintf(&text, "\n\nThese rules come from %s, and you cannot loosen them:", s.Managed.File)
		for _, scope := range s.Managed.Scopes {
			fmt.Fprintf(&text, "\n  For %s:", cmp.Or(cell(scope.Server), "all servers"))
			for _, rule := range scope.Rules {
				fmt.Fprintf(&text, "\n    %s: %s", rule.Key, cell(string(rule.Value)))
			}
		}
	}
	slices.SortFunc(s.Bundles, func(a, b fleet.BundleStatus) int { return strings.Compare(a.Name, b.Name) })
	for _, b := range s.Bundles {
		fmt.Fprintf(&text, "\n\nThe bundle %s", cell(b.Name))
		if b.Activated.IsZero() {
			text.WriteString(" has never loaded.")
		} else {
			fmt.Fprintf(&text, " is at revision %s, since %s.", cmp.Or(cell(b.Revision), "(none)"), b.Activated.Local().Format(time.DateTime))
		}
		if b.Error != "" {
			fmt.Fprintf(&text, "\n  Its last poll, at %s, failed:\n%s", b.Requested.Local().Format(time.DateTime), indented(b.Error))
		}
	}
	return text.String()
}
