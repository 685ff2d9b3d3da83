package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/lazyregexp"
)

func policyCommand() *cobra.Command {
	return commandGroup(&cobra.Command{
		Use:   "policy",
		Short: "Write, test, try and pack Rego policies",
		Example: `  mcphost policy list
  mcphost policy init policy -- npx -y some-server`,
	},
		policyListCommand(),
		policyInitCommand(),
		policyCheckCommand(),
		policyTestCommand(),
		policyReplayCommand(),
		policyShadowCommand(),
		policyBuildCommand(),
	)
}

var plainWord = lazyregexp.New(`^[\w@%+=:,./-]+$`)

// shellWord quotes text for a POSIX shell, in a command that is printed to be pasted.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
