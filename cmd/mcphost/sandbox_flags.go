package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
)

// addSandboxFlags adds the flags that confine a server.
func (f *serverFlags) addSandboxFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Sandbox.Mode, "sandbox", "", "confine the server, or report what it would need: `on|learn|off` (default: on with any grant)")
	flags.StringArrayVar(&f.Sandbox.Read, "sandbox-read", nil, "let a confined server read `PATH` (repeatable)")
	flags.StringArrayVar(&f.Sandbox.Write, "sandbox-write", nil, "let a confined server read and write `PATH` (repeatable)")
	flags.StringArrayVar(&f.Sandbox.Net, "sandbox-net", nil, "let a confined server connect to `HOST`, such as api.github.com, *.example.com, localhost:5432, * or ask (repeatable)")
	flags.StringArrayVar(&f.secrets, "sandbox-secret", nil, "hide a variable from a confined server, and put its value into the requests to one host: `NAME=HOST` (repeatable)")
	for name, complete := range map[string]cobra.CompletionFunc{
		"sandbox":        cobra.FixedCompletions([]string{config.SandboxOn, config.SandboxLearn, config.SandboxOff}, cobra.ShellCompDirectiveNoFileComp),
		"sandbox-net":    cobra.NoFileCompletions,
		"sandbox-secret": cobra.NoFileCompletions,
	} {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // the flags are defined above
	}
}

// parseSecrets reads the values of --sandbox-secret. Its error quotes none, since one may be the secret itself.
func parseSecrets(values []string) (map[string][]string, error) {
	secrets := map[string][]string{}
	for _, value := range values {
		name, host, ok := strings.Cut(value, "=")
		if !ok {
			return nil, errors.New("--sandbox-secret takes a variable's name and a host, as in GITHUB_TOKEN=api.github.com")
		}
		name = strings.TrimSpace(name)
		secrets[name] = append(secrets[name], strings.TrimSpace(host))
	}
	return secrets, nil
}
