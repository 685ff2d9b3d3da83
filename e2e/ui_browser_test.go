//go:build interop

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A browser is headless Chromium on the page of a running mcphost ui.
type browser struct {
	*process
	url string
}

func openUI(t *testing.T, home string) *browser {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install Chromium, as .ci/run does", err)
	}
	ui := start(t, sharingHome(command{args: []string{binaries.mcphost, "ui"}}, home))
	t.Cleanup(func() { _ = ui.cmd.Process.Kill() })
	url := strings.TrimSpace(ui.readLine())
	b := &browser{start(t, command{args: []string{"node", filepath.Join("peers", "browser.mjs"), chromium, url}}), url}
	b.do("text", "#status.live")
	return b
}

// do runs an op of peers/browser.mjs. Those that take a selector wait for a match.
func (b *browser) do(op ...string) string {
	b.t.Helper()
	b.send(marshal(op))
	answer := decode[struct{ Result, Thrown string }](b.t, b.readLine())
	if answer.Thrown != "" {
		b.t.Fatalf("%q: %s", op, answer.Thrown)
	}
	return answer.Result
}

func (b *browser) want(want string, op ...string) {
	b.t.Helper()
	if got := b.do(op...); got != want {
		b.t.Errorf("%q gave %q, want %q", op, got, want)
	}
}

func card(text string) string { return `.card:has-text("` + text + `")` }

// button matches once the button can be used.
func button(cardText, label string) string {
	return card(cardText) + ` button[aria-disabled=false]:text-is("` + label + `")`
}
