package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/approval"
	"github.com/mcphost/mcphost/internal/oplog"
)

func openApprovals(cmd *cobra.Command) *approval.Store { return approval.Open(reportTo(cmd)) }

func approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the calls and launches that wait for approval",
		Long: `List the calls and launches that wait for approval, from all of your mcphost
processes, or show one of them in full.

While --watch runs, a call waits up to 50 s for your answer, even if its client
cannot prompt. Answer in the same terminal, or with approve and reject.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeApproval,
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"approvals": [...]}, or with --watch one object a line`)
	watch := cmd.Flags().Bool("watch", false, "stay attached, and show each one as it arrives")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store := openApprovals(cmd)
		if *watch {
			return watchApprovals(cmd, store, *asJSON)
		}
		var requests []pendingRequest
		var err error
		if len(args) == 1 {
			requests = make([]pendingRequest, 1)
			requests[0], err = findRequest(store, args[0])
		} else {
			requests, err = pendingRequests(store, nil)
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
				request.print(w, len(args) == 1)
			}
			return printText(w, "Answer with: mcphost approve ID [--session], or mcphost reject ID")
		}
	}
	return cmd
}

// A pendingRequest is a record as the user sees it.
type pendingRequest struct {
	ID      string        `json:"id"`
	Kind    approval.Kind `json:"kind"`
	Server  string        `json:"server"`
	Command []string      `json:"command"`
	Folder  string        `json:"folder"`
	Tool    string        `json:"tool,omitempty"`
	Reasons []string      `json:"reasons"`
	// One of these is set, unless it is too large. Then only Text is.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Launch    json.RawMessage `json:"launch,omitempty"`
	Text      string          `json:"text"`
	Created   time.Time       `json:"created"`
	Expires   time.Time       `json:"expires"`
}

func findRequest(store *approval.Store, id string) (pendingRequest, error) {
	record, err := store.Find(id)
	if err != nil {
		return pendingRequest{}, err
	}
	if record.Decision != approval.Undecided {
		return pendingRequest{}, fmt.Errorf("request %s has already been answered: %s", id, record.Decision)
	}
	return describeRecord(store, record)
}

func describeRecord(store *approval.Store, r approval.Record) (pendingRequest, error) {
	details, err := store.Details(r.ID)
	request := pendingRequest{
		ID: r.ID, Kind: r.Kind, Server: r.Server.Name, Command: r.Server.Command, Folder: r.Folder,
		Tool: r.Tool, Reasons: r.Reasons, Arguments: details.JSON, Text: details.Text, Created: r.Created, Expires: r.Expires,
	}
	if r.Kind == approval.Launch {
		request.Arguments, request.Launch = nil, details.JSON
	}
	return request, err
}

// pendingRequests returns those that wait, but for the ids to skip.
func pendingRequests(store *approval.Store, skip map[string]bool) ([]pendingRequest, error) {
	records, err := store.Pending()
	requests := []pendingRequest{}
	for _, record := range records {
		if skip[record.ID] {
			continue
		}
		if request, err := describeRecord(store, record); err == nil { // or it has just been answered
			requests = append(requests, request)
		}
	}
	return requests, err
}

// maxListed is how much of each request's arguments a list shows.
const maxListed = 2000

func (r pendingRequest) print(w io.Writer, inFull bool) {
	what, label := "call of "+r.Tool+" on "+r.Server, "Arguments:"
	if r.Kind == approval.Launch {
		what, label = "launch of "+r.Server, "Launch:"
	}
	command, _ := json.Marshal(r.Command) // strings always marshal
	fmt.Fprintf(w, "%s  %s (expires in %s)\n", oplog.Visible(r.ID), oplog.Visible(what), time.Until(r.Expires).Round(time.Second))
	fmt.Fprintf(w, "  Command: %s\n  Folder:  %s\n", oplog.Visible(string(command)), oplog.Visible(r.Folder))
	for _, reason := range r.Reasons {
		fmt.Fprintf(w, "  Reason:  %s\n", oplog.Visible(reason))
	}
	text := r.Text
	switch {
	case inFull || r.Kind == approval.Launch || r.Arguments != nil && len(r.Arguments) <= maxListed:
	case r.Arguments != nil:
		text = approval.Show(r.Arguments, maxListed) + " See them with: mcphost approvals " + r.ID
	default:
		text = "(too large to list) See them with: mcphost approvals " + r.ID
	}
	fmt.Fprintf(w, "  %s %s\n\n", label, strings.ReplaceAll(oplog.VisibleLines(text), "\n", "\n  "))
}

func completeApproval(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	records, _ := openApprovals(cmd).Pending()
	var ids []string
	for _, r := range records {
		ids = append(ids, cobra.CompletionWithDesc(r.ID, oplog.Visible(r.Server.Name+" "+r.Tool)))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
