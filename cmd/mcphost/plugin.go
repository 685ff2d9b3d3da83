package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/scaffold"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/filter"
	"github.com/mcphost/mcphost/internal/oplog"
)

func pluginCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:   "plugin",
		Short: "Start, check and try wasm plugins",
	}, pluginNewCommand(), pluginCheckCommand(), pluginRunCommand())
}

func oneOperand(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("the form is: %s", cmd.UseLine())
	}
	return nil
}

func pluginNewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new DIR",
		Short: "Write a new plugin in Go",
		Long: `Write a small plugin, its test and a copy of the SDK into DIR. The project builds
with Go alone, offline. If any of its files exists, nothing is written.`,
		Args:              oneOperand,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := scaffold.Write(args[0]); err != nil {
				return err
			}
			return printText(cmd.OutOrStdout(), "Wrote a plugin to "+args[0]+`. Edit main.go there, then:
  go test
  GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
  mcphost plugin check plugin.wasm`)
		},
	}
}

// pluginFlags are the flags of the commands that load one plugin.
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

type loadedPlugin struct {
	*filter.Filter
	path   string
	limits *limits.Set
	log    *oplog.Log
}

func (f *pluginFlags) withPlugin(ctx context.Context, operand string, use func(loadedPlugin) error) error {
	spec, err := filter.ParseSpec(operand)
	if err != nil {
		return err
	}
	values, err := pairs("--limit", "NAME", f.limits)
	if err != nil {
		return err
	}
	p := loadedPlugin{path: spec.Path, log: oplog.New(os.Stderr)}
	defer p.log.Flush()
	if p.limits, err = limits.New(f.preset, values); err != nil {
		return err
	}
	if p.Filter, err = filter.Load(ctx, spec, p.limits, p.log); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer p.Close()
	return use(p)
}
