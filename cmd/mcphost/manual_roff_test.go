package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// roff spells out what would be a request or be typeset, so that commands can be pasted.
var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "…", "...").Replace

func roffLines(text string) string {
	return `\&` + strings.ReplaceAll(roff(text), "\n", "\n"+`\&`) + "\n"
}

func manName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// manPage is a command's help as a man page. Cobra's own generator reads help as
// Markdown, and drops the names of flags' values.
func manPage(cmd *cobra.Command) string {
	page := fmt.Sprintf(".TH %s 1 \"\" mcphost\n.nh\n.ad l\n", roff(strings.ToUpper(manName(cmd))))
	section := func(title, body string) {
		if body != "" {
			page += ".SH " + title + "\n" + body
		}
	}
	section("NAME", roff(manName(cmd)+" - "+cmd.Short)+"\n")
	section("SYNOPSIS", roffLines(cmd.UseLine()))
	section("DESCRIPTION", manParagraphs(description(cmd)))
	section("COMMANDS", manCommands(cmd))
	section("OPTIONS", manFlags(cmd.Flags()))
	section("EXAMPLES", manParagraphs(cmd.Example))
	if cmd.HasParent() {
		section("SEE ALSO", manReference(cmd.Parent()))
	}
	return page
}

// manParagraphs fills prose, and keeps the lines of a paragraph that has an indented one.
func manParagraphs(text string) string {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(strings.Trim(text, "\n"), "\n\n") {
		switch {
		case isIndented(paragraph):
			paragraphs = append(paragraphs, ".EX\n"+roffLines(paragraph)+".EE\n")
		case paragraph != "":
			paragraphs = append(paragraphs, roffLines(paragraph))
		}
	}
	return strings.Join(paragraphs, ".PP\n")
}

func manReference(cmd *cobra.Command) string { return ".BR " + roff(manName(cmd)) + " (1)\n" }

func manCommands(cmd *cobra.Command) (list string) {
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			list += ".TP\n" + manReference(child) + roffLines(child.Short)
		}
	}
	return list
}

func manFlags(flags *pflag.FlagSet) (list string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		row := flagRow(f)
		list += ".TP\n.B " + roff(row[0]) + "\n" + roffLines(row[1])
	})
	return list
}
