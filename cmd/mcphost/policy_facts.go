package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/opa"
)

// checkFacts compares the facts that policies read with their servers' plugins. A policy can
// be checked without its plugins, so if none is given, and no file, there is only a notice.
func checkFacts(cmd *cobra.Command, given config.Flags, servers []config.Server, sets map[string]*opa.Set) error {
	complete := given.File != "" || slices.ContainsFunc(servers, func(s config.Server) bool { return len(s.Plugins) > 0 })
	for _, server := range servers {
		names := sets[server.Name].FactsNamed()
		if len(names) == 0 {
			continue
		}
		if !complete {
			logTo(cmd).Warn("the rules read the facts of " + strings.Join(names, ", ") + ", and load only beside such a plugin; add --plugin FILE to check that too")
			return nil
		}
		if err := engine.CheckFacts(cmd.Context(), server, sets[server.Name], cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	return nil
}
