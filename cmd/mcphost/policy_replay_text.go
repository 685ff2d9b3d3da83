package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/state/recording"
)

const maxChangesShown = 50

// describeChanges lists the changes by server and tool, with an empty line after them.
func describeChanges(c *recording.Comparison) string {
	var text strings.Builder
	shown := c.Changes[:min(len(c.Changes), maxChangesShown)]
	for _, change := range shown {
		fmt.Fprintf(&text, "%s: %s, %s%s\n", cell(change.Server), describeSubject(change), counted(change.Count, "time"), describeLines(change))
		for _, difference := range differences(change.Before, change.After) {
			fmt.Fprintf(&text, "  %s\n", cell(difference))
		}
		if change.Masked > 0 {
			fmt.Fprintf(&text, "  (%d recorded with masks: a rule that reads a masked value may differ for that reason alone)\n", change.Masked)
		}
	}
	if len(shown) < len(c.Changes) || c.Unlisted > 0 {
		fmt.Fprintln(&text, "There are more changes; --json has up to 1,000.")
	}
	if len(shown) > 0 {
		fmt.Fprintln(&text)
	}
	return text.String()
}

func describeComparison(c *recording.Comparison) string {
	var text strings.Builder
	text.WriteString(describeChanges(c))
	fmt.Fprintf(&text, "Replayed %s, with %s. %s would change.\n", counted(c.Messages, "message"), counted(c.Calls, "call"), counted(c.Changed, "verdict"))
	if c.Unanswered > 0 {
		fmt.Fprintf(&text, "%s would now run, with results that could not be judged.\n", counted(c.Unanswered, "refused call"))
	}
	if c.Damaged > 0 {
		fmt.Fprintf(&text, "Skipped %s.\n", counted(c.Damaged, "damaged line"))
	}
	return text.String()
}

func describeSubject(c *recording.Change) string {
	switch {
	case c.From == "" && c.Method == "launch":
		return "the launch"
	case c.Method == "":
		return "other messages"
	case c.Tool != "" && c.From == "client":
		return "the call of " + cell(c.Tool)
	case c.Tool != "":
		return "the result of " + cell(c.Tool)
	}
	return cell(c.Method) + " from the " + cell(c.From)
}

func describeLines(c *recording.Change) string {
	lines := strings.Join(strings.Fields(strings.Trim(fmt.Sprint(c.Lines), "[]")), ", ")
	switch {
	case len(c.Lines) == 0:
		return ""
	case c.Count == 1:
		return " (line " + lines + ")"
	case c.Count > len(c.Lines):
		lines += ", …"
	}
	return " (lines " + lines + ")"
}

func differences(before, after recording.Verdict) []string {
	var lines []string
	if before.Action != after.Action {
		line := fmt.Sprintf("%s -> %s", before.Action, after.Action)
		if len(after.Reasons) > 0 {
			line += ": " + strings.Join(after.Reasons, "; ")
		}
		if lines = append(lines, line); after.Action == recording.Deny || after.Action == recording.Error {
			return lines
		}
	}
	only := func(verb string, these, notThese []string) {
		if these = slices.DeleteFunc(slices.Clone(these), func(s string) bool { return slices.Contains(notThese, s) }); len(these) > 0 {
			lines = append(lines, verb+" "+strings.Join(these, ", "))
		}
	}
	compare := func(verb string, before, after []string) {
		only("now "+verb, after, before)
		only("no longer "+verb, before, after)
	}
	compare("hides", before.Hidden, after.Hidden)
	compare("labels", before.Labels, after.Labels)
	compare("masks", before.Redactions, after.Redactions)
	compare("warns:", before.Warnings, after.Warnings)
	return lines
}
