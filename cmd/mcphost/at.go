package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/transport/credentials"
)

// This file has --at, which turns a command from this machine's state to a gateway's.

const tokenVariable = "MCPHOST_TOKEN"

func addAtFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("at", "", "act on the \"mcphost serve\" at `URL`, with the key in "+tokenVariable+" or else a sign-in")
	_ = cmd.RegisterFlagCompletionFunc("at", cobra.NoFileCompletions) // it is defined above
	return cmd
}

func gatewayURL(cmd *cobra.Command) string {
	given, _ := cmd.Flags().GetString("at")
	return strings.TrimRight(strings.TrimSpace(given), "/")
}

// atHint returns the flag for a command that a hint suggests.
func atHint(cmd *cobra.Command) string {
	if gatewayURL(cmd) == "" {
		return ""
	}
	return " --at " + shellWord(gatewayURL(cmd))
}

func openApprovals(cmd *cobra.Command) (review.Approvals, error) {
	if !cmd.Flags().Changed("at") {
		return approval.Open(logTo(cmd)), nil
	}
	return openGateway(cmd, approval.ApproveScope)
}

func openPins(cmd *cobra.Command) (review.Pins, error) {
	if !cmd.Flags().Changed("at") {
		return pin.OpenStore(logTo(cmd)), nil
	}
	return openGateway(cmd, approval.AdminScope)
}

// openGateway returns a client that the gateway knows. At a terminal, it signs in for a scope if it must.
func openGateway(cmd *cobra.Command, scope string) (*review.Client, error) {
	endpoint := gatewayURL(cmd)
	u, err := config.SecureURL(endpoint)
	if err != nil || u.RawQuery != "" {
		return nil, errors.New("--at takes the URL that MCP clients use, such as https://mcp.example.com/mcp; plain http works only on loopback")
	}
	if u.Path == "" {
		endpoint += "/mcp"
	}
	// The sign-in is stored under a URL of its own, so that no MCP client on this machine gets its scopes.
	remote := &config.Remote{URL: endpoint + "/approvals"}
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	if token != "" {
		remote.Headers = map[string]string{"Authorization": "Bearer " + strings.TrimPrefix(token, "Bearer ")}
	}
	auth := "mcphost auth --url " + shellWord(remote.URL) + " --scope " + scope
	source := credentials.New(credentials.Options{Server: config.Server{Name: "the gateway", Remote: remote}, AuthCommand: auth, Log: logTo(cmd)})
	client := review.NewClient(cmd.Context(), endpoint, source)

	_, err = client.Pending()
	if errors.Is(err, review.ErrUnauthorized) && token == "" && term.IsTerminal(int(os.Stdin.Fd())) {
		user := credentials.User{Given: config.OAuth{Scope: scope}, Show: func(visit credentials.Visit) { showSignIn(cmd, visit) }}
		if err := source.SignIn(cmd.Context(), user); err != nil {
			return nil, failure{1, fmt.Errorf("cannot sign in to the gateway: %w; put your key in %s, or sign in with more options by: %s", err, tokenVariable, auth)}
		}
		_, err = client.Pending()
	}
	switch {
	case errors.Is(err, review.ErrUnauthorized) && token != "":
		return nil, failure{1, fmt.Errorf("the gateway does not take the key or token in %s; correct it, or unset it to sign in", tokenVariable)}
	case errors.Is(err, review.ErrUnauthorized):
		return nil, failure{1, fmt.Errorf("%w; put your key in %s, or sign in with: %s", review.ErrUnauthorized, tokenVariable, auth)}
	case errors.Is(err, review.ErrForbidden) && token == "":
		return nil, failure{1, fmt.Errorf("%w, and sign in again with: %s", err, auth)}
	case err != nil:
		return nil, failure{1, err}
	}
	return client, nil
}

// showSignIn leaves standard input and output to the command.
func showSignIn(cmd *cobra.Command, visit credentials.Visit) {
	fmt.Fprintf(cmd.ErrOrStderr(), "Sign in at %s:\n%s\n", oplog.Visible(visit.Issuer), oplog.Visible(visit.URL))
	if err := openBrowser(visit.URL); err != nil {
		logTo(cmd).Warn(fmt.Sprintf("cannot open a browser (%v), so open that URL yourself", err))
	}
}
