package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// approveDetached runs mcphost approve from an orphan that the shell text detach leaves
// behind, and returns what it has printed.
func approveDetached(t *testing.T, home, id, detach string, env ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	const approve = `while [ ! -e "$OUT.go" ]; do sleep 0.02; done; "$MCPHOST" approve --yes "$ID" >"$OUT.new" 2>&1; mv "$OUT.new" "$OUT"`
	shell := exec.Command("sh", "-c", detach+`; : >"$OUT.go"; while [ ! -e "$OUT" ]; do sleep 0.02; done`)
	shell.Env = append([]string{"PATH=" + os.Getenv("PATH"), "MCPHOST_HOME=" + home, "MCPHOST=" + binaries.plain, "ID=" + id, "OUT=" + out, "APPROVE=" + approve}, env...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	check(t, shell.Run())
	text, err := os.ReadFile(out)
	check(t, err)
	return string(text)
}

func TestClientCannotApproveFromTheBackground(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs setsid")
	}
	const orphan, daemon = `(sh -c "$APPROVE" &)`, `(setsid sh -c "$APPROVE" &)`
	p := start(t, hosted(rogueServer(), policyFlag(t, askEveryCall)))
	id := askedID(t, p, "mine")
	wantContains(t, "an orphan's error", approveDetached(t, p.home, id, orphan), "ask the user")
	wantContains(t, "a marked daemon's error", approveDetached(t, p.home, id, daemon, "GEMINI_CLI=1"), "ask the user")
	askedID(t, p, "mine")

	// Nothing ties this one to the client, so it stands for a person's own script.
	if out := approveDetached(t, p.home, id, daemon); !strings.Contains(out, "Approved") {
		t.Fatalf("a script from elsewhere could not approve:\n%s", out)
	}
	p.call(2, "echo", rogueArguments{Text: "mine"})
	p.wantLine(textReply(2, "mine"))
	p.finish()
}
