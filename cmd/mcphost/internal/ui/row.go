package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/audit"
)

// A rowView is one call, or one event outside a call. Its texts have nothing invisible in them.
type rowView struct {
	Time    time.Time   `json:"time"`
	IsCall  bool        `json:"isCall"`
	Server  string      `json:"server"`
	Subject string      `json:"subject"`
	Targets []string    `json:"targets"`
	Verdict string      `json:"verdict"`
	Tone    string      `json:"tone"`   // the verdict's colour: bad, warn or none
	Reason  string      `json:"reason"` // the first of the last step
	Steps   []stepView  `json:"steps"`
	Facts   [][2]string `json:"facts"` // names and values, which may be empty
}

type stepView struct {
	Time    time.Time `json:"time"`
	What    string    `json:"what"`
	Detail  string    `json:"detail"`
	Reasons []string  `json:"reasons"`
	Sources []string  `json:"sources"`
}

// wordings has, by event and verdict, a step's name and the row's verdict if that step is its last.
var wordings = map[[2]string]struct{ step, verdict string }{
	{audit.EventCall, audit.VerdictForwarded}:     {"Sent to the server", "sent"},
	{audit.EventCall, audit.VerdictRefused}:       {"Refused", "refused"},
	{audit.EventCall, audit.VerdictAsked}:         {"Asked in the client's prompt", "asked"},
	{audit.EventCall, audit.VerdictWithdrawn}:     {"Withdrawn by the client", "withdrawn"},
	{audit.EventResult, audit.VerdictDelivered}:   {"Result delivered", "done"},
	{audit.EventResult, audit.VerdictError}:       {"The server answered with an error", "failed"},
	{audit.EventResult, audit.VerdictRefused}:     {"Sent, but no result was delivered", "result refused"},
	{audit.EventResult, audit.VerdictCancelled}:   {"Cancelled", "cancelled"},
	{audit.EventApproval, audit.VerdictPending}:   {"Needed approval", "asked"},
	{audit.EventApproval, audit.VerdictOnce}:      {"Approved once", "approved"},
	{audit.EventApproval, audit.VerdictSession}:   {"Approved for the session", "approved"},
	{audit.EventApproval, audit.VerdictCovered}:   {"Covered by another call's session approval", "approved"},
	{audit.EventApproval, audit.VerdictRejected}:  {"Rejected", "rejected"},
	{audit.EventApproval, audit.VerdictDeclined}:  {"The prompt was declined", "declined"},
	{audit.EventApproval, audit.VerdictExpired}:   {"No answer came in time", "expired"},
	{audit.EventApproval, audit.VerdictWithdrawn}: {"The question was withdrawn", "withdrawn"},
	{audit.EventAnswer, audit.VerdictOnce}:        {"Approved once", "approved"},
	{audit.EventAnswer, audit.VerdictSession}:     {"Approved for the session", "approved"},
	{audit.EventAnswer, audit.VerdictLate}:        {"An answer came too late", "too late"},
	{audit.EventRefusal, ""}:                      {"Refused", "refused"},
}

func viewRow(item audit.Item) rowView {
	first, last := item.Steps[0], item.Steps[len(item.Steps)-1]
	row := rowView{
		Time: first.Time, IsCall: first.Call != 0 || first.Event == audit.EventCall, Server: oplog.Visible(first.Server.Name),
		Verdict: oplog.Visible(cmp.Or(wordings[[2]string{last.Event, last.Verdict}].verdict, last.Verdict)), Targets: []string{},
	}
	row.Subject = oplog.Visible(cmp.Or(first.Tool, "(no name)"))
	if !row.IsCall {
		row.Subject = oplog.Visible(joinPresent(" · ", first.Event, first.Tool, first.Method, first.Limit))
	}
	switch {
	case last.DryRun:
		row.Verdict, row.Tone = "dry run", "warn"
	case last.Verdict == audit.VerdictRefused || last.Event == audit.EventRefusal:
		row.Tone = "bad"
		if slices.ContainsFunc(item.Steps, func(e audit.Entry) bool { return e.Verdict == audit.VerdictRejected }) {
			row.Verdict = audit.VerdictRejected // or the reason for asking would pass for that of a denial
		}
	case slices.Contains([]string{audit.VerdictError, audit.VerdictPending, audit.VerdictAsked, audit.VerdictChanged}, last.Verdict):
		row.Tone = "warn"
	}
	if len(last.Reasons) > 0 && row.Tone != "" {
		row.Reason = oplog.Visible(last.Reasons[0])
	}
	var told audit.Entry // the last step that gave reasons
	for _, e := range item.Steps {
		step := viewStep(e)
		if slices.Equal(e.Reasons, told.Reasons) && slices.Equal(e.Sources, told.Sources) {
			step.Reasons, step.Sources = []string{}, []string{}
		} else if len(e.Reasons) > 0 {
			told = e
		}
		row.Steps = append(row.Steps, step)
		if targets := visibleAll(e.Targets.All()); e.Targets.Partial {
			row.Targets = slices.Concat(targets, []string{"…"})
		} else if len(targets) > 0 {
			row.Targets = targets
		}
	}
	row.Facts = factsOf(item.Steps)
	return row
}

func viewStep(e audit.Entry) stepView {
	details := []string{strings.ReplaceAll(e.Code, "_", " "), e.Limit}
	note := func(applies bool, format string, args ...any) {
		if applies {
			details = append(details, fmt.Sprintf(format, args...))
		}
	}
	note(e.DryRun, "dry run, not enforced")
	note(e.From != "", "from the %s", e.From)
	note(e.By != "", "by %s", e.By)
	note(e.Outcome != "", "outcome: %s", strings.ReplaceAll(e.Outcome, "_", " "))
	for _, rule := range slices.Sorted(maps.Keys(e.Redactions)) {
		note(true, "masked %d %s", e.Redactions[rule], rule)
	}
	note(e.ChangedBy != nil, "changed by %s", strings.Join(e.ChangedBy, ", "))
	if e.Status != nil {
		note(true, "status %d", *e.Status)
	}
	note(e.Event != audit.EventCall && e.Duration >= time.Millisecond, "after %s", e.Duration.Round(time.Millisecond))
	note(e.Repeats > 0, "repeats: %d", e.Repeats)
	note(e.Cut, "shortened")
	note(e.Lost > 0, "records lost before this: %d", e.Lost)
	return stepView{
		Time: e.Time, What: oplog.Visible(cmp.Or(wordings[[2]string{e.Event, e.Verdict}].step, joinPresent(" ", e.Event, e.Verdict))),
		Detail: oplog.Visible(joinPresent(" · ", details...)), Reasons: visibleAll(e.Reasons), Sources: visibleAll(e.Sources),
	}
}

// factsOf takes each fact from the last step that has it.
func factsOf(steps []audit.Entry) (facts [][2]string) {
	for _, e := range steps {
		command := ""
		if e.Event == audit.EventLaunch {
			command = commandLine(e.Server.Command)
		}
		own := [][2]string{
			{"Arguments", e.FullArguments},
			{"Command", command},
			{"Client", e.Client},
			{"Caller", e.Caller},
			{"Approver", e.Approver},
			{"Session", e.Session},
			{"User", joinPresent("@", e.User, e.Host)},
			{"Approval", e.ApprovalID},
			{"Sandbox", e.Sandbox.String()},
			{"Rules digest", e.Rules.Digest},
			{"mcphost", e.Release},
		}
		for i, fact := range own {
			own[i][1] = oplog.Visible(fact[1])
			if facts != nil && fact[1] == "" {
				own[i] = facts[i]
			}
		}
		facts = own
	}
	return facts
}

func joinPresent(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
