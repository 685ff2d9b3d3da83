package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/install"
	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
)

// checkRulesLoad loads what each wrapped server would, and starts nothing. In a
// client, a mistake would only show as a server that is missing.
func checkRulesLoad(cmd *cobra.Command, server *serverFlags, changes []*install.Change) error {
	checked := map[string]bool{}
	for _, change := range changes {
		for _, result := range change.Servers {
			if result.Action == install.Skipped || server.Servers != nil && !slices.Contains(server.Servers, result.Name) {
				continue
			}
			plan, err := planFor(server, result.Name, result.Remote)
			if err != nil {
				return err
			}
			rules, _ := json.Marshal([]any{plan.Servers[0].Policies, plan.Servers[0].Plugins, plan.Servers[0].Sandbox.Mode, result.Remote}) // they hold valid JSON
			if !checked[string(rules)] {
				checked[string(rules)] = true
				if err := engine.Check(cmd.Context(), plan, engineOptions(server.Flags)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// planFor returns the rules that a wrapped server would run under. The user's file may have some for its name.
func planFor(server *serverFlags, name string, remote bool) (*config.Plan, error) {
	flags, err := server.parse()
	if err != nil {
		return nil, err
	}
	flags.Command, flags.Name, flags.Servers, flags.AllowHTTP = []string{"server"}, name, nil, false
	if remote {
		flags.Command, flags.URL, flags.Sandbox = nil, "https://server.invalid", config.Sandbox{}
	}
	flags.SecretsComeLater = true
	return config.Load(flags)
}

// movedFolders returns the variable that takes mcphost's files from their usual place, or "".
func movedFolders() string {
	if os.Getenv("MCPHOST_HOME") != "" {
		return "MCPHOST_HOME"
	}
	home, _ := os.UserHomeDir()
	for _, usual := range [][2]string{{"XDG_CONFIG_HOME", ".config"}, {"XDG_STATE_HOME", ".local/state"}} {
		if folder := os.Getenv(usual[0]); runtime.GOOS == "linux" && folder != "" && filepath.Clean(folder) != filepath.Join(home, usual[1]) {
			return usual[0]
		}
	}
	return ""
}

// remoteNames returns the remote servers among those that are chosen, or with nil among all.
func remoteNames(changes []*install.Change, chosen []string) (names []string) {
	for _, change := range changes {
		for _, result := range change.Servers {
			if result.Remote && (chosen == nil || slices.Contains(chosen, result.Name)) {
				names = append(names, result.Name)
			}
		}
	}
	return names
}
