package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// runCancellable serves a tool that runs until it is cancelled, and one that
// answers once that has happened. The reference server has no such pair.
func runCancellable([]string) {
	cancelled := make(chan struct{})
	server := mcp.NewServer(&mcp.Implementation{Name: "cancellable", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "work"}, func(ctx context.Context, request *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		err := request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken()})
		<-ctx.Done()
		close(cancelled)
		return nil, nil, errors.Join(err, ctx.Err())
	})
	mcp.AddTool(server, &mcp.Tool{Name: "await_cancel"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		select {
		case <-cancelled:
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the work was cancelled"}}}, nil, nil
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func TestCancelReachesTheServer(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, e era) {
		direct := cancelWork(connect(t, role("cancellable"), e))
		cancelWork(connect(t, hosted(role("cancellable"), permissive), e)).wantSameAs(direct)
	})
}

func cancelWork(c *goClient) *transcript {
	seen := &transcript{t: c.t}
	ctx, cancel := context.WithCancel(patiently(c.t))
	defer cancel()
	work := make(chan string, 1)
	go func() {
		work <- answer(c.CallTool(ctx, &mcp.CallToolParams{Name: "work", Meta: mcp.Meta{"progressToken": "work"}}))
	}()
	c.awaitHeard("notifications/progress", 1)
	cancel()
	seen.note("the work", <-work, context.Canceled.Error())
	seen.note("the server's view", answer(c.CallTool(patiently(c.t), &mcp.CallToolParams{Name: "await_cancel"})), "the work was cancelled")
	return seen
}
