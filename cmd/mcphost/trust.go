package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/oplog"
)

func trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review the working folder's " + config.ProjectFile + ", and let it apply",
		Long: `Show what the working folder's ` + config.ProjectFile + ` would do, and trust it. Its servers
may then run as you, and its rules apply next to yours. After a change to it, or
to a file that it names, mcphost does not start there until you trust it again.`,
		Example: "  mcphost trust",
		Args:    cobra.NoArgs,
	}
	revoke := cmd.Flags().Bool("revoke", false, "stop trusting it, so that it is ignored")
	asJSON := cmd.Flags().Bool("json", false, "print it as JSON; this does not ask, and so grants nothing")
	confirm := addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *revoke {
			return revokeTrust(cmd, *asJSON)
		}
		review, err := config.ReviewProject()
		if err != nil {
			return err
		}
		for _, notice := range review.Notices {
			for line := range strings.SplitSeq(notice, "\n") {
				logTo(cmd).Warn(line)
			}
		}
		if *asJSON {
			if yes, _ := cmd.Flags().GetBool("yes"); yes {
				if err := review.Trust(logTo(cmd)); err != nil {
					return failure{1, err}
				}
			}
			return printJSON(cmd.OutOrStdout(), review)
		}
		if err := printText(cmd.OutOrStdout(), describeReview(review)); err != nil {
			return err
		}
		if review.Trusted {
			return printText(cmd.OutOrStdout(), "It is already trusted, and has not changed.")
		}
		if err := confirm("Trust it, and let these commands run as you?"); err != nil {
			return err
		}
		if err := review.Trust(logTo(cmd)); err != nil {
			return failure{1, err}
		}
		return printText(cmd.OutOrStdout(), "Trusted, until any of these files changes. Restart mcphost for it to apply.")
	}
	return cmd
}

func revokeTrust(cmd *cobra.Command, asJSON bool) error {
	path, wasTrusted, err := config.Revoke()
	switch {
	case err != nil:
		return failure{1, err}
	case asJSON:
		return printJSON(cmd.OutOrStdout(), struct {
			Path    string `json:"path"`
			Revoked bool   `json:"revoked"`
		}{path, wasTrusted})
	case wasTrusted:
		return printText(cmd.OutOrStdout(), path+" is no longer trusted, and will be ignored.")
	}
	return printText(cmd.OutOrStdout(), path+" was not trusted.")
}

func describeReview(r *config.Review) string {
	var text strings.Builder
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-12s%s\n", label, oplog.Visible(value))
		}
	}
	fmt.Fprintln(&text, oplog.Visible(r.Path))
	field("rules", string(r.Rules))
	for _, file := range r.Files {
		field("names", file)
	}
	for _, file := range r.Changed {
		field("changed", file)
	}
	for _, s := range r.Servers {
		verb := "adds the server"
		if !s.Defined {
			verb = "amends your server"
		}
		fmt.Fprintf(&text, "\nIt %s %s\n", verb, oplog.Visible(s.Name))
		if s.Command != nil {
			field("runs", visibleCommand(s.Command))
		}
		field("in", s.Cwd)
		field("connects to", s.URL)
		field("headers", strings.Join(s.Headers, ", "))
		field("runs", s.HeadersHelper)
		field("sets", strings.Join(s.Env, ", "))
		field("reads", strings.Join(s.Variables, ", "))
		if s.Enabled != nil {
			field("enabled", fmt.Sprint(*s.Enabled))
		}
		field("lifecycle", s.Lifecycle)
		field("rules", string(s.Rules))
		if g := s.Grants; g != nil {
			for _, path := range g.Read {
				field("may read", path)
			}
			for _, path := range g.Write {
				field("may write", path)
			}
			field("may reach", strings.Join(g.Net, ", "))
			field("may use", strings.Join(g.Secrets, ", "))
		}
	}
	return text.String()
}
