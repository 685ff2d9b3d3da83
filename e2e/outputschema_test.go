//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The SDKs throw if a tool with an outputSchema gives a result that does not
// fit it, and the model would then never learn the reason.
func TestRefusalNeverMakesAClientThrow(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		dir := realTempDir(t)
		files := map[string]string{
			"plain": "hello", "forbidden": "", "unlucky": "", "classified": "top secret", "large": strings.Repeat("x", 200_000),
		}
		for name, text := range files {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		c := connectTS(t, s, hosted(npmServer(t, "server-filesystem", dir), "--limit=message_bytes=128KiB",
			policyFlag(t, `package mcphost.call
				deny contains "not that file" if endswith(input.arguments.path, "/forbidden")
				deny contains "never reached" if {
					endswith(input.arguments.path, "/unlucky")
					to_number(input.arguments.path) > 0
				}`),
			policyFlag(t, `package mcphost.result
				deny contains "not that text" if contains(input.texts[_], "top secret")`)))
		if c.listTools()["read_text_file"].OutputSchema == nil {
			t.Fatal("read_text_file has no outputSchema, so this test shows nothing")
		}

		read := func(name string) toolResult { return c.callTool("read_text_file", object{"path": dir + "/" + name}) }
		read("forbidden").wantRefusal(t, refusal{Code: "denied", Outcome: "not_run", Reasons: []string{"not that file"}})
		read("classified").wantRefusal(t, refusal{Code: "denied", Outcome: "ran", Reasons: []string{"not that text"}})
		read("unlucky").wantRefusal(t, refusal{Code: "policy_error", Outcome: "not_run"})
		read("large").wantRefusal(t, refusal{Code: "limit", Limit: "message_bytes", Outcome: "ran"})
		c.callTool("read_text_file", object{"PATH": dir + "/plain"}).wantRefusal(t, refusal{Code: "invalid", Outcome: "not_run"})
		read("plain").wantText(t, "hello")
		c.finish()
	})
}
