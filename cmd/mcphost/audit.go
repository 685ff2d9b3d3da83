package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// lastBeforeFollowing is how much of the past --follow shows unless it is told.
const lastBeforeFollowing = 10

func auditCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:     "audit",
		Short:   "Show and check the record of what ran",
		Example: "  mcphost audit show --verdict refused",
	}, auditShowCommand(), auditVerifyCommand())
}

func auditShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [FILE]",
		Short: "Print the audit log, oldest record first",
		Long: `Print the audit records of all your mcphost processes in time order, or those in
a file that was given to --audit. This does not check them; audit verify does.`,
		Example: `  mcphost audit show -n 20
  mcphost audit show --verdict refused --since 2h
  mcphost audit show -f --server filesystem
  mcphost audit show -f --json --cursor sent.json`,
		Args: cobra.MaximumNArgs(1),
	}
	var query audit.Query
	flags := cmd.Flags()
	flags.StringVar(&query.Server, "server", "", "only the server of this `name`")
	flags.StringVar(&query.Tool, "tool", "", "only the tool of this `name`")
	flags.StringVar(&query.Event, "event", "", "only this `event`: "+strings.Join(audit.Events, ", "))
	flags.StringVar(&query.Verdict, "verdict", "", "only this `verdict` or refusal code, such as forwarded, refused or denied")
	since := flags.String("since", "", "only from this `time` on: 90m, 7d, 2026-12-24 or '2026-12-24 18:00'")
	until := flags.String("until", "", "only before this `time`, which is given as for --since")
	flags.StringVar(&query.Bookmark, "cursor", "", "go on from the position in this `file`, and keep it up to date")
	last := flags.IntP("last", "n", 0, "only the last `N` that match")
	follow := flags.BoolP("follow", "f", false, "show the last 10, then new records as they are written")
	asJSON := flags.Bool("json", false, "print the records as they are stored, one a line")
	_ = cmd.RegisterFlagCompletionFunc("event", cobra.FixedCompletions(audit.Events, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		query.Path = strings.Join(args, "")
		if query.Event != "" && !slices.Contains(audit.Events, query.Event) {
			return fmt.Errorf("there is no event %q; use one of %s", query.Event, strings.Join(audit.Events, ", "))
		}
		if query.Verdict != "" && !slices.Contains(audit.Verdicts, query.Verdict) && !slices.Contains(wire.RefusalCodes, wire.RefusalCode(query.Verdict)) {
			return fmt.Errorf("there is no verdict %q; use a refusal's code, such as denied, or one of %s", query.Verdict, strings.Join(audit.Verdicts, ", "))
		}
		if query.Since, err = parseTime("--since", *since); err != nil {
			return err
		}
		if query.Until, err = parseTime("--until", *until); err != nil {
			return err
		}
		switch {
		case *until == "":
		case *follow || query.Bookmark != "":
			return errors.New("--until ends the records, while --follow and --cursor go on; leave one out")
		case !query.Since.Before(query.Until):
			return errors.New("--until must be later than --since; a date alone means the start of that day")
		}
		switch query.Last = *last; {
		case *last < 0:
			return fmt.Errorf("--last takes a count, not %d", *last)
		case flags.Changed("last"):
		case *follow && *since == "" && query.Bookmark == "":
			query.Last = lastBeforeFollowing
		default:
			query.Last = audit.All
		}
		return showAudit(cmd, query, *follow, *asJSON)
	}
	return cmd
}

func showAudit(cmd *cobra.Command, query audit.Query, follow, asJSON bool) error {
	damaged := map[string]bool{}
	query.Skipped = func(path string) {
		if !damaged[path] {
			damaged[path] = true
			fmt.Fprintf(cmd.ErrOrStderr(), "mcphost: %s has lines that are not records; see mcphost audit verify\n", oplog.Visible(path))
		}
	}
	query.Gap = func() {
		fmt.Fprintf(cmd.ErrOrStderr(), "mcphost: records may be missing: %s was rotated, and the old file is not beside it uncompressed\n", oplog.Visible(query.Path))
	}
	out, shown := bufio.NewWriter(cmd.OutOrStdout()), false
	show := func(e audit.Entry) (err error) {
		if cmd.Context().Err() != nil {
			return context.Cause(cmd.Context())
		}
		if shown = true; asJSON {
			_, err = fmt.Fprintln(out, oplog.JSON(strings.ReplaceAll(string(e.Line), "\r", "")))
		} else {
			_, err = fmt.Fprint(out, describeAuditEntry(e))
		}
		if follow || query.Bookmark != "" { // what the cursor has passed must have been written
			err = out.Flush()
		}
		return err
	}
	var err error
	if follow {
		err = query.Follow(cmd.Context(), show)
	} else if err = query.Read(show); err == nil && !shown && !asJSON {
		fmt.Fprintln(out, "No audit records match.")
	}
	switch err = cmp.Or(err, out.Flush()); {
	case cmd.Context().Err() != nil:
		return context.Cause(cmd.Context())
	case err == nil, errors.Is(err, syscall.EPIPE): // as under head
		return nil
	}
	return failure{1, err}
}

// parseTime takes an age or a local time. It returns the zero time for "".
func parseTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Now().AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s takes an age such as 90m or 7d, or a time such as 2026-12-24 or '2026-12-24 18:00', not %q", flag, text)
}
