package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// runTyped serves a tool that returns its arguments, under a demanding outputSchema.
func runTyped([]string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "typed", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{
		Name:        "echo",
		InputSchema: json.RawMessage(`{"type":"object"}`),
		OutputSchema: json.RawMessage(`{"type":"object","properties":{"note":{"type":"string"},"url":{"type":"string","format":"uri"},
			"long":{"type":"string","minLength":42},"lower":{"type":"string","pattern":"^x:\\w+$"}}}`),
	}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments := request.Params.Arguments
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(arguments)}}, StructuredContent: arguments}, nil
	})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
