package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/examples/policies"
	"github.com/mcphost/mcphost/host"
	"github.com/mcphost/mcphost/internal/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

// serverFlags are the flags of every command that runs a server.
type serverFlags struct {
	host.Config
	settings, limits []string
	redact           string
}

func addServerFlags(cmd *cobra.Command) *serverFlags {
	f := new(serverFlags)
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.Policies, "policy", nil, "a `SOURCE` of rules: a .rego file, a folder or builtin:NAME (repeatable)")
	flags.StringArrayVar(&f.settings, "set", nil, "set data.settings.KEY; in `KEY=VALUE`, VALUE is JSON or else a string (repeatable)")
	flags.StringArrayVar(&f.Plugins, "plugin", nil, "a wasm filter and its settings, as `FILE[=JSON]` (repeatable, run in order)")
	flags.StringVar(&f.redact, "redact", "on", "mask the secrets that the server sends: `on|off`")
	flags.StringArrayVar(&f.RedactRules, "redact-rules", nil, "a `FILE` of more secret rules, in gitleaks' TOML format (repeatable)")
	flags.StringArrayVar(&f.RedactSkip, "redact-skip", nil, "a secret `RULE` to leave out, as named in its marker (repeatable)")
	flags.StringVar(&f.Pins, "pins", "warn", "what a changed tool definition causes: `warn|enforce|off`")
	flags.StringVar(&f.Audit, "audit", "", "write the audit log to a `FILE`, or off (default: in the state folder)")
	flags.BoolVar(&f.DryRun, "dry-run", false, "log what policies and plugins would refuse, and let it pass; limits still hold")
	flags.StringArrayVar(&f.limits, "limit", nil, "change a limit by `NAME=VALUE`, such as message_bytes=16MiB, call_timeout=30s or nodes=off (repeatable)")
	flags.StringVar(&f.LimitPreset, "limit-preset", "", "start from the limits of a `PRESET`: strict, for a server you do not trust")
	flags.StringVar(&f.Name, "name", "", "the server's `NAME` in policies and logs (default: from its command)")
	flags.BoolVar(&f.NoRestart, "no-restart", false, "exit with the server's status when it exits")

	var limitNames []string
	for _, name := range limits.Names() {
		limitNames = append(limitNames, name+"=")
	}
	for name, complete := range map[string]cobra.CompletionFunc{
		"policy":       completePolicy,
		"limit":        cobra.FixedCompletions(limitNames, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
		"limit-preset": cobra.FixedCompletions([]string{"strict", "default"}, cobra.ShellCompDirectiveNoFileComp),
		"redact":       cobra.FixedCompletions([]string{"on", "off"}, cobra.ShellCompDirectiveNoFileComp),
		"pins":         cobra.FixedCompletions([]string{"warn", "enforce", "off"}, cobra.ShellCompDirectiveNoFileComp),
		"redact-skip":  cobra.NoFileCompletions,
		"set":          cobra.NoFileCompletions,
		"name":         cobra.NoFileCompletions,
	} {
		_ = cmd.RegisterFlagCompletionFunc(name, complete) // the flags are defined above
	}
	return f
}

func completePolicy(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	folders, _ := fs.ReadDir(policies.FS, ".")
	var names []string
	for _, folder := range folders {
		if name := "builtin:" + folder.Name(); typed != "" && strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// config returns what the command line asks for, and its operands before "--",
// of which there may be at most maxOperands.
func (f *serverFlags) config(cmd *cobra.Command, args []string, maxOperands int) (host.Config, []string, error) {
	config := f.Config
	dash := cmd.ArgsLenAtDash()
	switch {
	case dash < 0 || dash == len(args):
		return config, nil, fmt.Errorf("name the server's command after --, as in: %s\nSee %s --help", cmd.UseLine(), cmd.CommandPath())
	case dash > maxOperands:
		return config, nil, fmt.Errorf("%q is not expected before --; the form is: %s", args[maxOperands], cmd.UseLine())
	}
	if f.redact != "on" && f.redact != "off" {
		return config, nil, fmt.Errorf("--redact takes on or off, not %q", f.redact)
	}
	config.Command, config.Log, config.NoRedact = args[dash:], os.Stderr, f.redact == "off"

	settings, err := pairs("--set", "KEY", f.settings)
	if err != nil {
		return config, nil, err
	}
	config.Settings = map[string]json.RawMessage{}
	for key, value := range settings {
		if config.Settings[key] = []byte(value); !json.Valid([]byte(value)) {
			config.Settings[key] = wire.Quote(value)
		}
	}
	config.Limits, err = pairs("--limit", "NAME", f.limits)
	return config, args[:dash], err
}

// pairs splits the values of a repeatable flag. The last one for a key wins.
func pairs(flag, keyName string, values []string) (map[string]string, error) {
	split := map[string]string{}
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, fmt.Errorf("%s %q is not of the form %s=VALUE", flag, pair, keyName)
		}
		split[key] = value
	}
	return split, nil
}
