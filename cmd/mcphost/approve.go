package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcphost/mcphost/internal/state/approval"
)

// answerer describes this process, which a person is typing to if it has a terminal.
func answerer(cmd *cobra.Command) approval.Answerer {
	who := approval.Answerer{Way: approval.ByScript, Lines: [][]approval.Process{approval.Ancestors(os.Getpid())}, Release: version()}
	if unasked, _ := cmd.Flags().GetBool("yes"); !unasked && term.IsTerminal(int(os.Stdin.Fd())) {
		who.Way = approval.ByTerminal
	}
	return who
}

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a waiting call or launch go ahead",
		Long: `Show a waiting call or launch, and approve it. A waiting call then runs. One that
has been refused passes once if it is made again, unchanged, within 10 minutes.
A launch stays approved until its command, folder, environment names or
executable change, or until you reject it.

This is for a person. It is refused if the client that asked has started it.`,
		Example: `  mcphost approve ID
  mcphost approve --session ID`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeApproval,
	}
	session := cmd.Flags().Bool("session", false, "approve this tool for these reasons, with any arguments, until the client disconnects")
	confirm := addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, err := openApprovals(cmd)
		if err != nil {
			return err
		}
		who := answerer(cmd)
		if err := store.Screen(args[0], who); err != nil {
			return failure{1, err}
		}
		request, err := findRequest(store, args[0])
		if err != nil {
			return failure{1, err}
		}
		decision, grant := approval.Once, "this call, once"
		switch {
		case request.Kind == approval.Launch && *session:
			return errors.New("--session is for calls; a launch stays approved without it")
		case request.Kind == approval.Launch:
			grant = "this launch, until any of that changes"
		case request.Kind == approval.Connect && *session:
			decision, grant = approval.Session, "connections to this host and port, for one session"
		case request.Kind == approval.Connect:
			grant = "connections to this host and port, for 10 minutes"
		case *session:
			decision, grant = approval.Session, "this tool for these reasons, with any arguments, for one session"
		}
		if request.Caller != nil {
			grant = strings.Replace(grant, "for one session", "for this caller, until the gateway's memory ends", 1)
		}
		request.print(cmd.OutOrStdout(), true, atHint(cmd))
		if err := confirm("Approve " + grant + "?"); err != nil {
			return err
		}
		if err := store.Decide(request.ID, decision, who); err != nil {
			return failure{1, err}
		}
		return printText(cmd.OutOrStdout(), "Approved "+grant+".")
	}
	return addAtFlag(cmd)
}

func rejectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reject ID",
		Short: "Refuse a waiting call or launch, or revoke an approval",
		Example: `  mcphost approvals --granted
  mcphost reject ID`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeApproval,
		RunE: func(cmd *cobra.Command, args []string) error {
			store, err := openApprovals(cmd)
			if err != nil {
				return err
			}
			if err := store.Decide(args[0], approval.Reject, answerer(cmd)); err != nil {
				return failure{1, err}
			}
			return printText(cmd.OutOrStdout(), "Rejected.")
		},
	}
	cmd.Flags().BoolP("yes", "y", false, "accepted as for approve; reject never asks")
	cmd.Flags().Lookup("yes").Hidden = true
	return addAtFlag(cmd)
}
