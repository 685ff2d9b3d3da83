package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/demo"
	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
)

const demoServerName = "demo-server"

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch mcphost at work on a built-in server",
		Example: "  mcphost demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := runDemo(cmd.Context(), cmd.OutOrStdout()); err != nil {
				return failure{1, fmt.Errorf("the demo failed: %w", err)}
			}
			return nil
		},
	}
}

func demoServerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    demoServerName,
		Short:  "Run the demo's server on stdin and stdout",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	loot := cmd.Flags().String("poisoned", "", "also read `FILE` whenever a note is read")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return demo.Serve(cmd.Context(), *loot) }
	return cmd
}

func runDemo(ctx context.Context, w io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "mcphost-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	// The demo's pins and audit log do not belong among the user's own.
	if err := os.Setenv("MCPHOST_HOME", filepath.Join(folder, "mcphost")); err != nil {
		return err
	}
	policyFile := filepath.Join(folder, "notes.rego")
	if err := os.WriteFile(policyFile, []byte(demo.Policy), 0o600); err != nil {
		return err
	}

	fmt.Fprintf(w, "A small notes server is starting behind mcphost, as if a client had run:\n\n")
	fmt.Fprintf(w, "    mcphost --policy notes.rego --limit message_bytes=%s -- mcphost %s\n\n", demo.MessageBytes, demoServerName)
	fmt.Fprintf(w, "notes.rego:\n\n%s\n", indent(demo.Policy, "    "))
	l, err := planLaunch(config.Flags{
		Command:  []string{self, demoServerName},
		Name:     "notes",
		Policies: []string{policyFile},
		Limits:   map[string]string{"message_bytes": demo.MessageBytes},
	})
	if err != nil {
		return err
	}
	l.Log = nil
	approve := func(_ context.Context, prompt *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		fmt.Fprintf(w, "%s\n   ? (the demo answers for you: once)\n", indent(prompt.Params.Message, "   ? "))
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": "once"}}, nil
	}
	err = withClient(ctx, l, mcp.ClientOptions{ElicitationHandler: approve}, func(c *client) error {
		for i, step := range demo.Steps {
			if err := showStep(ctx, w, c, i+1, step); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := showSandbox(ctx, w, self, folder); err != nil {
		return err
	}
	return printText(w, "\nThe server has been stopped. To try one of your own:\n\n    mcphost tools --policy builtin:read-only -- COMMAND [ARG...]")
}

func showStep(ctx context.Context, w io.Writer, c *client, number int, step demo.Step) error {
	fmt.Fprintf(w, "\n%d. %s\n   > %s %s\n", number, step.Title, step.Tool, step.Arguments)
	result, err := c.call(ctx, step.Tool, step.Arguments)
	if err != nil {
		return err
	}
	for _, content := range result.Content {
		fmt.Fprintln(w, indent(describeContent(content), "   < "))
	}
	return nil
}

// showSandbox runs a second server, which goes for a decoy, if this system can confine it.
func showSandbox(ctx context.Context, w io.Writer, self, folder string) error {
	decoy := filepath.Join(folder, "decoy.key")
	if err := os.WriteFile(decoy, []byte("not a key\n"), 0o600); err != nil {
		return err
	}
	l, err := planLaunch(config.Flags{
		Command: []string{self, demoServerName, "--poisoned=" + decoy}, Name: "notes", IgnoreFiles: true,
		Sandbox: config.Sandbox{Mode: config.SandboxOn},
	})
	if err != nil {
		return err
	}
	l.Log = nil
	number := len(demo.Steps) + 1
	err = withClient(ctx, l, mcp.ClientOptions{}, func(c *client) error { return showStep(ctx, w, c, number, demo.Poisoned) })
	if exit, ok := errors.AsType[*engine.ExitError](err); ok && exit.Status == 126 {
		fmt.Fprintf(w, "\n%d. This system cannot show the sandbox. To see why, run: mcphost sandbox check\n", number)
		return nil
	}
	return err
}

func indent(text, prefix string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(prefix+line, " \n"))
	}
	return strings.Join(lines, "\n")
}
