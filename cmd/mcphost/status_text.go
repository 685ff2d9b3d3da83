package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mcphost/mcphost/internal/state/status"
)

func tabulateServers(servers []serverStatus) string {
	if len(servers) == 0 {
		return "No server is configured or running. To see the last run of one: mcphost status NAME"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	anySandbox := slices.ContainsFunc(servers, func(s serverStatus) bool { return s.Sandbox != nil })
	row := func(name, state, tools, sandbox, origin string) {
		if anySandbox {
			tools += "\t" + sandbox
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, state, tools, origin)
	}
	row("SERVER", "STATE", "TOOLS", "SANDBOX", "DEFINED IN")
	for _, s := range servers {
		row(cell(s.Server.Name), string(s.State), s.toolCount(), cell(cmp.Or(s.Sandbox.String(), "-")), s.origin())
	}
	table.Flush()
	for _, s := range servers {
		if s.Failure != nil && s.State != disabled {
			fmt.Fprintf(&text, "\n%s failed %s\n  Next: %s. For its stderr: mcphost status %[1]s\n", cell(s.Server.Name), s.failure(), s.Hint)
		}
	}
	return text.String()
}

func describeServers(servers []serverStatus) string {
	var blocks []string
	for _, s := range servers {
		var text strings.Builder
		fmt.Fprintf(&text, "%s: %s", cell(s.Server.Name), s.State)
		if s.Live {
			fmt.Fprintf(&text, " since %s, under process %d", s.Since.Local().Format(time.DateTime), s.PID)
		} else if s.State == status.Stopped {
			fmt.Fprintf(&text, " (last seen %s)", s.Since.Local().Format(time.DateTime))
		}
		fmt.Fprintf(&text, "\n  Defined in: %s\n", s.origin())
		if s.Server.Command != nil {
			fmt.Fprintf(&text, "  Runs:       %s\n  Tools:      %s\n  Restarts:   %d\n", visibleCommand(s.Server.Command), s.toolCount(), s.Restarts)
		}
		if s.Sandbox != nil {
			fmt.Fprintf(&text, "  Sandbox:    %s\n", cell(s.Sandbox.String()))
		}
		if s.Failure != nil {
			fmt.Fprintf(&text, "  Failed:     %s\n  Next:       %s\n", s.failure(), s.Hint)
		}
		if s.Stderr != nil {
			fmt.Fprintf(&text, "  Stderr:\n%s\n", indent(strings.Join(s.Stderr, "\n"), "    | "))
		}
		blocks = append(blocks, text.String())
	}
	return strings.Join(blocks, "\n")
}

func (s serverStatus) origin() string {
	if s.Origin == "" {
		return "the command line"
	}
	return cell(s.Origin)
}

func (s serverStatus) failure() string {
	return "at " + s.Failure.Time.Local().Format(time.DateTime) + ": " + cell(s.Failure.Message)
}

func (s serverStatus) toolCount() string {
	switch {
	case s.Tools == nil:
		return "-"
	case s.Tools.Hidden > 0:
		return fmt.Sprintf("%d (%d hidden)", s.Tools.Listed, s.Tools.Hidden)
	}
	return fmt.Sprint(s.Tools.Listed)
}
