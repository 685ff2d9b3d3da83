package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func pluginCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:     "plugin",
		Short:   "Write, try and add wasm plugins",
		Example: "  mcphost plugin new head --lang rust",
	}, pluginNewCommand(), pluginCheckCommand(), pluginRunCommand(), pluginAddCommand())
}

func oneOperand(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("the form is: %s", cmd.UseLine())
	}
	return nil
}

// pluginFlags are the flags of the commands that load plugins.
type pluginFlags struct {
	limits []string
	preset string
	asJSON bool
}

func addPluginFlags(cmd *cobra.Command, jsonUsage string) *pluginFlags {
	f := new(pluginFlags)
	cmd.Args = oneOperand
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"wasm"}, cobra.ShellCompDirectiveFilterFileExt)
	cmd.Flags().StringArrayVar(&f.limits, "limit", nil, "`NAME=VALUE`, such as plugin_timeout=1s or plugin_memory=64MiB (repeatable)")
	cmd.Flags().StringVar(&f.preset, "limit-preset", "", "start from the limits of a `PRESET`: strict")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, jsonUsage)
	return f
}
