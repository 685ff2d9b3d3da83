package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcphost/mcphost/internal/config"
)

// addSandboxFlags adds the flags that confine a server.
func (f *serverFlags) addSandboxFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addGrants := func(values *[]string, name, usage string) {
		flags.StringArrayVar(values, name, nil, usage)
		flag := flags.Lookup(name)
		flag.Value = grantList{flag.Value.(listValue)}
	}
	flags.Var((*sandboxMode)(&f.Sandbox.Mode), "sandbox", "confine the server, or report what it would need: `on|learn|off` (default: on with any grant)")
	addGrants(&f.Sandbox.Read, "sandbox-read", "let a confined server read `PATH` (repeatable)")
	addGrants(&f.Sandbox.Write, "sandbox-write", "let a confined server read and write `PATH` (repeatable)")
	addGrants(&f.Sandbox.Net, "sandbox-net", "let a confined server connect to `HOST`, such as api.github.com, *.example.com, localhost:5432, * or ask (repeatable)")
	addGrants(&f.secrets, "sandbox-secret", "hide a variable from a confined server, and put its value into the requests to one host: `NAME=HOST` (repeatable)")
	for name, complete := range map[string]cobra.CompletionFunc{
		"sandbox":        cobra.FixedCompletions([]string{config.SandboxOn, config.SandboxLearn, config.SandboxOff}, cobra.ShellCompDirectiveNoFileComp),
		"sandbox-net":    cobra.NoFileCompletions,
		"sandbox-secret": cobra.NoFileCompletions,
	} {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // the flags are defined above
	}
}

// A sandboxMode is checked as it is parsed, since it would take "--" for its value, and an empty one for off.
type sandboxMode string

func (m *sandboxMode) String() string { return string(*m) }

func (*sandboxMode) Type() string { return "string" }

func (m *sandboxMode) Set(mode string) error {
	*m = sandboxMode(mode)
	return config.CheckSandboxMode(mode)
}

type listValue interface {
	pflag.Value
	pflag.SliceValue
}

// A grantList does not take the next flag, or "--", for a value that was left out.
type grantList struct{ listValue }

func (l grantList) Set(value string) error {
	if strings.HasPrefix(value, "--") {
		return errors.New("its value is missing")
	}
	return l.listValue.Set(value)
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
