package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/plugins"
)

func pluginRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE[=JSON]",
		Short: "Feed a plugin JSON-RPC lines, and print its verdicts",
		Long: `Feed a plugin the JSON-RPC lines on stdin, and print each verdict, its output and
the time it took. No server runs, and no policy or redaction applies.

A request or notification comes from the side that sends its method in MCP. A
response must follow its request, and takes that one's method and tool. To name
the sender yourself, start the line with "client:" or "server:".

The exit status is 1 if any line ends in an error, and 2 if the plugin does not load.`,
		Example: `  mcphost plugin run 'redact.wasm={"kinds": ["email"]}' < messages.jsonl`,
	}
	flags := addPluginFlags(cmd, "print one JSON object on a line for each message")
	server := cmd.Flags().String("name", "server", "the server's `NAME`, as the plugin sees it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.withPlugin(cmd.Context(), args[0], func(p loadedPlugin) error {
			t := trial{loadedPlugin: p, dialogue: newDialogue(*server), out: cmd.OutOrStdout(), asJSON: flags.asJSON}
			// A read of stdin cannot be interrupted; after a signal, the process's exit ends it.
			done := make(chan error, 1)
			go func() { done <- t.run(cmd.Context(), cmd.InOrStdin()) }()
			select {
			case err := <-done:
				return cmp.Or(context.Cause(cmd.Context()), err)
			case <-cmd.Context().Done():
				return context.Cause(cmd.Context())
			}
		})
	}
	return cmd
}

// A trial is one "plugin run".
type trial struct {
	loadedPlugin
	dialogue *dialogue
	out      io.Writer
	asJSON   bool
}

func (t trial) run(ctx context.Context, in io.Reader) error {
	var status error
	lines := bufio.NewReader(in)
	for number := 1; ; number++ {
		line, readErr := lines.ReadBytes('\n')
		for _, report := range t.tryLine(ctx, bytes.TrimSpace(line)) {
			report.Line = number
			if report.Verdict == verdictError {
				status = failure{status: 1}
			}
			t.log.Flush() // what the plugin logged comes before its verdict
			if err := report.print(t.out, t.asJSON); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return status
		} else if readErr != nil {
			return failure{1, readErr}
		}
	}
}

func (t trial) tryLine(ctx context.Context, line []byte) (reports []trialReport) {
	if len(line) == 0 {
		return nil
	}
	from, line := cutSender(line)
	bounds := t.limits.Bounds()
	if bounds.Bytes > 0 && len(line) > bounds.Bytes {
		return []trialReport{unsent(wire.ErrTooLarge)}
	}
	packet := wire.Parse(line, bounds)
	if len(packet.Messages) == 0 {
		return []trialReport{unsent(cmp.Or(packet.Fault, errors.New("it is not a JSON-RPC message")))}
	}
	for _, m := range packet.Messages {
		reports = append(reports, t.tryMessage(ctx, from, m))
	}
	return reports
}

func (t trial) tryMessage(ctx context.Context, from string, m *wire.Message) trialReport {
	if m.Fault != nil {
		return unsent(m.Fault)
	}
	c, err := t.dialogue.place(from, m)
	if err = cmp.Or(err, m.Ambiguity(c.Method)); err != nil {
		return unsent(err)
	}
	report := trialReport{Verdict: verdictSkip, Point: c.Point(m), From: c.From, Kind: m.Kind, Method: c.Method, Tool: c.Tool}
	if !t.Wants(report.Point) {
		return report
	}
	began := time.Now()
	outcome, err := t.Apply(ctx, c, m)
	report.Microseconds = new(time.Since(began).Microseconds())
	switch {
	case err != nil:
		report.Verdict, report.Error = verdictError, err.Error()
	case outcome.Action == plugins.Pass:
		report.Verdict = verdictPass
	case outcome.Action == plugins.Replace:
		report.Verdict, report.Message = verdictReplace, outcome.Message.Raw()
	case outcome.Action == plugins.Ask:
		report.Verdict, report.Reason = verdictAsk, outcome.Reason
	default:
		report.Verdict, report.Reason = verdictDeny, outcome.Reason
	}
	return report
}

func unsent(cause error) trialReport {
	return trialReport{Verdict: verdictError, Error: fmt.Sprintf("not given to the plugin, because %v", cause)}
}
