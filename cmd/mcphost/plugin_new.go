package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/scaffold"
)

func pluginNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a new plugin in Go, Rust, AssemblyScript or C",
		Long: `Write a small plugin, its manifest, its test and a copy of the SDK into DIR. The
project needs only its language's usual tools. If any of its files exists, nothing
is written.`,
		Example:           `  mcphost plugin new head --lang rust`,
		Args:              oneOperand,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	name := cmd.Flags().String("lang", "go", "the `LANGUAGE`: go, rust, assemblyscript or c")
	_ = cmd.RegisterFlagCompletionFunc("lang", completeLanguage) // the flag is defined above
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		language, err := scaffold.LanguageNamed(*name)
		if err != nil {
			return err
		}
		if err := language.Write(args[0]); err != nil {
			return err
		}
		return printText(cmd.OutOrStdout(), fmt.Sprintf("Wrote a plugin to %s. Edit %s there, then:\n  %s\n  mcphost plugin check %s",
			args[0], language.Source, strings.Join(language.Steps, "\n  "), language.Module))
	}
	return cmd
}

func completeLanguage(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, language := range scaffold.Languages() {
		names = append(names, language.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
