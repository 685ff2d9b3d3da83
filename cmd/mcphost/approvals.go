package main

import (
	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/approval"
)

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the calls and launches that wait for approval",
		Long: `List the calls and launches that wait for approval, from all of your mcphost
processes, or show one of them in full.

While --watch runs, a call waits up to 50 s for your answer, even if its client
cannot prompt. Answer in the same terminal, or with approve and reject.`,
		Example: `  mcphost approvals
  mcphost approvals --watch`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeApproval,
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"approvals": [...]}, or with --watch one object a line`)
	watch := cmd.Flags().Bool("watch", false, "stay attached, and show each one as it arrives")
	granted := cmd.Flags().Bool("granted", false, "list the approvals that stand instead: launches, sessions, and calls not yet made")
	cmd.MarkFlagsMutuallyExclusive("watch", "granted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, err := openApprovals(cmd)
		if err != nil {
			return err
		}
		if *watch {
			return watchApprovals(cmd, store, *asJSON)
		}
		if *granted {
			return printGranted(cmd.OutOrStdout(), store, *asJSON, atHint(cmd))
		}
		var requests []pendingRequest
		if len(args) == 1 {
			requests = make([]pendingRequest, 1)
			requests[0], err = findRequest(store, args[0])
		} else {
			requests, err = pendingRequests(store)
		}
		switch w := cmd.OutOrStdout(); {
		case err != nil:
			return failure{1, err}
		case *asJSON:
			return printJSON(w, map[string][]pendingRequest{"approvals": requests})
		case len(requests) == 0:
			return printText(w, "Nothing is waiting for approval.")
		default:
			for _, request := range requests {
				request.print(w, len(args) == 1, atHint(cmd))
			}
			return printText(w, "Answer with: mcphost approve ID [--session]"+atHint(cmd)+", or mcphost reject ID"+atHint(cmd))
		}
	}
	return addAtFlag(cmd)
}

func completeApproval(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	if cmd.Flags().Changed("at") { // it might have to sign in
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	records, _ := approval.Open(logTo(cmd)).Pending()
	var ids []string
	for _, r := range records {
		ids = append(ids, cobra.CompletionWithDesc(r.ID, oplog.Visible(r.Server.Name+" "+r.Tool)))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
