package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcphost/mcphost/internal/guard"
)

// A callReport is what came of a call.
type callReport struct {
	Result      json.RawMessage     `json:"result,omitempty"`
	Error       *jsonrpc.Error      `json:"error,omitempty"`
	Explanation []guard.Explanation `json:"explanation"`

	called  bool
	wrapped bool // the server has an mcphost of its own
	decoded *mcp.CallToolResult
}

// take makes the call, and fails unless it succeeds.
func (r *callReport) take(ctx context.Context, c *client, tool, arguments string) error {
	result, err := c.call(ctx, tool, arguments)
	if r.called = true; err != nil {
		r.Error, _ = errors.AsType[*jsonrpc.Error](err)
		return failure{1, err}
	}
	if r.Result, r.decoded = c.lastResult(), result; result.IsError {
		return failure{status: 1}
	}
	return nil
}

func (r *callReport) print(w io.Writer, asJSON, explain bool) error {
	switch {
	case asJSON && explain:
		return printJSON(w, r)
	case asJSON && r.Error != nil:
		return printJSON(w, map[string]*jsonrpc.Error{"error": r.Error})
	}
	if err := r.printResult(w, asJSON); err != nil || !explain {
		return err
	}
	if r.wrapped && len(r.Explanation) == 0 {
		return printText(w, "\nThe server runs under an mcphost of its own, whose rules this one cannot see.\nTo find the rule, add that entry's --policy and --set flags to this command.")
	}
	return printText(w, describeExplanation(r.Explanation))
}

func (r *callReport) printResult(w io.Writer, asJSON bool) error {
	if r.decoded == nil {
		return nil
	}
	if asJSON || len(r.decoded.Content) == 0 && r.decoded.StructuredContent != nil {
		return printJSON(w, r.Result)
	}
	for _, content := range r.decoded.Content {
		if err := printText(w, describeContent(content)); err != nil {
			return err
		}
	}
	return nil
}

func describeExplanation(explanation []guard.Explanation) string {
	if len(explanation) == 0 {
		return "\nNo policy rule had anything to say."
	}
	var text strings.Builder
	var subject string
	for _, e := range explanation {
		if next := fmt.Sprintf("%s: %s, in %s", e.Server, e.Subject, e.Package); next != subject {
			subject = next
			fmt.Fprintf(&text, "\n%s\n", cell(subject))
		}
		fmt.Fprintf(&text, "  %s:%d: %s: %s", cell(e.File), e.Line, e.Effect, cell(e.Text))
		if e.Title != "" {
			fmt.Fprintf(&text, " (%s)", cell(e.Title))
		}
		fmt.Fprintln(&text)
	}
	return text.String()
}
