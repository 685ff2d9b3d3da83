package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
)

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check the audit log's hash chain",
		Long: `Check the hash chain of all your audit files, or of one. The exit status is 1 if
a line was edited, inserted, moved or removed.

The chain has no key. It cannot show that the last lines or a whole file were
removed, or that someone wrote all the hashes anew. To catch that, keep the last
hash elsewhere, and later look for it in the file.`,
		Example: "  mcphost audit verify",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, `print {"intact": ..., "files": [...]}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reports, err := audit.Verify(strings.Join(args, ""))
		if err != nil {
			return failure{1, err}
		}
		intact := !slices.ContainsFunc(reports, func(r audit.Report) bool { return len(r.Problems) > 0 })
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), struct {
				Intact bool           `json:"intact"`
				Files  []audit.Report `json:"files"`
			}{intact, reports})
		} else {
			err = printText(cmd.OutOrStdout(), describeAuditReports(reports))
		}
		if err == nil && !intact {
			return failure{status: 1}
		}
		return err
	}
	return cmd
}

func describeAuditReports(reports []audit.Report) string {
	var text strings.Builder
	records, broken := 0, 0
	for _, r := range reports {
		for _, f := range r.Problems {
			fmt.Fprintf(&text, "%s:%d: %s\n", oplog.Visible(r.Path), f.Line, f.Text)
		}
		for _, f := range r.Notes {
			fmt.Fprintf(&text, "%s:%d: note: %s\n", oplog.Visible(r.Path), f.Line, f.Text)
		}
		records += r.Records
		broken += min(len(r.Problems), 1)
	}
	switch {
	case broken > 0:
		fmt.Fprintf(&text, "The chain is broken in %d of %s.", broken, counted(len(reports), "file"))
	case records == 0:
		text.WriteString("There are no audit records.")
	default:
		fmt.Fprintf(&text, "The chain is intact: %s in %s.", counted(records, "record"), counted(len(reports), "file"))
		if len(reports) == 1 {
			text.WriteString("\nLast hash: " + reports[0].Head)
		}
	}
	return text.String()
}
