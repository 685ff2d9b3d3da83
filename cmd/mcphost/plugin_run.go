package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
)

func pluginRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE[=JSON]...",
		Short: "Feed plugins JSON-RPC lines or a recording, and print their verdicts",
		Long: `Put the messages on stdin through plugins, in order, and print each verdict with its
output, its facts and the time it took. The plugins see what they would see before
a server, and secrets are masked. No server runs, and no policy applies.

Stdin is a recording, as --record writes it, or one JSON-RPC message on each line.
There, a request or notification comes from the side that sends its method in MCP,
and a response must follow its request. To name the sender yourself, start the
line with "client:" or "server:".

The exit status is 1 if any message ends in an error or, with --expect, if the
output is not the expected one. It is 2 if a plugin does not load.`,
		Example: `  mcphost plugin run 'redact.wasm={"kinds": ["email"]}' < traffic.jsonl
  mcphost plugin run head.wasm --expect expected.txt < messages.jsonl`,
	}
	flags := addPluginFlags(cmd, "print one JSON object on a line for each message")
	cmd.Args = cobra.ArbitraryArgs
	server := cmd.Flags().String("name", "", "the server's `NAME`, as plugins see it; of a recording, take only that server's messages")
	file := cmd.Flags().String("config", "", "also take plugins, limits and redaction rules from `FILE`")
	expected := cmd.Flags().String("expect", "", "compare the output with an earlier one in `FILE`, apart from the times")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && *file == "" {
			return fmt.Errorf("the form is: %s", cmd.UseLine())
		}
		plan, err := trialPlan(args, *file, flags)
		if err != nil {
			return err
		}
		report := &trialReporter{out: cmd.OutOrStdout(), asJSON: flags.asJSON}
		if cmd.Flags().Changed("expect") {
			if err := report.expect(*expected); err != nil {
				return err
			}
		}
		if term.IsTerminal(int(os.Stdin.Fd())) {
			logTo(cmd).Info("type one JSON-RPC message on each line, or give a file of them with < FILE")
		}
		// A read of stdin cannot be interrupted; after a signal, the process's exit ends it.
		done := make(chan error, 1)
		go func() {
			done <- engine.TryPlugins(cmd.Context(), plan, engine.Options{Log: trialLog{os.Stderr}}, *server, asUTF8(cmd.InOrStdin()), report.add)
		}()
		select {
		case err = <-done:
		case <-cmd.Context().Done():
		}
		if err := cmp.Or(context.Cause(cmd.Context()), err); err != nil {
			return err
		}
		return report.finish()
	}
	return cmd
}

// trialPlan reads no config file but the one that is named, so that a test gives the same on every machine.
func trialPlan(operands []string, file string, flags *pluginFlags) (*config.Plan, error) {
	given := config.Flags{File: file, IgnoreFiles: true, LimitPreset: flags.preset}
	var pluginsErr, limitsErr error
	given.Plugins, pluginsErr = engine.ParsePlugins(operands)
	given.Limits, limitsErr = pairs("--limit", "NAME", flags.limits)
	if err := errors.Join(pluginsErr, limitsErr); err != nil {
		return nil, err
	}
	for _, plugin := range given.Plugins {
		if strings.Contains(strings.ToLower(filepath.Ext(plugin.Path)), "json") {
			return nil, fmt.Errorf("%s is not a plugin; give messages on stdin, as in: mcphost plugin run plugin.wasm < %[1]s", plugin.Path)
		}
	}
	return config.Load(given)
}

// asUTF8 also reads what Windows' editors and shells write, with a byte order mark or in UTF-16.
func asUTF8(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
