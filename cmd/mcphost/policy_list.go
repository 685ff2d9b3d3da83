package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/opa"
)

func policyListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "Describe the built-in policies, or show one",
		Long: `Describe the policies that --policy builtin:NAME loads. With a NAME, show that
one's settings and its source, to copy and change.`,
		Example: "  mcphost policy list confine-paths",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			names, _ := completePolicy(cmd, args, "builtin:"+typed)
			for i, name := range names {
				names[i] = strings.TrimPrefix(name, "builtin:")
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	}
	asJSON := cmd.Flags().Bool("json", false, "print the descriptions as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			builtin, err := opa.DescribeBuiltin(args[0])
			if err != nil {
				return err
			} else if *asJSON {
				return printJSON(cmd.OutOrStdout(), builtin)
			}
			return printText(cmd.OutOrStdout(), describeBuiltin(builtin))
		}
		all, err := opa.Builtins()
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{"policies": all})
		}
		return printText(cmd.OutOrStdout(), summarizeBuiltins(all))
	}
	return cmd
}

func summarizeBuiltins(all []opa.Builtin) string {
	var text strings.Builder
	for _, builtin := range all {
		fmt.Fprintf(&text, "builtin:%s\n%s", builtin.Name, paragraph(builtin.Description))
		var keys []string
		for _, setting := range builtin.Settings {
			if setting.Required {
				setting.Key += " (required)"
			}
			keys = append(keys, setting.Key)
		}
		if len(keys) > 0 {
			text.WriteString(paragraph("Settings: " + strings.Join(keys, ", ")))
		}
	}
	return text.String() + "\nFor one's settings and source: mcphost policy list NAME"
}

func describeBuiltin(builtin opa.Builtin) string {
	var text strings.Builder
	fmt.Fprintf(&text, "builtin:%s\n%s", builtin.Name, paragraph(builtin.Description))
	for _, setting := range builtin.Settings {
		switch {
		case setting.Required:
			fmt.Fprintf(&text, "\n%s (required)\n", setting.Key)
		case setting.Default != nil:
			fmt.Fprintf(&text, "\n%s (default: %s)\n", setting.Key, setting.Default)
		default:
			fmt.Fprintf(&text, "\n%s (optional)\n", setting.Key)
		}
		text.WriteString(paragraph(setting.Description))
		if setting.Example != nil {
			fmt.Fprintf(&text, "    --set %s\n", shellWord(setting.Key+"="+string(setting.Example)))
		}
	}
	text.WriteString("\n" + builtin.Source)
	for _, name := range slices.Sorted(maps.Keys(builtin.OtherFiles)) {
		fmt.Fprintf(&text, "\n# The rest is a second file, %s.\n%s", name, builtin.OtherFiles[name])
	}
	return text.String()
}

// paragraph fills indented lines of up to 80 columns.
func paragraph(text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < 80 {
			lines[last] += " " + word
		} else {
			lines = append(lines, "    "+word)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
