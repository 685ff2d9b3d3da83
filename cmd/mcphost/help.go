package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 80

// A helpGroup names the commands or flags that serve one job.
type helpGroup struct {
	title string
	names string
}

var commandGroups = []helpGroup{
	{"Get started", "demo install uninstall"},
	{"Try and run servers", "tools call status auth sandbox serve"},
	{"Write rules", "policy plugin trust"},
	{"Approve and review", "approvals approve reject pins audit ui"},
}

// serverFlagGroups sort the flags that all commands which run a server share.
var serverFlagGroups = []helpGroup{
	{"Server", "config server name no-restart"},
	{"Remote server", "url transport header allow-http"},
	{"Rule", "policy set bundle-key plugin session dry-run shadow"},
	{"Sandbox", "sandbox sandbox-read sandbox-write sandbox-net sandbox-secret"},
	{"Protection", "redact redact-rules redact-skip pins limit limit-preset"},
	{"Log", "audit record otlp"},
}

// A helpList is a heading and its terms, each with a description.
type helpList struct {
	title string
	rows  [][2]string
}

// helpText replaces cobra's help, which neither groups flags nor wraps lines.
func helpText(cmd *cobra.Command) string {
	parts := []string{"Usage:\n" + usageLines(cmd)}
	if cmd.Example != "" {
		parts = append(parts, "Examples:\n"+cmd.Example)
	}
	parts = append(parts, reflow(description(cmd)))
	for _, list := range slices.Concat(commandLists(cmd), flagLists(cmd)) {
		if len(list.rows) > 0 {
			parts = append(parts, list.String())
		}
	}
	if sharesServerFlags(cmd) {
		parts = append(parts, reflow(`It also takes the flags that "mcphost --help" lists for a server and its rules.`))
	}
	if cmd.HasAvailableSubCommands() {
		parts = append(parts, reflow(fmt.Sprintf(`Run "%s COMMAND --help" to read about a command.`, cmd.CommandPath())))
	}
	return strings.Join(parts, "\n\n") + "\n"
}

func description(cmd *cobra.Command) string {
	if cmd.Long != "" {
		return strings.TrimSpace(cmd.Long)
	}
	return cmd.Short + "."
}

func usageLines(cmd *cobra.Command) string {
	var lines []string
	if !cmd.HasParent() || !cmd.HasAvailableSubCommands() {
		lines = append(lines, strings.Replace(cmd.UseLine(), serverForms, "SERVER", 1))
	}
	if cmd.HasAvailableSubCommands() {
		lines = append(lines, cmd.CommandPath()+" COMMAND")
	}
	text := "  " + strings.Join(lines, "\n  ")
	if strings.Contains(cmd.Use, serverForms) {
		text += "\n\n  SERVER is one of:  -- PROGRAM [ARG...]   --url URL   --config FILE"
	}
	return text
}

// reflow wraps each paragraph anew, unless it is indented.
func reflow(text string) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		if !isIndented(paragraph) {
			paragraphs[i] = wordwrap.WrapString(strings.ReplaceAll(paragraph, "\n", " "), helpWidth)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func isIndented(paragraph string) bool {
	return strings.Contains("\n"+paragraph, "\n ") || strings.Contains("\n"+paragraph, "\n\t")
}

func commandLists(cmd *cobra.Command) []helpList {
	rest := slices.DeleteFunc(slices.Clone(cmd.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
	row := func(c *cobra.Command) [2]string { return [2]string{c.Name(), c.Short} }
	if cmd.HasParent() {
		return sortInto(nil, "Commands", rest, (*cobra.Command).Name, row)
	}
	return sortInto(commandGroups, "Other commands", rest, (*cobra.Command).Name, row)
}

// flagLists leaves out the server flags, except under mcphost itself.
func flagLists(cmd *cobra.Command) []helpList {
	var flags []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && (f.Name != "help" || !cmd.HasParent()) {
			flags = append(flags, f)
		}
	})
	name := func(f *pflag.Flag) string { return f.Name }
	if cmd.HasParent() && !sharesServerFlags(cmd) {
		return sortInto(nil, "Flags", flags, name, flagRow)
	}
	lists := sortInto(serverFlagGroups, "Other", flags, name, flagRow)
	if cmd.HasParent() {
		return []helpList{{"Flags", lists[len(lists)-1].rows}}
	}
	for i := range lists {
		lists[i].title += " flags"
	}
	return lists
}

func sharesServerFlags(cmd *cobra.Command) bool {
	return cmd.HasParent() && cmd.Annotations[serverFlagsKey] != ""
}

// sortInto returns a list for each group, and a last one for the items that are in none.
func sortInto[T any](groups []helpGroup, lastTitle string, items []T, name func(T) string, row func(T) [2]string) []helpList {
	var lists []helpList
	for _, group := range groups {
		list := helpList{title: group.title}
		for wanted := range strings.FieldsSeq(group.names) {
			if i := slices.IndexFunc(items, func(item T) bool { return name(item) == wanted }); i >= 0 {
				list.rows = append(list.rows, row(items[i]))
				items = slices.Delete(items, i, i+1)
			}
		}
		lists = append(lists, list)
	}
	last := helpList{title: lastTitle}
	for _, item := range items {
		last.rows = append(last.rows, row(item))
	}
	return append(lists, last)
}

func flagRow(f *pflag.Flag) [2]string {
	term := "--" + f.Name
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	value, usage := pflag.UnquoteUsage(f)
	if f.NoOptDefVal == "" {
		term += " " + value
	}
	if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	return [2]string{term, usage}
}

func (l helpList) String() string {
	column := 0
	for _, row := range l.rows {
		column = max(column, len(row[0]))
	}
	indent := strings.Repeat(" ", column+4)
	lines := []string{l.title + ":"}
	for _, row := range l.rows {
		wrapped := wordwrap.WrapString(row[1], helpWidth-uint(len(indent)))
		lines = append(lines, fmt.Sprintf("  %-*s  %s", column, row[0], strings.ReplaceAll(wrapped, "\n", "\n"+indent)))
	}
	return strings.Join(lines, "\n")
}
