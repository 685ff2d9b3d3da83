package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
)

func policyBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build DIR --key FILE -o FILE",
		Short: "Test a policy, and pack it into a signed bundle",
		Long: `Run the tests of the policy in DIR, and pack its rules and data into a signed
bundle, in OPA's format. Put the bundle on any web server, and give its URL as a
policy source, with the public key as "bundle_key". The file is replaced in one
step, so you can write it where it is served.

The exit status is 1 if a test fails, and 2 if the policy does not load. In both
cases nothing is written.`,
		Example: "  mcphost policy build policy/ --key private.pem -o live.tar.gz",
		Args:    cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	key := flags.String("key", "", "sign with the RSA or ECDSA private key in `FILE`")
	output := flags.StringP("output", "o", "", "write the bundle to `FILE`")
	revision := flags.String("revision", "", "call this version `NAME` in status reports and logs (default: a digest of DIR)")
	var given serverFlags
	flags.StringArrayVar(&given.settings, "set", nil, "give the tests a setting as `KEY=VALUE`; it is not put in the bundle (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder := args[0]
		if *key == "" || *output == "" {
			return fmt.Errorf("give the private key and the file to write; the form is: %s", cmd.UseLine())
		}
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a file; give the folder that holds the policy", folder)
		}
		parsed, err := given.parse()
		if err != nil {
			return err
		}
		if err := testBeforeBuilding(cmd, opa.TestOptions{Paths: args, Settings: parsed.Settings}); err != nil {
			return err
		}
		archive, revision, err := opa.Build(folder, *key, *revision)
		if err != nil {
			return err
		}
		if err := cmp.Or(state.WriteFile(*output, archive), os.Chmod(*output, 0o644)); err != nil { // for a web server to read
			return failure{1, fmt.Errorf("cannot write %s: %w", *output, err)}
		}
		return printText(cmd.OutOrStdout(), fmt.Sprintf("Wrote %s, revision %s.", *output, revision))
	}
	return cmd
}

func testBeforeBuilding(cmd *cobra.Command, options opa.TestOptions) error {
	reports, err := opa.RunTests(cmd.Context(), options)
	if err != nil {
		return err
	}
	if len(reports) > 1 {
		return fmt.Errorf("%s holds several policies, and a bundle holds one; build each of their folders", options.Paths[0])
	}
	counts, problems := tallyTests(reports)
	if err := errors.Join(printText(cmd.OutOrStdout(), describeTests(reports, counts)), problems); err != nil {
		return err
	}
	if counts[opa.Failed]+counts[opa.Errored] > 0 {
		return failure{1, errors.New("no bundle was written, since a test fails")}
	}
	return nil
}
