package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A command is a program to run, with the variables to add to its environment.
type command struct {
	args, env []string
}

func referenceServer() command { return command{args: []string{binaries.reference}} }

// role runs the test binary as one of roles.
func role(name string, args ...string) command {
	return command{args: append([]string{binaries.self, "role", name}, args...)}
}

// hosted puts mcphost in front of a server.
func hosted(server command, flags ...string) command {
	server.args = slices.Concat([]string{binaries.mcphost}, flags, []string{"--"}, server.args)
	return server
}

// permissive loads a policy in each package that reads all its input, allows,
// and logs that it ran.
const permissive = "--policy=testdata/permissive"

// wantJudged shows that the permissive policies were at work in every package.
func (p *process) wantJudged() {
	p.t.Helper()
	for _, name := range []string{"call", "result", "tool", "message", "launch"} {
		p.awaitLog("judged by mcphost." + name)
	}
}

// policyFlag returns the flag that loads the given Rego.
func policyFlag(t *testing.T, rego string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.rego")
	check(t, os.WriteFile(path, []byte(rego), 0o600))
	return "--policy=" + path
}
