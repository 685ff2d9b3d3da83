package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/ui"
	"github.com/mcphost/mcphost/internal/state/approval"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Answer approvals, review changed tools and watch activity in a browser",
		Long: `Serve one page on 127.0.0.1, for all of your mcphost processes, and print its
address. The address holds a token for this run: whoever has it can approve calls.

While this runs, a call waits up to 50 s for your answer, even if its client
cannot prompt.`,
		Example: "  mcphost ui",
		Args:    cobra.NoArgs,
	}
	port := cmd.Flags().Uint16("port", 0, "listen on port `N`, not on a free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source := ui.Local(logTo(cmd))
		if cmd.Flags().Changed("at") {
			gateway, err := openGateway(cmd, approval.ApproveScope)
			if err != nil {
				return err
			}
			source = ui.Source{Approvals: gateway, Pins: gateway, Gateway: gatewayURL(cmd)}
		}
		server, err := ui.Listen(*port, source)
		if err != nil {
			return failure{1, fmt.Errorf("cannot serve the page: %w", err)}
		}
		server.Release = version()
		fmt.Fprintln(cmd.ErrOrStderr(), "Open this address in a browser. Ctrl-C stops.")
		fmt.Fprintln(cmd.OutOrStdout(), server.URL())
		if err := server.Serve(cmd.Context()); err != nil {
			return failure{1, err}
		}
		return nil
	}
	return addAtFlag(cmd)
}
