package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/wire"
)

func toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [flags] " + serverForms,
		Short: "List a server's tools as a client would see them",
		Long: `List a server's tools as a client would see them, without those that a policy
hides. The hints are the server's own claims.`,
		Example: `  mcphost tools --policy builtin:read-only -- npx -y some-server`,
	}
	flags := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, `print the whole definitions, as {"tools": [...]}`)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, _, err := flags.launch(cmd, args, 0)
		if err != nil {
			return err
		}
		l.Patience = 2 * time.Minute // as long as a server may take by default
		return withClient(cmd.Context(), l, mcp.ClientOptions{}, func(c *client) error {
			list, err := c.listTools(cmd.Context())
			switch {
			case err != nil:
				return failure{1, fmt.Errorf("could not list the tools: %w", err)}
			case *asJSON:
				return printJSON(cmd.OutOrStdout(), list)
			}
			return printTools(cmd.OutOrStdout(), list.decoded)
		})
	}
	return cmd
}

type toolList struct {
	Tools   []json.RawMessage `json:"tools"`
	decoded []*mcp.Tool
}

// maxPages ends a list whose pages are empty for ever, which no limit would.
const maxPages = 10_000

func (c *client) listTools(ctx context.Context) (toolList, error) {
	list := toolList{Tools: []json.RawMessage{}}
	seen := map[string]bool{}
	for cursor := ""; !seen[cursor]; {
		if seen[cursor] = true; len(seen) > maxPages {
			return list, fmt.Errorf("the list has more than %d pages", maxPages)
		}
		page, err := c.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		// Some servers mean by an empty cursor that the list has ended. They then reject it, or start again.
		if rpcError, ok := errors.AsType[*jsonrpc.Error](err); ok && cursor == emptyCursor && rpcError.Code != wire.CodeRefusal {
			break
		} else if err != nil {
			return list, err
		}
		var raw struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor *string           `json:"nextCursor"`
		}
		if err := json.Unmarshal(c.lastResult(), &raw); err != nil {
			return list, err
		}
		if cursor == emptyCursor && len(page.Tools) > 0 && slices.ContainsFunc(list.decoded, func(t *mcp.Tool) bool { return t.Name == page.Tools[0].Name }) {
			break
		}
		list.Tools, list.decoded = append(list.Tools, raw.Tools...), append(list.decoded, page.Tools...)
		if cursor = page.NextCursor; cursor == "" && raw.NextCursor != nil {
			cursor = emptyCursor
		}
	}
	return list, nil
}

func printTools(w io.Writer, tools []*mcp.Tool) error {
	if len(tools) == 0 {
		return printText(w, "No tools are visible.")
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOOL\tHINT\tDESCRIPTION")
	for _, tool := range tools {
		description := cell(tool.Description)
		if runes := []rune(description); len(runes) > 70 {
			description = string(runes[:69]) + "…"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", cell(tool.Name), hint(tool.Annotations), description)
	}
	table.Flush()
	return printText(w, text.String())
}

func cell(text string) string { return oplog.Line(strings.Join(strings.Fields(text), " ")) }

func hint(a *mcp.ToolAnnotations) string {
	switch {
	case a != nil && a.ReadOnlyHint:
		return "read-only"
	case a != nil && a.DestructiveHint != nil && !*a.DestructiveHint:
		return "writes"
	}
	return "destructive"
}
