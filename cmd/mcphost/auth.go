package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/transport/credentials"
)

func authCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "auth {NAME | --url URL} [flags]",
		Short: "Sign in to a remote server with OAuth",
		Long: `Sign in to a remote server in your browser, and store its tokens. They serve
every mcphost that stands in for the same URL, also those that already run.

If the provider lets no unknown client register, register one there and give its
id with --client-id, and its secret, if it has one, in MCPHOST_CLIENT_SECRET.
These, --scope, --redirect-url, --issuer and --resource are stored with the
tokens, so neither the server nor a later sign-in needs them again.

If the browser is on another machine, open the printed URL there. It ends on a
page that does not load; paste that page's URL here.

Exit status: 0 once signed in; 1 if that fails; 2 for a bad flag or config.`,
		Example: `  mcphost auth docs
  mcphost auth --url https://example.com/mcp
  mcphost auth --url https://example.com/mcp --client-id 1234`,
		Args: cobra.MaximumNArgs(1),
	}
	var flags config.Flags
	cmd.Flags().StringVar(&flags.File, "config", "", "find the server in `FILE`")
	cmd.Flags().StringVar(&flags.URL, "url", "", "sign in to the server at `URL`")
	var given config.OAuth
	cmd.Flags().StringVar(&given.ClientID, "client-id", "", "sign in as the client of this `ID`, which you have registered")
	cmd.Flags().StringVar(&given.Scope, "scope", "", "ask for these `SCOPES`, separated by spaces (default: those that the server suggests)")
	cmd.Flags().StringVar(&given.RedirectURL, "redirect-url", "", "the client's redirect `URL` (default http://127.0.0.1:19876/callback)")
	cmd.Flags().StringVar(&given.Issuer, "issuer", "", "accept an authorization server whose metadata has this `ISSUER`")
	cmd.Flags().StringVar(&given.Resource, "resource", "", "ask for a token for this `RESOURCE`, or none (default: the server's URL)")
	cmd.Flags().BoolVar(&flags.AllowHTTP, "allow-http", false, "sign in over plain http, also beyond loopback")
	allowPrivate := cmd.Flags().Bool("allow-private", false, "let a public server name an authorization server on your private network")
	reset := cmd.Flags().Bool("reset", false, "first forget the server's tokens, and all else that is stored with them")
	cmd.MarkFlagsMutuallyExclusive("config", "url")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := serverToSignIn(flags, args, logTo(cmd))
		if err != nil {
			return err
		}
		if given.ClientID = strings.TrimSpace(given.ClientID); given.ClientID != "" {
			given.ClientSecret = strings.TrimSpace(os.Getenv("MCPHOST_CLIENT_SECRET"))
		}
		source := credentials.New(credentials.Options{Server: server, Log: logTo(cmd)})
		if *reset {
			if err := source.Forget(); err != nil {
				return failure{1, fmt.Errorf("cannot forget the tokens of %s: %w", server.Name, err)}
			}
		}
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		user := credentials.User{Given: given, AllowPrivate: *allowPrivate, Pasted: linesOf(ctx, cmd.InOrStdin()), Show: func(visit credentials.Visit) { showVisit(cmd, visit) }}
		if err := source.SignIn(ctx, user); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return failure{1, fmt.Errorf("cannot sign in to %s: %w", server.Name, err)}
		}
		return printText(cmd.OutOrStdout(), "Signed in to "+server.Name+".")
	}
	return cmd
}

func serverToSignIn(flags config.Flags, names []string, log *slog.Logger) (config.Server, error) {
	switch {
	case len(names) == 0 && flags.File == "" && flags.URL == "":
		return config.Server{}, errors.New("name the server: mcphost auth NAME, or mcphost auth --url URL")
	case len(names) > 0 && strings.Contains(names[0], "://"):
		return config.Server{}, errors.New("a URL goes after --url: mcphost auth --url URL")
	case len(names) > 0 && flags.URL != "":
		flags.Name = names[0]
	default:
		flags.Servers = names
	}
	plan, err := config.Load(flags)
	if err != nil {
		return config.Server{}, err
	}
	for _, notice := range plan.Notices {
		log.Warn(notice)
	}
	if len(plan.Servers) != 1 {
		return config.Server{}, fmt.Errorf("%s has %s; name one: mcphost auth NAME --config FILE", flags.File, counted(len(plan.Servers), "server"))
	}
	server := plan.Servers[0]
	if server.Problem != nil {
		return server, server.Problem
	} else if server.Remote == nil {
		return server, fmt.Errorf("%s runs a command; only a server with a url has a sign-in", server.Name)
	}
	return server, nil
}

func showVisit(cmd *cobra.Command, visit credentials.Visit) {
	scopes := ""
	if len(visit.Scopes) > 0 {
		scopes = ", for the scopes " + strings.Join(visit.Scopes, " ")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Sign in at %s%s:\n", oplog.Visible(visit.Issuer), scopes)
	fmt.Fprintln(cmd.OutOrStdout(), oplog.Visible(visit.URL))
	if err := openBrowser(visit.URL); err != nil {
		logTo(cmd).Warn(fmt.Sprintf("cannot open a browser (%v), so open that URL yourself", err))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Waiting. If the browser ends on a page that does not load, paste that page's URL here.")
}

// linesOf reads in the background. A read of a terminal cannot be interrupted,
// so the last one ends with the process.
func linesOf(ctx context.Context, r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}
