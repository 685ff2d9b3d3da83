package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
)

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON] [flags] -- COMMAND [ARG...]",
		Short: "Make one call through the whole pipeline",
		Long: `Start a server, call one tool under the given policies and limits, and print the
result. JSON is the object of arguments. The exit status is 1 if the call is
refused or its result is an error.`,
		Example: `  mcphost call list_directory '{"path": "/srv"}' --policy policy.rego -- \
      npx -y @modelcontextprotocol/server-filesystem /srv`,
	}
	flags := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the whole result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, operands, err := flags.config(cmd, args, 2)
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
		return withClient(cmd.Context(), config, mcp.ClientOptions{}, func(c *client) error {
			result, err := c.call(cmd.Context(), operands[0], arguments)
			if err != nil {
				return callFailure(cmd.OutOrStdout(), err, *asJSON)
			}
			if err := printResult(cmd.OutOrStdout(), result, c.lastResult(), *asJSON); err != nil || !result.IsError {
				return err
			}
			return failure{status: 1}
		})
	}
	return cmd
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

func callFailure(w io.Writer, err error, asJSON bool) error {
	if rpcError, ok := errors.AsType[*jsonrpc.Error](err); ok && asJSON {
		if err := printJSON(w, map[string]*jsonrpc.Error{"error": rpcError}); err != nil {
			return err
		}
	}
	return failure{1, err}
}

func printResult(w io.Writer, result *mcp.CallToolResult, raw json.RawMessage, asJSON bool) error {
	if asJSON || len(result.Content) == 0 && result.StructuredContent != nil {
		return printJSON(w, raw)
	}
	for _, content := range result.Content {
		if err := printText(w, describeContent(content)); err != nil {
			return err
		}
	}
	return nil
}
