package main

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/transport/sandbox"
)

func sandboxCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:   "sandbox",
		Short: "Check this system's sandbox, and find a server's grants",
		Long: `A sandbox bounds the files and hosts that a server can reach. Any grant, such
as --sandbox-write, turns it on. These commands show whether this system can
enforce one, and which grants a server needs.`,
		Example: `  mcphost sandbox check
  mcphost --sandbox-write ~/notes -- npx -y some-server`,
	}, sandboxCheckCommand(), sandboxSuggestCommand())
}

// A boundaryReport says whether one boundary has held.
type boundaryReport struct {
	Name     sandbox.Boundary `json:"name"`
	Required bool             `json:"required"`
	Holds    bool             `json:"holds"`
	Problem  string           `json:"problem,omitempty"`
}

type sandboxReport struct {
	System     string           `json:"system"`
	Usable     bool             `json:"usable"`
	Boundaries []boundaryReport `json:"boundaries"`
}

var boundaryMeanings = map[sandbox.Boundary]string{
	sandbox.Files:     "a server reads and writes only what it is granted",
	sandbox.Network:   "it connects only to the hosts that it is granted",
	sandbox.Metadata:  "it cannot change the modes or times of other files",
	sandbox.Processes: "it cannot see other processes",
}

func sandboxCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Try each boundary of the sandbox, and say why any is missing",
		Long: `Start a confined process that tries to get past each boundary of the sandbox. It
is aimed only at decoys that this command makes.

Exit status: 1 if files or network is missing, since no server can be confined then.`,
		Example: "  mcphost sandbox check",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		report := checkSandbox()
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = printText(cmd.OutOrStdout(), report.String())
		}
		if err == nil && !report.Usable {
			return failure{status: 1}
		}
		return err
	}
	return cmd
}

func checkSandbox() sandboxReport {
	report := sandboxReport{System: sandbox.Describe(), Usable: true}
	for _, finding := range sandbox.Check() {
		b := boundaryReport{Name: finding.Boundary, Holds: finding.Missing == nil}
		b.Required = b.Name == sandbox.Files || b.Name == sandbox.Network
		if !b.Holds {
			b.Problem = finding.Missing.Error()
		}
		report.Usable = report.Usable && (b.Holds || !b.Required)
		report.Boundaries = append(report.Boundaries, b)
	}
	return report
}

func (r sandboxReport) String() string {
	const margin = 20
	var text strings.Builder
	fmt.Fprintf(&text, "System: %s\n\n", r.System)
	for _, b := range r.Boundaries {
		standing, detail := "holds", boundaryMeanings[b.Name]
		if !b.Holds {
			standing, detail = "MISSING", wordwrap.WrapString(b.Problem, helpWidth-margin)
		}
		fmt.Fprintf(&text, "%-11s%-9s%s\n", b.Name, standing, strings.ReplaceAll(detail, "\n", "\n"+strings.Repeat(" ", margin)))
	}
	if r.Usable {
		return text.String() + "\nServers can be confined here, since files and network hold."
	}
	return text.String() + "\nNo server can be confined here, so one with --sandbox on will not start."
}
