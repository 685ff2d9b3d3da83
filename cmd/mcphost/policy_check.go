package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/engine"
	"github.com/mcphost/mcphost/internal/opa"
)

func policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check --policy SOURCE [flags] [" + serverForms + "]",
		Short: "Load policies, and compare them with a server's tools",
		Long: `Load the policies and report every problem. Given a server, also list its tools,
report the names, values and types that rules expect and the server does not have,
point out rules that a call can dodge by leaving out an argument, and show which
rules can touch each tool. No tool is called.

Exit status: 1 if a rule does not fit the server; 2 if a policy does not load.`,
		Example: `  mcphost policy check --policy policy/ -- npx -y some-server
  mcphost policy check --config mcp.json
  mcphost policy check --export .opa`,
	}
	flags := addServerFlags(cmd)
	export := cmd.Flags().String("export", "", "write the input schemas and capabilities into `DIR`, for editors, Regal and opa")
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return fmt.Errorf("%q is not expected; write --policy %s for a policy, and put a server's command after --", args[0], shellWord(args[0]))
		}
		flags.Command = args
		given, err := flags.parse()
		if err != nil {
			return err
		}
		report := checkReport{Comparison: opa.Comparison{Mistakes: []opa.Problem{}, Notes: []opa.Problem{}, Tools: []opa.ToolRules{}}}
		if *export != "" {
			if err := exportForTools(cmd, *export); err != nil {
				return err
			}
		}
		if err := report.fill(cmd, given); err != nil {
			return err
		} else if len(report.Sources)+len(report.Errors) == 0 && *export != "" {
			return nil
		} else if len(report.Sources)+len(report.Errors) == 0 {
			return errors.New("name the policies to check, with --policy SOURCE or --config FILE")
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else if len(report.Errors) == 0 {
			err = printText(cmd.OutOrStdout(), report.String())
		}
		for _, problem := range report.Errors {
			err = errors.Join(err, problem)
		}
		if err == nil && len(report.Mistakes) > 0 {
			return failure{status: 1}
		}
		return err
	}
	return cmd
}

type checkReport struct {
	Sources []string      `json:"sources"`
	Errors  []opa.Problem `json:"errors"`
	opa.Comparison

	servers int
}

func (r *checkReport) fill(cmd *cobra.Command, given config.Flags) error {
	l, err := planLaunch(given)
	if err != nil {
		return err
	}
	servers := slices.DeleteFunc(slices.Clone(l.plan.Servers), func(s config.Server) bool { return !s.Enabled })
	// Configured servers are started only if the command line asks for them.
	compare := len(servers) > 0 && (len(given.Command) > 0 || given.URL != "" || given.File != "" || given.Servers != nil)
	if !compare {
		servers = append(servers, l.plan.Own)
		for _, notice := range l.plan.Notices {
			logTo(cmd).Warn(notice)
		}
	}
	sets, err := engine.LoadPolicies(cmd.Context(), l.plan, servers)
	if err != nil && len(opa.Problems(err)) == 0 { // such as a failed download
		return err
	}
	for _, server := range servers {
		for _, group := range server.Policies {
			r.Sources = append(r.Sources, group.Sources...)
		}
	}
	r.Sources = slices.Compact(slices.Sorted(slices.Values(r.Sources)))
	if err == nil {
		if err = checkFacts(cmd, given, servers, sets); err != nil && len(opa.Problems(err)) == 0 {
			return err
		}
	}
	if r.Errors = opa.Problems(err); !compare || len(r.Errors) > 0 || len(r.Sources) == 0 {
		return nil
	}
	listed, err := l.listServers(cmd.Context(), sets)
	if err != nil {
		return err
	}
	var configured []string
	if given.File != "" && given.Servers == nil && given.Name == "" {
		for _, server := range l.plan.Servers {
			configured = append(configured, server.Name)
		}
		if l.plan.Merged {
			configured = append(configured, l.plan.Own.Name)
		}
	}
	r.servers = len(listed)
	r.Comparison, err = opa.Compare(cmd.Context(), listed, configured...)
	return err
}

func (r *checkReport) String() string {
	if r.servers == 0 {
		return "Loaded " + strings.Join(r.Sources, ", ") + ". To check the names in the rules too, add the server: -- COMMAND"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOOL\tEFFECT\tWHEN\tRULE")
	for _, tool := range r.Tools {
		name := cell(tool.Tool)
		if r.servers > 1 {
			name = cell(tool.Server) + "/" + name
		}
		if len(tool.Rules) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\n", name)
		}
		for _, rule := range tool.Rules {
			fmt.Fprintf(table, "%s\t%s\n", name, describeTouch(rule))
			name = ""
		}
	}
	table.Flush()
	text.WriteString("\n")
	for _, note := range r.Notes {
		note.Text = "note: " + note.Text
		fmt.Fprintln(&text, cell(note.Error()))
	}
	for _, mistake := range r.Mistakes {
		fmt.Fprintln(&text, cell(mistake.Error()))
	}
	if len(r.Mistakes) == 0 {
		fmt.Fprintf(&text, "Found no unknown name, in %s.\n", counted(len(r.Tools), "tool"))
	}
	return text.String()
}

func describeTouch(rule opa.Touch) string {
	effect, when := rule.Effect, "maybe"
	if rule.Point == opa.Tool && effect == "deny" {
		effect = "hide"
	} else if rule.Point != opa.Call {
		effect += " " + string(rule.Point)
	}
	if rule.File == "builtin:"+rule.Title {
		rule.Title = ""
	}
	if rule.Always {
		when = "always"
	}
	return effect + "\t" + when + "\t" + cell(fmt.Sprintf("%s:%d %s", rule.File, rule.Line, rule.Title))
}

// exportForTools replaces the files of an earlier export, but not Regal's config, which users edit.
func exportForTools(cmd *cobra.Command, dir string) error {
	files, err := opa.Exports()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err == nil {
			err = cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666))
		}
	}
	if err == nil {
		err = createFile(filepath.Join(dir, "regal.yaml"), opa.RegalConfig(filepath.Join(dir, opa.CapabilitiesFile)))
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("could not export: %w", err)
	}
	in := func(name string) string { return shellWord(filepath.Join(dir, name)) }
	return printText(cmd.ErrOrStderr(), fmt.Sprintf(`Wrote the schemas and capabilities to %s. From this folder:
  opa check --strict --capabilities %s --schema %s POLICY
  regal lint --config-file %s POLICY`, dir, in(opa.CapabilitiesFile), in("schemas"), in("regal.yaml")))
}
