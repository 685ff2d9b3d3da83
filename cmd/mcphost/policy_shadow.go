package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/state/recording"
)

func policyShadowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shadow [FILE]",
		Short: "Show what a shadow policy would have changed",
		Long: `Sum up the verdicts in which the policies of --shadow have differed from the
enforced ones, by rule, server and tool. They are read from your audit log, or
from a FILE that was given to --audit. Only the latest version of each candidate
counts.`,
		Example: `  mcphost policy shadow
  mcphost policy shadow --since 7d --server filesystem`,
		Args: cobra.MaximumNArgs(1),
	}
	query := audit.Query{Event: audit.EventShadow, Last: audit.All}
	flags := cmd.Flags()
	flags.StringVar(&query.Server, "server", "", "only the server of this `name`")
	since := flags.String("since", "", "only from this `time` on: 90m, 7d, 2026-12-24 or '2026-12-24 18:00'")
	asJSON := flags.Bool("json", false, "print the summary as JSON")
	exitCode := flags.Bool("exit-code", false, "exit with 1 if any verdict would change")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		query.Path = strings.Join(args, "")
		if query.Since, err = parseTime("--since", *since); err != nil {
			return err
		}
		trials, err := readTrials(cmd.Context(), query)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), struct {
				Candidates []*trial `json:"candidates"`
			}{trials})
		} else {
			err = printText(cmd.OutOrStdout(), describeTrials(trials))
		}
		if err == nil && *exitCode && slices.ContainsFunc(trials, func(t *trial) bool { return t.Changed > 0 }) {
			return failure{status: 1}
		}
		return err
	}
	return cmd
}

// A trial sums up one version of a candidate.
type trial struct {
	Layer     string              `json:"layer"`
	Sources   []string            `json:"sources"`
	Digest    string              `json:"digest"` // empty if it did not load
	Revisions map[string]string   `json:"revisions,omitempty"`
	Since     time.Time           `json:"since"`
	Messages  int                 `json:"messages"`
	Calls     int                 `json:"calls"`
	Dropped   int                 `json:"dropped"`
	Changed   int                 `json:"changed"`
	Rules     []*changedRule      `json:"rules"`
	Changes   []*recording.Change `json:"changes"`
	Earlier   int                 `json:"earlier_versions"` // which are left out

	seen       time.Time // when its last record was written
	comparison recording.Comparison
	byRule     map[string]*changedRule
}

// A changedRule counts one effect of one rule, over all servers and tools.
type changedRule struct {
	Effect  string   `json:"effect"`
	Sources []string `json:"sources,omitempty"`
	Count   int      `json:"count"`
}

const (
	// maxRules bounds the summary of a candidate whose reasons quote each call.
	maxRules = 1000
	// staleVersion is how long a process may go on counting for a version that another has replaced.
	// After that, the records of an older version mean that it is back.
	staleVersion = 15 * time.Second
)

// readTrials returns the latest version of each candidate.
func readTrials(ctx context.Context, query audit.Query) ([]*trial, error) {
	versions := map[string]map[string]*trial{} // by the candidate's name, and then by its digest
	latest := map[string]*trial{}
	err := query.Read(func(e audit.Entry) error {
		if e.Shadow == nil {
			return context.Cause(ctx)
		}
		name := e.Shadow.Layer + "\x00" + strings.Join(e.Shadow.Sources, "\x00")
		if versions[name] == nil {
			versions[name] = map[string]*trial{}
		}
		t := versions[name][e.Shadow.Digest]
		if t == nil {
			t = &trial{Layer: e.Shadow.Layer, Sources: e.Shadow.Sources, Digest: e.Shadow.Digest, Since: e.Time, byRule: map[string]*changedRule{}}
			versions[name][t.Digest] = t
		}
		t.add(e)
		if last := latest[name]; last == nil || t.Since.After(last.Since) || e.Time.Sub(last.seen) > staleVersion {
			latest[name] = t
		}
		return context.Cause(ctx)
	})
	trials := []*trial{}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		t := latest[name]
		t.finish()
		t.Earlier = len(versions[name]) - 1
		trials = append(trials, t)
	}
	return trials, err
}

func (t *trial) add(e audit.Entry) {
	s := e.Shadow
	t.seen = e.Time
	t.Messages, t.Calls, t.Dropped = t.Messages+s.Messages, t.Calls+s.Calls, t.Dropped+s.Dropped
	if s.Digest != "" {
		t.Revisions = e.Rules.Revisions
	}
	if e.Verdict != audit.VerdictChanged {
		return
	}
	n := max(1, e.Repeats)
	t.comparison.Count(recording.Change{Server: e.Server.Name, From: e.From, Method: e.Method, Tool: e.Tool, Before: s.Enforced, After: s.Candidate}, n)
	for _, effect := range ruleEffects(s.Enforced, s.Candidate) {
		key := effect + "\x00" + strings.Join(e.Sources, "\x00")
		if t.byRule[key] == nil && len(t.Rules) < maxRules {
			t.byRule[key] = &changedRule{Effect: effect, Sources: e.Sources}
			t.Rules = append(t.Rules, t.byRule[key])
		}
		if rule := t.byRule[key]; rule != nil {
			rule.Count += n
		}
	}
}

// ruleEffects is differences with a line for each reason, also for those that are lifted.
func ruleEffects(before, after recording.Verdict) (effects []string) {
	if before.Action == after.Action {
		return differences(before, after)
	}
	for _, reason := range after.Reasons {
		effects = append(effects, fmt.Sprintf("%s -> %s: %s", before.Action, after.Action, reason))
	}
	if effects != nil {
		return effects
	}
	for _, reason := range before.Reasons {
		effects = append(effects, fmt.Sprintf("%s -> %s, no longer: %s", before.Action, after.Action, reason))
	}
	if effects == nil {
		return differences(before, after)
	}
	return effects
}

func (t *trial) finish() {
	t.comparison.Sort()
	t.Changed, t.Changes = t.comparison.Changed, append([]*recording.Change{}, t.comparison.Changes...)
	t.Messages = max(t.Messages, t.Changed) // a running process writes its counts a little later
	t.Rules = append([]*changedRule{}, t.Rules...)
	slices.SortStableFunc(t.Rules, func(a, b *changedRule) int { return cmp.Compare(b.Count, a.Count) })
}

func describeTrials(trials []*trial) string {
	if len(trials) == 0 {
		return "The audit log has nothing from a shadow policy. Start a server with --shadow SOURCE, and use it for a while.\n"
	}
	var texts []string
	for _, t := range trials {
		texts = append(texts, t.describe())
	}
	return strings.Join(texts, "\n")
}

func (t *trial) describe() string {
	var text strings.Builder
	names := slices.Clone(t.Sources)
	for i, name := range names {
		if revision := t.Revisions[name]; revision != "" {
			names[i] += " (revision " + revision + ")"
		}
	}
	fmt.Fprintf(&text, "In shadow since %s: %s\n\n", t.Since.Local().Format(time.DateTime), cell(strings.Join(names, ", ")))
	if len(t.Rules) > 0 {
		fmt.Fprintln(&text, "By rule:")
		for _, rule := range t.Rules[:min(len(t.Rules), maxChangesShown)] {
			line := fmt.Sprintf("%7d  %s", rule.Count, cell(rule.Effect))
			if len(rule.Sources) > 0 {
				line += " (" + cell(strings.Join(rule.Sources, ", ")) + ")"
			}
			fmt.Fprintln(&text, line)
		}
		fmt.Fprintf(&text, "\nBy server and tool:\n%s", describeChanges(&t.comparison))
	}
	if t.Digest == "" {
		fmt.Fprintln(&text, "It did not load; mcphost's log says why.")
	} else {
		fmt.Fprintf(&text, "Judged %s, with %s. %s would change.\n", counted(t.Messages, "message"), counted(t.Calls, "call"), counted(t.Changed, "verdict"))
	}
	if t.Dropped > 0 {
		fmt.Fprintf(&text, "%s passed without its verdict.\n", counted(t.Dropped, "message"))
	}
	if t.Earlier > 0 {
		fmt.Fprintf(&text, "Left out %s of it.\n", counted(t.Earlier, "other version"))
	}
	return text.String()
}

// shadowLines are the lines below a shadow record in audit show.
func shadowLines(s *audit.Shadow) []string {
	if s == nil {
		return nil
	}
	if s.Candidate.Action != "" {
		return ruleEffects(s.Enforced, s.Candidate)
	}
	return []string{fmt.Sprintf("%s judged %s and missed %d", strings.Join(s.Sources, ", "), counted(s.Messages, "message"), s.Dropped)}
}
