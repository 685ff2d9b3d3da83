package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// describeAuditEntry returns a line for the entry, and an indented one for each reason.
// The verdict comes before any text of the server's, which so cannot pose as one.
func describeAuditEntry(e audit.Entry) string {
	subject := cmp.Or(e.Tool, e.Method)
	if e.Call != 0 {
		subject = fmt.Sprintf("#%d %s", e.Call, subject)
	}
	if e.Event == audit.EventLaunch {
		subject = string(wire.Strings(e.Server.Command))
	}
	line := fmt.Sprintf("%s  %-9s %-9s  %s  %s",
		e.Time.Local().Format(time.DateTime), e.Event, e.Verdict, e.Server.Name, strings.TrimSpace(subject))
	line = strings.TrimSpace(strings.TrimSpace(line) + "  " + describeTargets(e.Targets))
	if details := auditDetails(e); len(details) > 0 {
		line += "  (" + strings.Join(details, "; ") + ")"
	}
	lines := []string{oplog.Visible(line)}
	indent := strings.Repeat(" ", len(time.DateTime)+2)
	if e.FullArguments != "" {
		lines = append(lines, indent+oplog.Visible(e.FullArguments))
	}
	for _, reason := range slices.Concat(e.Reasons, shadowLines(e.Shadow)) {
		lines = append(lines, indent+"- "+oplog.Visible(reason))
	}
	return strings.Join(lines, "\n") + "\n"
}

// describeTargets quotes a target that could pass for several, or for a record's details.
func describeTargets(targets audit.Targets) string {
	words := targets.All()
	for i, word := range words {
		if strings.ContainsAny(word, ` "(`) {
			words[i] = strconv.Quote(word)
		}
	}
	if targets.Partial {
		words = append(words, "…")
	}
	return strings.Join(words, " ")
}

func auditDetails(e audit.Entry) (details []string) {
	add := func(label, value string) {
		if value != "" {
			details = append(details, label+value)
		}
	}
	if e.DryRun {
		add("", "dry run, not enforced")
	}
	add("from the ", e.From)
	add("", strings.TrimSpace(e.Code+" "+e.Limit))
	add("by ", strings.Join(e.Sources, ", "))
	add("answered by ", e.By)
	add("approver ", e.Approver)
	if e.User != "" && (e.By != "" && e.Approver == "" || e.Event == audit.EventLaunch) {
		add("", e.User+"@"+e.Host)
	}
	switch e.Event {
	case audit.EventLaunch:
		add("mcphost ", e.Release)
		add("sandbox: ", e.Sandbox.String())
		add("rules ", shortDigest(e.Rules.Digest))
	case audit.EventReload:
		add("rules ", shortDigest(e.Rules.Digest))
	case audit.EventAnswer, audit.EventApproval:
		add("caller ", e.Caller)
	case audit.EventCall:
		add("client ", e.Client)
		add("caller ", e.Caller)
	}
	if e.Outcome != "not_run" {
		add("outcome: ", e.Outcome)
	}
	add("approval ", e.ApprovalID)
	var masked []string
	for _, rule := range slices.Sorted(maps.Keys(e.Redactions)) {
		masked = append(masked, fmt.Sprintf("%d %s", e.Redactions[rule], rule))
	}
	add("masked ", strings.Join(masked, ", "))
	add("changed by ", strings.Join(e.ChangedBy, ", "))
	if e.Status != nil {
		add("status ", fmt.Sprint(*e.Status))
	}
	if e.Event == audit.EventCall {
		add("arguments ", shortDigest(e.Arguments))
	} else if e.Duration > 0 {
		add("", roundDuration(e.Duration).String())
	}
	if e.Repeats > 0 {
		add("", counted(e.Repeats, "more time"))
	}
	if e.Cut {
		add("", "shortened")
	}
	if e.Lost > 0 {
		add("records lost before this: ", fmt.Sprint(e.Lost))
	}
	return details
}

func shortDigest(digest string) string { return digest[:min(len(digest), 8)] }

// roundDuration keeps about three digits.
func roundDuration(d time.Duration) time.Duration {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
