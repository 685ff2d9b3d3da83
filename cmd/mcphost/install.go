package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcphost/mcphost/cmd/mcphost/internal/install"
	"github.com/mcphost/mcphost/internal/config"
)

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install {FILE | --client NAME} [flags]",
		Short: "Put mcphost in front of the servers in a client's config",
		Long: `Edit a client's config so that it starts each server through mcphost, with the
flags that you give here. Run again, it replaces those flags, or keeps them if you
give none. The rest of the file stays as it is, a backup is kept, and mcphost
uninstall undoes it.

A remote server without a credential in its entry may rely on the client's own
sign-in. install connects to it, and wraps it only if mcphost gets in.

If the client has hooks, mcphost hook is registered for its own writing tools, so
that they cannot save a marker over a secret.

To see the change without making it, use --diff; --dry-run is passed on.
--check lists the servers that run without mcphost: of every client, unless you
name one or a file. Neither writes or contacts anything.

Exit status: 1 if install had to leave every server, or one that --server names,
or if --check finds a server; 2 for a bad flag, file or rule.`,
		Example: `  mcphost install --client claude-desktop --policy builtin:ask-destructive
  mcphost install .vscode/mcp.json --server github --policy policy/ --diff
  mcphost install --check`,
	}
	server := addServerFlags(cmd)
	passed := passableFlags(cmd)
	cmd.Flags().Lookup("server").Usage = "wrap only the server of this `NAME` (repeatable)"
	job := addInstallFlags(cmd)
	onlyCheck := cmd.Flags().Bool("check", false, "list the servers that run without mcphost, and exit with 1 if there are any")
	cmd.MarkFlagsMutuallyExclusive("check", "diff")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *onlyCheck {
			if i := slices.IndexFunc(passed, func(flag *pflag.Flag) bool { return flag.Changed }); i >= 0 {
				logTo(cmd).Warn("--check looks only at whether mcphost is there, and not for --" + passed[i].Name + "; to compare flags, use --diff")
			}
			return job.check(cmd, args, server.Servers)
		}
		wrapper, err := passed.wrapper(server.AllowHTTP)
		if err != nil {
			return err
		}
		return job.install(cmd, args, server, wrapper)
	}
	return cmd
}

func (j *installJob) install(cmd *cobra.Command, args []string, server *serverFlags, wrapper *install.Wrapper) error {
	plan, err := planFor(server, "", false)
	if err != nil {
		return err
	}
	if server.secrets != nil && server.Servers == nil {
		return errors.New("a server that lacks the variable of --sandbox-secret would not start; name those that have it with --server NAME")
	}
	wrapper.ShareLabels = plan.Session == "" && !cmd.Flags().Changed("session")
	changes, err := j.prepare(args, server.Servers, wrapper)
	if err != nil {
		return err
	}
	if err := checkRulesLoad(cmd, server, changes); err != nil {
		return err
	}
	if remotes := unreached(changes); len(remotes) > 0 && !j.onlyShow {
		if wrapper.Reach, err = reachAll(cmd.Context(), remotes); err != nil {
			return err
		}
		if changes, err = j.prepare(args, server.Servers, wrapper); err != nil { // which reads the files afresh, after the wait
			return err
		}
	}
	warnOfInstall(logTo(cmd), server, plan, changes)
	if err := j.finish(cmd, changes); err != nil {
		return err
	}
	if err := install.CheckLeft(changes, server.Servers != nil); err != nil {
		return failure{1, err}
	}
	return nil
}

func warnOfInstall(log *slog.Logger, server *serverFlags, plan *config.Plan, changes []*install.Change) {
	if server.DryRun {
		log.Warn("--dry-run is passed on, so these servers' policies will only log; to see the change without making it, use --diff")
	}
	if names := install.WithoutFlags(changes); names != nil {
		log.Warn("the flags that the other servers keep are not given to " + strings.Join(names, ", ") + "; to add some, run install with them and --server NAME")
	}
	if names := remoteNames(changes, server.Servers); names != nil && plan.Servers[0].Sandboxed() {
		log.Warn("the sandbox does not apply to remote servers: " + strings.Join(names, ", "))
	}
	isPackaged := slices.ContainsFunc(changes, func(c *install.Change) bool { return install.IsPackaged(c.Path) })
	if name := movedFolders(); name != "" {
		log.Warn(name + ` is set, but many clients do not pass it on, and mcphost would then miss your config.jsonc, trust and approvals; add it to the "env" of each entry`)
	} else if isPackaged {
		log.Warn(`Windows hides the files that mcphost makes in %AppData% under this build of Claude Desktop, so your terminal would miss its approvals and logs; ` +
			`set MCPHOST_HOME to a folder outside AppData, for you and in the "env" of each entry`)
	}
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall {FILE | --client NAME} [flags]",
		Short: "Undo mcphost install",
		Long: `Give the servers in a client's config their own commands and URLs back. What you
have changed in the file since mcphost install stays. The hook is removed with the
last wrapped server.`,
		Example: "  mcphost uninstall --client claude-desktop",
	}
	names := cmd.Flags().StringArray("server", nil, "unwrap only the server of this `NAME` (repeatable)")
	job := addInstallFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		changes, err := job.prepare(args, *names, nil)
		if err != nil {
			return err
		}
		return job.finish(cmd, changes)
	}
	return cmd
}

// An installJob is what install and uninstall share.
type installJob struct {
	client           string
	onlyShow, asJSON bool
}

func addInstallFlags(cmd *cobra.Command) *installJob {
	j := new(installJob)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().StringVar(&j.client, "client", "", "edit the files of the client of this `NAME`: "+strings.Join(install.Clients(), ", "))
	cmd.Flags().BoolVar(&j.onlyShow, "diff", false, "show the change, and write nothing")
	cmd.Flags().BoolVar(&j.asJSON, "json", false, "print what is done to each server as JSON")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(install.Clients(), cobra.ShellCompDirectiveNoFileComp)) // it is defined above
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee %s --help", err, cmd.CommandPath())
	})
	return j
}

func (j *installJob) files(args []string) ([]string, error) {
	switch {
	case len(args) > 0 && j.client != "":
		return nil, errors.New("give a file or --client, not both")
	case len(args) > 0:
		return args, nil
	case j.client != "":
		return install.Find(j.client)
	}
	lines := []string{"name a client's file, or give --client with one of " + strings.Join(install.Clients(), ", ")}
	for _, client := range install.Clients() {
		if found, err := install.Find(client); err == nil {
			lines = append(lines, fmt.Sprintf("  --client %s finds %s", client, strings.Join(found, " and ")))
		}
	}
	return nil, errors.New(strings.Join(lines, "\n"))
}

// prepare reads every file before any is written.
func (j *installJob) prepare(args, names []string, wrapper *install.Wrapper) ([]*install.Change, error) {
	files, err := j.files(args)
	if err != nil {
		return nil, err
	}
	var changes []*install.Change
	for _, file := range files {
		change, err := install.Prepare(file, names, wrapper)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	install.PrepareHooks(changes, wrapper)
	return changes, install.CheckNames(changes, names)
}

func (j *installJob) finish(cmd *cobra.Command, changes []*install.Change) error {
	var failed []error
	for _, change := range changes {
		if !j.onlyShow {
			failed = append(failed, change.Apply(logTo(cmd)))
		}
	}
	if err := printInstall(cmd, changes, j.asJSON); err != nil {
		return err
	}
	if err := errors.Join(failed...); err != nil {
		return failure{1, err}
	}
	return nil
}
