package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/state/status"
)

// The states of a configured server that has no run to show.
const (
	notStarted status.State = "not_started"
	disabled   status.State = "disabled"
)

// A serverStatus is a run of a server, or a configured server without one.
type serverStatus struct {
	status.Run
	Hint string `json:"hint,omitempty"`
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how configured and running servers are doing",
		Long: `Show the servers that are configured, those that are running under any mcphost of
yours, and those whose last run failed. With NAME, also show the last run of that
server, and the end of its stderr. Nothing is started.`,
		Example: `  mcphost status
  mcphost status filesystem`,
		Args: cobra.MaximumNArgs(1),
	}
	var flags config.Flags
	cmd.Flags().StringVar(&flags.File, "config", "", "include the servers of `FILE`")
	asJSON := cmd.Flags().Bool("json", false, `print {"servers": [...]}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		log := logTo(cmd)
		plan, err := config.Load(flags)
		if err != nil {
			return err
		}
		for _, notice := range plan.Notices {
			log.Warn(notice)
		}
		runs, err := status.Read(func(err error) { log.Warn(err.Error()) })
		if err != nil {
			return failure{1, err}
		}
		servers := gatherStatus(plan.Servers, runs, args)
		switch {
		case len(servers) == 0 && len(args) > 0:
			return failure{1, fmt.Errorf("no server named %q is configured or has run; mcphost status lists them", args[0])}
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), struct {
				Servers []serverStatus `json:"servers"`
				fleetStatus
			}{servers, gatherFleetStatus(plan)})
		case len(args) > 0:
			return printText(cmd.OutOrStdout(), describeServers(servers))
		}
		return printText(cmd.OutOrStdout(), strings.TrimSuffix(tabulateServers(servers), "\n")+gatherFleetStatus(plan).String())
	}
	return cmd
}

// gatherStatus lists the live runs, and for servers without one the last.
func gatherStatus(configured []config.Server, runs []status.Run, names []string) []serverStatus {
	isLive := func(id string) bool {
		return slices.ContainsFunc(runs, func(run status.Run) bool { return run.Live && run.Server.ID == id })
	}
	servers := []serverStatus{}
	for _, server := range configured {
		if !isLive(server.ID) {
			servers = append(servers, serverStatus{Run: lastRun(server, runs)})
		}
	}
	for _, run := range runs {
		isConfigured := slices.ContainsFunc(configured, func(s config.Server) bool { return s.ID == run.Server.ID })
		if run.Live || !isLive(run.Server.ID) && !isConfigured && (len(names) > 0 || run.State == status.Failed) {
			servers = append(servers, serverStatus{Run: run})
		}
	}
	servers = slices.DeleteFunc(servers, func(s serverStatus) bool { return len(names) > 0 && s.Server.Name != names[0] })
	slices.SortStableFunc(servers, func(a, b serverStatus) int { return strings.Compare(a.Server.Name, b.Server.Name) })
	for i, s := range servers {
		if s.Failure != nil {
			servers[i].Hint = s.Failure.Category.Hint()
		}
	}
	return servers
}

func lastRun(server config.Server, runs []status.Run) status.Run {
	var run status.Run
	run.Server.ID, run.Server.Name, run.State = server.ID, server.Name, notStarted
	if i := slices.IndexFunc(runs, func(r status.Run) bool { return r.Server.ID == server.ID }); i >= 0 {
		run = runs[i]
	}
	switch run.Origin = server.Origin; {
	case !server.Enabled:
		run.State = disabled
	case server.Problem != nil:
		run.State, run.Failure = status.Failed, &status.Failure{Time: time.Now(), Category: status.Misconfigured, Message: server.Problem.Error()}
	}
	return run
}
