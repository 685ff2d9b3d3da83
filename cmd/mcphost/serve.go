package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/transport/serve"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [flags] " + serverForms,
		Short: "Offer guarded servers to many callers over HTTP",
		Long: `Serve one Streamable HTTP endpoint for a team. Each caller is verified, gets
processes of their own, and is named to the policies as input.caller.

With no config, it listens on ` + config.DefaultListen + `, generates a key, and prints
the entry to paste into a client. Any other address needs "url", "tls", and
"oidc" or "keys" under "serve" in the config file.

On SIGTERM or Ctrl-C, requests in flight get 25 s to finish, and the exit status is 0.`,
		Example: `  mcphost serve --policy builtin:read-only -- npx -y some-server
  mcphost serve --new-key alice --group oncall
  mcphost serve --config team.jsonc`,
	}
	own, key := new(config.ServeFlags), serve.Key{}
	cmd.Flags().StringVar(&own.Listen, "listen", "", "listen on `HOST:PORT` (default "+config.DefaultListen+")")
	cmd.Flags().BoolVar(&own.NoAuth, "no-auth", false, "let any program on this machine call without a key; only on loopback")
	cmd.Flags().StringVar(&key.ID, "new-key", "", "add a key for the caller `NAME` to the keys file, print it and exit")
	cmd.Flags().StringArrayVar(&key.Groups, "group", nil, "with --new-key, a `GROUP` that the caller is in (repeatable)")
	cmd.Flags().StringArrayVar(&key.Scopes, "scope", nil, "with --new-key, a `SCOPE` that the key has (repeatable)")
	for _, name := range []string{"listen", "new-key", "group", "scope"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // the flags are defined above
	}
	flags := addServerFlags(cmd)
	flags.Serve = own
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case cmd.Flags().Changed("new-key"):
			return addKey(cmd, flags, args, key)
		case key.Groups != nil || key.Scopes != nil:
			return errors.New("--group and --scope describe a new key; add --new-key NAME")
		}
		l, _, err := flags.launch(cmd, args, 0)
		if err != nil {
			return err
		}
		return runEndpoint(cmd, l)
	}
	return cmd
}

func addKey(cmd *cobra.Command, flags *serverFlags, args []string, key serve.Key) error {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return fmt.Errorf("%q is not expected; put a name that has spaces in quotes", args[0])
	}
	settings, err := config.LoadKeySettings(flags.File)
	if err != nil {
		return err
	}
	secret, err := serve.AddKey(settings, key, logTo(cmd))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
	return err
}

func runEndpoint(cmd *cobra.Command, l launch) error {
	server, err := serve.Listen(*l.plan.Serve, logTo(cmd))
	if _, ok := errors.AsType[*serve.ListenError](err); ok {
		return failure{1, err}
	}
	if err != nil {
		return err
	}
	defer server.Close()
	l.plan.Serve.URL = server.URL()
	l.OwnsProcess = false // a collection forced by one caller's large result would slow all the others
	e, err := engine.Open(cmd.Context(), l.plan, l.Options)
	if err != nil {
		return err
	}
	defer e.Close()
	if err := e.FindCommand(); err != nil {
		return err
	}

	for path, handle := range e.Desk().Routes() {
		for _, base := range basePaths(server.URL()) {
			server.Handle(base+path, "", handle) // the desk checks the scopes
		}
	}

	announceEndpoint(e, server, l.plan.Serve.NoAuth)
	if err := printClientEntry(cmd.OutOrStdout(), server, l.plan); err != nil {
		return err
	}
	ctx, release := e.Join(cmd.Context())
	defer release()
	go closeOnNextSignal(ctx, server)
	err = server.Serve(ctx, serve.Options{
		Session: e.Serve, Limits: l.plan.Own.Limits, Bounds: e.Bounds(), IdleTimeout: e.IdleTimeout(), Merged: l.plan.Merged, Log: e.Log(),
	})
	switch {
	case err != nil:
		return failure{1, err}
	case cmd.Context().Err() == nil: // the engine has given up
		return context.Cause(ctx)
	}
	return nil
}

// basePaths returns those under which the endpoint is reached. A proxy may have rewritten its own to /mcp.
func basePaths(endpoint string) []string {
	u, _ := url.Parse(endpoint) // the config has checked it
	return slices.Compact([]string{strings.TrimRight(u.EscapedPath(), "/"), "/mcp"})
}

func announceEndpoint(e *engine.Engine, server *serve.Server, noAuth bool) {
	notice := "serving " + server.URL() + ", listening on " + server.Address()
	switch {
	case noAuth:
		notice += "; every program and user on this machine may call, without a key"
	case server.OwnKey() != "":
		notice += "; this entry for a client has your key, and mcphost serve --new-key NAME makes others"
	}
	e.Log().Info(notice)
	e.FlushLog()
}

// printClientEntry prints what most clients' config files take.
func printClientEntry(out io.Writer, server *serve.Server, plan *config.Plan) error {
	type entry struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers,omitempty"`
	}
	client := entry{Type: "http", URL: server.URL()}
	switch settings := plan.Serve; {
	case server.OwnKey() != "":
		client.Headers = map[string]string{"Authorization": "Bearer " + server.OwnKey()}
	case !settings.NoAuth && settings.OIDC == nil:
		client.Headers = map[string]string{"Authorization": "Bearer YOUR_KEY"}
	}
	name := plan.Own.Name
	for _, s := range plan.Servers {
		if s.Enabled && !plan.Merged {
			name = s.Name
		}
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]map[string]entry{"mcpServers": {name: client}})
}

// closeOnNextSignal lets a second signal end the wait for requests in flight.
func closeOnNextSignal(ctx context.Context, server *serve.Server) {
	<-ctx.Done()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	<-signals
	server.Close()
}
