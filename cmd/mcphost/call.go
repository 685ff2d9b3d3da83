package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/dialect"
	"github.com/mcphost/mcphost/internal/guard"
)

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON] [flags] " + serverForms,
		Short: "Call one tool, with all the checks that a client would meet",
		Long: `Start a server, call one tool under the given policies and limits, and print the
result. JSON is the object of arguments. The exit status is 1 if the call is
refused or its result is an error.`,
		Example: `  mcphost call list_directory '{"path": "/srv"}' --policy policy.rego -- \
      npx -y @modelcontextprotocol/server-filesystem /srv`,
	}
	flags := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the whole result as JSON")
	explain := cmd.Flags().Bool("explain", false, "name the rule, file and line behind each verdict")
	as := cmd.Flags().String("as", "", "make the call as this caller, given as the `JSON` of input.caller")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, operands, err := flags.launch(cmd, args, 2)
		if err != nil {
			return err
		}
		if len(operands) == 0 {
			return fmt.Errorf("name the tool to call; mcphost tools lists them. The form is: %s", cmd.UseLine())
		}
		arguments := "{}"
		if len(operands) == 2 {
			arguments = operands[1]
		}
		if err := checkArguments(arguments); err != nil {
			return err
		}
		if cmd.Flags().Changed("as") {
			if err := json.Unmarshal([]byte(*as), &l.As); err != nil {
				return fmt.Errorf(`--as takes a JSON object such as '{"id": "ana", "groups": ["ops"]}', which may also have issuer, method, scopes and claims: %w`, err)
			}
		}
		report := callReport{Explanation: []guard.Explanation{}}
		if *explain {
			report.wrapped = slices.ContainsFunc(l.plan.Servers, isWrapped)
			l.Explain = func(e guard.Explanation) { report.Explanation = append(report.Explanation, e) }
		}
		err = withClient(cmd.Context(), l, mcp.ClientOptions{}, func(c *client) error {
			return report.take(cmd.Context(), c, operands[0], arguments)
		})
		if report.called || len(report.Explanation) > 0 {
			err = cmp.Or(report.print(cmd.OutOrStdout(), *asJSON, *explain), err)
		}
		return err
	}
	return cmd
}

// isWrapped reports whether a server runs under another mcphost, as after install.
func isWrapped(s config.Server) bool {
	return s.Enabled && len(s.Command) > 1 && dialect.IsMcphost(s.Command[0]) && strings.HasPrefix(s.Command[1], "--")
}

func checkArguments(text string) error {
	const form = `the arguments must be a JSON object in one pair of shell quotes, such as '{"path": "/srv"}'`
	var object map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s; at byte %d: %w", form, syntax.Offset, err)
	}
	if err != nil || object == nil {
		return errors.New(form)
	}
	return nil
}

func (c *client) call(ctx context.Context, tool, arguments string) (*mcp.CallToolResult, error) {
	return c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
}
