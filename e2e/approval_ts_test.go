//go:build interop

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func (c *tsClient) willDecide(decision string) {
	c.do("answer", object{"elicitation/create": object{"action": "accept", "content": object{"decision": decision, "name": "Ada"}}})
}

func TestMoveFileIsApprovedAndRejected(t *testing.T) {
	t.Parallel()
	withEachSDK(t, func(t *testing.T, s sdk) {
		dir := realTempDir(t)
		check(t, os.WriteFile(filepath.Join(dir, "a"), []byte("text"), 0o600))
		c := connectTS(t, s, hosted(npmServer(t, "server-filesystem", dir), policyFlag(t, askEveryCall)))
		move := func() toolResult {
			return c.callTool("move_file", object{"source": dir + "/a", "destination": dir + "/b"})
		}

		c.willDecide("reject")
		move().wantRefusal(t, refusal{Code: "approval_declined", Outcome: "not_run"})
		wantFiles(t, dir, map[string]string{"a": "text"})
		c.willDecide("once")
		move().wantText(t, "Successfully moved")
		wantFiles(t, dir, map[string]string{"b": "text"})
		wantContains(t, "the prompt", c.do("asked", nil), `\"destination\": \"`+dir+`/b\"`)
		c.finish()
	})
}

func TestTypeScript2ApprovesIn2026(t *testing.T) {
	t.Parallel()
	c := connectTS(t, ts2Auto, hosted(referenceServer(), policyFlag(t, askEveryCall)))
	wantSame(t, "the protocol", c.do("getNegotiatedProtocolVersion", nil), `"2026-07-28"`)
	c.willDecide("reject")
	c.callTool("test_simple_text", nil).wantRefusal(t, refusal{Code: "approval_declined", Outcome: "not_run"})
	c.willDecide("once")
	c.callTool("test_input_required_result_elicitation", nil).wantText(t, "Hello, Ada!")
	c.finish()
}

func TestMoveFileIsApprovedByHand(t *testing.T) {
	t.Parallel()
	dir := realTempDir(t)
	check(t, os.WriteFile(filepath.Join(dir, "a"), []byte("text"), 0o600))
	c := &tsClient{process: start(t, command{args: []string{"node", filepath.Join("peers", "driver.mjs")}})}
	c.do("connect", object{"sdk": ts1, "replies": object{}, "command": hosted(npmServer(t, "server-filesystem", dir), policyFlag(t, askEveryCall)).args})
	move := func() toolResult {
		return c.callTool("move_file", object{"source": dir + "/a", "destination": dir + "/b"})
	}

	result := move()
	result.wantRefusal(t, refusal{Code: "approval_required", Outcome: "not_run"})
	wantFiles(t, dir, map[string]string{"a": "text"})
	wantContains(t, "the list", inHome(t, c.home, "approvals"), dir+"/b")
	inHome(t, c.home, "approve", "--yes", result.Meta.Refusal.ApprovalID)
	move().wantText(t, "Successfully moved")
	wantFiles(t, dir, map[string]string{"b": "text"})
	c.finish()
}
