package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/examples/policies"
	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/wire"
)

// serverFlags are the flags of every command that runs a server.
type serverFlags struct {
	config.Flags
	settings, limits, plugins []string
	secrets                   []string
	redact                    string
}

// addPolicyFlags adds the flags that say which policies there are.
func addPolicyFlags(cmd *cobra.Command) *serverFlags {
	f := new(serverFlags)
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.File, "config", "", "take servers and rules from `FILE`, which may be a client's own config")
	flags.StringArrayVar(&f.Policies, "policy", nil, "load Rego rules from `SOURCE`: a .rego file, a folder, a bundle or builtin:NAME (repeatable)")
	flags.StringArrayVar(&f.settings, "set", nil, "give policies a setting as `KEY=VALUE`, which they read as data.settings.KEY; VALUE is JSON or text (repeatable)")
	flags.StringVar(&f.BundleKey, "bundle-key", "", "accept only policy bundles that are signed with the key in `FILE`")
	_ = cmd.RegisterFlagCompletionFunc("policy", completePolicy) // the flags are defined above
	_ = cmd.RegisterFlagCompletionFunc("set", cobra.NoFileCompletions)
	return f
}

// serverFlagsKey is the annotation of a command that has all of the server flags.
const serverFlagsKey = "server flags"

func addServerFlags(cmd *cobra.Command) *serverFlags {
	cmd.Annotations = map[string]string{serverFlagsKey: "all"}
	f := addPolicyFlags(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Servers, "server", nil, "run only the configured server of this `NAME` (repeatable)")
	flags.StringVar(&f.URL, "url", "", "connect to the remote server at `URL`")
	flags.StringVar(&f.Transport, "transport", "", "reach a remote server only by this transport: `http|sse` (default: try both)")
	flags.StringArrayVar(&f.Headers, "header", nil, "send a `HEADER` to a remote server, such as 'Authorization: Bearer ${TOKEN}' (repeatable)")
	flags.BoolVar(&f.AllowHTTP, "allow-http", false, "let credentials go to another machine over plain http")
	flags.StringArrayVar(&f.plugins, "plugin", nil, "load a wasm plugin and its settings from `FILE[=JSON]` (repeatable; they run in order)")
	f.addSandboxFlags(cmd)
	flags.StringVar(&f.redact, "redact", "", "mask the secrets that the server sends: `on|off` (default on)")
	flags.StringArrayVar(&f.RedactRules, "redact-rules", nil, "also mask what the rules in `FILE` match, in gitleaks' TOML format (repeatable)")
	flags.StringArrayVar(&f.RedactSkip, "redact-skip", nil, "do not mask the secrets of `RULE`, as its markers name it (repeatable)")
	flags.StringVar(&f.Pins, "pins", "", "what to do when a tool's definition changes: `warn|enforce|off` (default warn)")
	flags.StringVar(&f.Audit, "audit", "", "write the audit log to `FILE`, or nowhere with \"off\" (default: the state folder)")
	flags.StringVar(&f.Record, "record", "", "append all traffic, masked, to `FILE`, for \"mcphost policy replay\"")
	flags.StringVar(&f.Session, "session", "", "share the labels that policies set with every other mcphost that is given this `NAME`")
	flags.BoolVar(&f.DryRun, "dry-run", false, "log what policies and plugins would refuse, and let it pass; limits still hold")
	flags.StringArrayVar(&f.Shadow, "shadow", nil, "try the policy `SOURCE` in the place of the enforced ones, and only report where it differs (repeatable)")
	flags.StringVar(&f.OTLP, "otlp", "", "send traces and metrics to the OpenTelemetry collector at `URL`")
	flags.StringArrayVar(&f.limits, "limit", nil, "change a limit by `NAME=VALUE`, such as message_bytes=16MiB, call_timeout=30s or nodes=off (repeatable)")
	flags.StringVar(&f.LimitPreset, "limit-preset", "", "start from the limits of a `PRESET`; \"strict\" is for a server that you do not trust")
	flags.StringVar(&f.Name, "name", "", "call the server `NAME` in policies and logs (default: from its command)")
	flags.BoolVar(&f.NoRestart, "no-restart", false, "do not restart the server; exit when it does, with its status")

	var limitNames []string
	for _, name := range limits.Names() {
		limitNames = append(limitNames, name+"=")
	}
	for name, complete := range map[string]cobra.CompletionFunc{
		"limit":        cobra.FixedCompletions(limitNames, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
		"limit-preset": cobra.FixedCompletions([]string{"strict", "default"}, cobra.ShellCompDirectiveNoFileComp),
		"redact":       cobra.FixedCompletions([]string{"on", "off"}, cobra.ShellCompDirectiveNoFileComp),
		"pins":         cobra.FixedCompletions([]string{"warn", "enforce", "off"}, cobra.ShellCompDirectiveNoFileComp),
		"transport":    cobra.FixedCompletions([]string{"http", "sse"}, cobra.ShellCompDirectiveNoFileComp),
		"shadow":       completePolicy,
		"otlp":         cobra.NoFileCompletions,
		"redact-skip":  cobra.NoFileCompletions,
		"server":       cobra.NoFileCompletions,
		"url":          cobra.NoFileCompletions,
		"header":       cobra.NoFileCompletions,
		"session":      cobra.NoFileCompletions,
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

// serverForms is how usage lines name the server.
const serverForms = "{-- COMMAND [ARG...] | --url URL | --config FILE}"

// config returns what the command line asks for, and its operands before "--",
// of which there may be at most maxOperands. It must name a server.
func (f *serverFlags) config(cmd *cobra.Command, args []string, maxOperands int) (config.Flags, []string, error) {
	operands := args
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		operands, f.Command = args[:dash], args[dash:]
	}
	switch {
	case len(f.Command) == 0 && f.URL == "" && f.File == "" && f.Servers == nil:
		return f.Flags, nil, fmt.Errorf("name the server's command after --, as in: %s\nSee %s --help", cmd.UseLine(), cmd.CommandPath())
	case len(operands) > maxOperands:
		return f.Flags, nil, fmt.Errorf("%q is not expected before --; the form is: %s", operands[maxOperands], cmd.UseLine())
	}
	flags, err := f.parse()
	return flags, operands, err
}

// parse reads the flags that have a form of their own.
func (f *serverFlags) parse() (config.Flags, error) {
	flags := f.Flags
	switch f.redact {
	case "":
	case "on", "off":
		flags.Redact = new(f.redact == "on")
	default:
		return flags, fmt.Errorf("--redact takes on or off, not %q", f.redact)
	}
	settings, err := pairs("--set", "KEY", f.settings)
	if err != nil {
		return flags, err
	}
	flags.Settings = map[string]json.RawMessage{}
	for key, value := range settings {
		if flags.Settings[key] = []byte(value); !json.Valid([]byte(value)) {
			flags.Settings[key] = wire.Quote(value)
		}
	}
	if flags.Plugins, err = engine.ParsePlugins(f.plugins); err != nil {
		return flags, err
	}
	if flags.Sandbox.Secrets, err = parseSecrets(f.secrets); err != nil {
		return flags, err
	}
	flags.Limits, err = pairs("--limit", "NAME", f.limits)
	return flags, err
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
