package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/engine"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcphost [flags] " + serverForms,
		Short: "Guard the traffic between an MCP client and its servers",
		Long: `mcphost is a proxy between an MCP client and its servers. In your client's
config, put "mcphost --" before a server's command, or let "mcphost install" do
it. mcphost then runs the server, and checks every message against your Rego
policies and wasm plugins. With no rules at all, it masks secrets, notices
changed tools and keeps an audit log.

The exit status is 0 after the client closes stdin, 1 if the server keeps
failing, 2 for a bad flag, config, policy or plugin, 126 if the server cannot or
may not be run, and 127 if it is not found.`,
		Example: `  mcphost demo
  mcphost install --client claude-desktop --policy builtin:ask-destructive
  mcphost --policy builtin:read-only -- \
      npx -y @modelcontextprotocol/server-filesystem /srv`,
		Args:                       cobra.ArbitraryArgs,
		PersistentPreRun:           expandHome,
		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	flags := addServerFlags(root)
	// Not cobra's own flag, whose wording takes a template. Once text/template can run,
	// the linker keeps every exported method of every package.
	showVersion := root.Flags().BoolP("version", "v", false, "print the version")
	root.Flags().BoolP("help", "h", false, "print this help")
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _, _ = io.WriteString(cmd.OutOrStdout(), helpText(cmd)) })
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *showVersion {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "mcphost", version())
			return err
		}
		if len(args) > 0 && cmd.ArgsLenAtDash() < 0 {
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("there is no command %q; did you mean %q?", args[0], similar[0])
			}
		}
		l, _, err := flags.launch(cmd, args, 0)
		if err != nil {
			return err
		}
		return engine.Run(cmd.Context(), l.plan, l.Options, os.Stdin, os.Stdout)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nThe server's command and its own flags go after --. See %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		demoCommand(),
		demoServerCommand(),
		serveCommand(),
		toolsCommand(),
		callCommand(),
		policyCommand(),
		pluginCommand(),
		approvalsCommand(),
		approveCommand(),
		rejectCommand(),
		uiCommand(),
		pinsCommand(),
		auditCommand(),
		statusCommand(),
		sandboxCommand(),
		trustCommand(),
		installCommand(),
		uninstallCommand(),
		hookCommand(),
		authCommand(),
		versionCommand(),
	)
	return root
}

// commandGroup makes cmd a command that only holds others, of which there are at least two.
func commandGroup(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, command := range commands {
		names = append(names, command.Name())
	}
	last := len(names) - 1
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("there is no command %q; %s has %s and %s", args[0], cmd.CommandPath(), strings.Join(names[:last], ", "), names[last])
		}
		return cmd.Help()
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
	})
	cmd.AddCommand(commands...)
	return cmd
}
