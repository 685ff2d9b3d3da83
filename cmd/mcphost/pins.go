package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcphost/mcphost/internal/state/pin"
)

func pinsCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:   "pins",
		Short: "Review and accept changes to servers' tools",
		Long: `mcphost pins each server's tools and instructions when it first sees them. These
commands show what has changed since. NAME is a server's name or id.`,
		Example: "  mcphost pins diff",
	}, addAtFlag(pinsListCommand()), addAtFlag(pinsDiffCommand()), addAtFlag(pinsAcceptCommand()))
}

func pinsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [NAME]", Short: "List the servers that have pins",
		Example: "  mcphost pins list",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completePins,
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"servers": [...]}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return reportPins(cmd, args, func(servers []pin.Summary) error { return printPinList(cmd.OutOrStdout(), servers, *asJSON) })
	}
	return cmd
}

func pinsDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff [NAME [TOOL...]]", Short: "Show how tools and instructions differ from their pins",
		Example:           "  mcphost pins diff filesystem",
		ValidArgsFunction: completePins,
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"changes": [...]}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return reportPins(cmd, args, func(servers []pin.Summary) error {
			w := cmd.OutOrStdout()
			if *asJSON {
				return printChangesJSON(w, "changes", servers)
			}
			if printChanges(w, servers) == 0 {
				return printText(w, "Nothing differs from its pin.")
			}
			return printText(w, "Accept with: mcphost pins accept NAME [TOOL...]"+atHint(cmd))
		})
	}
	return cmd
}

func pinsAcceptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept NAME [TOOL...]", Short: "Show a server's changes, and pin them",
		Long: `Show a server's changes, and pin exactly what was shown. With no TOOL, that is all
of them. The word "instructions" stands for the server's instructions.`,
		Example:           "  mcphost pins accept filesystem write_file",
		ValidArgsFunction: completePins,
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"accepted": [...]}, and the diff on stderr`)
	confirm := addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name the server whose changes to accept; mcphost pins diff shows them all")
		}
		store, err := openPins(cmd)
		if err != nil {
			return err
		}
		all, readErr := store.Servers()
		servers, err := selectPins(all, args)
		if err != nil {
			return failure{1, errors.Join(readErr, err)}
		}
		servers = slices.DeleteFunc(servers, func(s pin.Summary) bool { return len(s.Changes) == 0 })
		if len(servers) > 1 {
			return ambiguousServer(args[0], servers)
		}
		w := cmd.OutOrStdout()
		if *asJSON {
			w = cmd.ErrOrStderr()
		}
		outcome := "Nothing differs from its pin."
		if count := printChanges(w, servers); count > 0 {
			if err := confirm("Accept " + counted(count, "change") + "?"); err != nil {
				return err
			}
			by := "terminal"
			if !term.IsTerminal(int(os.Stdin.Fd())) {
				by = "script"
			}
			if err := store.Accept(by, servers[0].Server, servers[0].Changes...); err != nil {
				return failure{1, err}
			}
			outcome = "Accepted " + counted(count, "change") + "."
		}
		if *asJSON {
			return printChangesJSON(cmd.OutOrStdout(), "accepted", servers)
		}
		return printText(w, outcome)
	}
	return cmd
}

// reportPins shows the servers that can be read, even if it then fails for one that cannot.
func reportPins(cmd *cobra.Command, args []string, show func([]pin.Summary) error) error {
	store, err := openPins(cmd)
	if err != nil {
		return err
	}
	all, readErr := store.Servers()
	if readErr != nil && cmd.Flags().Changed("at") {
		return failure{1, readErr}
	}
	servers, err := selectPins(all, args)
	if err == nil {
		err = show(servers)
	}
	if err := errors.Join(readErr, err); err != nil {
		return failure{1, err}
	}
	return nil
}
