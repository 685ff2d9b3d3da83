package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/secrets"
)

func policyInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init DIR " + serverForms,
		Short: "Write a starter policy for a server, with tests",
		Long: `List the server's tools, and write policy.rego and policy_test.rego into DIR. The
policy lets the tools that the server marks as read-only run, and asks a person about
all others, later ones included. If either file exists, nothing is written.`,
		Example:           `  mcphost policy init policy -- npx -y some-server`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	flags := addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, operands, err := flags.launch(cmd, args, 1)
		if err != nil {
			return err
		} else if len(operands) == 0 || operands[0] == "" {
			return fmt.Errorf("name the folder for the policy; the form is: %s", cmd.UseLine())
		}
		dir := operands[0]
		for _, name := range opa.StarterFiles {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("%s exists, so nothing was written; choose another folder", filepath.Join(dir, name))
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		servers, err := l.listServers(cmd.Context(), nil)
		if err != nil {
			return err
		}
		starter, err := opa.NewStarter(servers)
		for _, name := range opa.StarterFiles {
			if err == nil {
				err = createFile(filepath.Join(dir, name), starter.Files[name])
			}
		}
		if err != nil {
			return failure{1, err}
		}
		// Clients start servers in folders of their own choosing.
		absolute, _ := filepath.Abs(dir) // these paths have just been used
		forClient := flags.Flags
		if forClient.File != "" {
			forClient.File, _ = filepath.Abs(forClient.File)
		}
		return printText(cmd.OutOrStdout(), fmt.Sprintf(`Wrote %s and its tests. It allows %s, and asks about %s.
Edit it, then:
  mcphost policy test %[4]s
  mcphost policy check --policy %[4]s %[5]s
In your client's config:
  mcphost --policy %[6]s %[7]s`, filepath.Join(dir, opa.StarterFiles[0]), counted(starter.Readers, "reader"),
			counted(starter.Others, "other tool"), shellWord(dir), serverWords(flags.Flags), shellWord(absolute), serverWords(forClient)))
	}
	return cmd
}

// serverWords names the server as the command line did, but leaves credentials for the user to fill in.
func serverWords(flags config.Flags) string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, shellWord(value))
			}
		}
	}
	add("--name", flags.Name)
	add("--config", flags.File)
	add("--server", flags.Servers...)
	if flags.URL != "" && secrets.MaskURL(flags.URL) != flags.URL {
		flags.URL = "URL"
	}
	add("--url", flags.URL)
	add("--transport", flags.Transport)
	for _, header := range flags.Headers {
		name, _, _ := strings.Cut(header, ":")
		add("--header", name+": VALUE")
	}
	if flags.AllowHTTP {
		words = append(words, "--allow-http")
	}
	if len(flags.Command) > 0 {
		words = append(words, "--")
	}
	for _, word := range flags.Command {
		words = append(words, shellWord(word))
	}
	return strings.Join(words, " ")
}

// createFile writes a file of the user's project, and fails if it exists.
func createFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
