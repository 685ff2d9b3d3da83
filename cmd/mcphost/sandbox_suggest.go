package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/transport/sandbox/suggest"
	"github.com/mcphost/mcphost/internal/wire"
)

// maxWithheld bounds the list of what is not suggested.
const maxWithheld = 20

func sandboxSuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "suggest NAME", Short: "Print the grants for what a server has used",
		Long: `Print a config file with the grants for what a server used under --sandbox learn,
or was denied, in all its runs. Read them before you use them: the server chose
what to try. NAME is a server's name or id.`,
		Example: `  mcphost --name notes --sandbox learn -- npx -y some-server
  mcphost sandbox suggest notes`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRecords,
	}
	reset := cmd.Flags().Bool("reset", false, "forget what was recorded, instead of printing it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, readErr := suggest.Records(logTo(cmd))
		if len(args) == 0 {
			return errors.New("name the server whose grants to suggest; " + recordedServers(all))
		}
		records := slices.DeleteFunc(slices.Clone(all), func(r *suggest.Record) bool {
			return r.Server.Name != args[0] && (len(args[0]) < shortID || !strings.HasPrefix(r.Server.ID, args[0]))
		})
		if len(records) == 0 {
			return failure{1, errors.Join(readErr, fmt.Errorf("nothing is recorded for %q; %s", args[0], recordedServers(all)))}
		}
		if !*reset {
			return printText(cmd.OutOrStdout(), describeSuggestion(records[0], records[1:]))
		}
		for _, record := range records {
			if err := record.Forget(); err != nil {
				return failure{1, err}
			}
		}
		return printText(cmd.OutOrStdout(), "Forgot what "+oplog.Visible(records[0].Server.Name)+" has used.")
	}
	return cmd
}

func recordedNames(records []*suggest.Record) (names []string) {
	for _, record := range records {
		names = append(names, oplog.Visible(record.Server.Name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func recordedServers(records []*suggest.Record) string {
	if len(records) == 0 {
		return "first run the server with --sandbox learn, and use its tools"
	}
	return "--sandbox learn makes a record, and there is one for " + strings.Join(recordedNames(records), ", ")
}

func completeRecords(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	records, _ := suggest.Records(logTo(cmd))
	return recordedNames(records), cobra.ShellCompDirectiveNoFileComp
}

// describeSuggestion returns a config file. What the server chose stands in it only as JSON strings, or within one line of comment.
func describeSuggestion(record *suggest.Record, namesakes []*suggest.Record) string {
	s := record.Suggest()
	members, flags := []string{`"mode": "on"`}, []string{"--sandbox on"}
	for _, list := range []struct {
		kind   suggest.Kind
		grants []string
	}{{suggest.Read, s.Read}, {suggest.Write, s.Write}, {suggest.Net, s.Net}} {
		var quoted []string
		for _, grant := range list.grants {
			quoted = append(quoted, string(wire.Quote(grant)))
			flags = append(flags, fmt.Sprintf("--sandbox-%s %s", list.kind, shellWord(grant)))
		}
		if quoted != nil {
			members = append(members, fmt.Sprintf("%q: [%s]", list.kind, strings.Join(quoted, ", ")))
		}
	}
	notes := []string{"As flags: " + strings.Join(flags, " ")}
	if len(members) == 1 && len(s.Withheld) == 0 {
		notes = append(notes, "It has used nothing that needs another grant.")
	} else if len(members) > 1 {
		notes = append(notes, "Keep only what it should reach, and add that to any grants that it has.")
	}
	notes = append(notes, "If its command has --sandbox learn, change that to --sandbox on, since a flag overrides this file.")
	for _, w := range s.Withheld[:min(len(s.Withheld), maxWithheld)] {
		notes = append(notes, fmt.Sprintf("Left out: %s %s, as %s.", w.Kind, wire.Quote(w.Value), w.Reason))
	}
	if more := len(s.Withheld) - maxWithheld; more > 0 {
		notes = append(notes, fmt.Sprintf("Left out: %d more.", more))
	}
	if record.Incomplete {
		notes = append(notes, "It used more than could be recorded. Grant this much, use --reset, and learn again.")
	}
	for _, other := range namesakes {
		notes = append(notes, fmt.Sprintf("An earlier server of this name has the id %.*s: %s", shortID, other.Server.ID, visibleCommand(other.Server.Command)))
	}
	var text strings.Builder
	for _, note := range notes {
		fmt.Fprintln(&text, "//", oplog.Line(note))
	}
	fmt.Fprintf(&text, "{\"mcpServers\": {%s: {\"mcphost\": {\n  \"sandbox\": {\n    %s\n  }\n}}}}\n", wire.Quote(record.Server.Name), strings.Join(members, ",\n    "))
	return text.String()
}
