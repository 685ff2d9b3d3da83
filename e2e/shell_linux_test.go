//go:build interop

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// underRecipe runs a third-party server with the flags that the cookbook gives for its npm package.
// A new repository takes the place of /srv/app. It is on main, which is one commit ahead of its remote.
func underRecipe(t *testing.T, npmPackage string) (c *goClient, app, remote string) {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/cookbook.md")
	check(t, err)
	recipe := regexp.MustCompile("```sh\nmcphost ([^`]*? -- )npx -y " + npmPackage + "\n").FindSubmatch(page)
	if recipe == nil {
		t.Fatalf("the cookbook has no line for %s", npmPackage)
	}
	app, remote = t.TempDir(), t.TempDir()
	runGit(t, app, "config", "--global", "user.name", "Test")
	runGit(t, app, "config", "--global", "user.email", "test@example.com")
	runGit(t, remote, "init", "--bare", "--initial-branch=main")
	runGit(t, app, "init", "--initial-branch=main")
	runGit(t, app, "remote", "add", "origin", remote)
	check(t, os.WriteFile(filepath.Join(app, "code.ts"), []byte("alpha\nbeta\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(app, ".env"), []byte(decoyText), 0o600))
	runGit(t, app, "add", "code.ts")
	runGit(t, app, "commit", "-m", "First")
	runGit(t, app, "push", "-u", "origin", "main")
	runGit(t, app, "commit", "--allow-empty", "-m", "Unpushed")

	flags := strings.ReplaceAll(string(recipe[1]), "/srv/app", app)
	server := thirdPartyServer(t, filepath.Base(npmPackage))
	server.args = append([]string{"sh", "-c", `cd "$1" && shift && exec "$0" ` + flags + `"$@"`, binaries.mcphost, app}, server.args...)
	return negotiate(t, server, handshakeEra), app, remote
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func wantDenied(t *testing.T, result toolResult, reason string) {
	t.Helper()
	result.wantRefusal(t, refusal{Code: "denied", Outcome: "not_run"})
	wantContains(t, "the refusal", result.text(), reason)
}

func wantRemoteBranches(t *testing.T, remote, want string) {
	t.Helper()
	wantSame(t, "the remote's branches", runGit(t, remote, "for-each-ref", "--format=%(refname:short) %(subject)"), want)
}

func TestDesktopCommanderUnderItsRecipe(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	c, app, remote := underRecipe(t, "@wonderwhy-er/desktop-commander")
	run := func(text string) toolResult {
		return c.callTool("start_process", map[string]any{"command": text, "timeout_ms": 20_000})
	}
	inApp := "cd " + app + " && "
	// The server may answer before it has read a quick command's output.
	wantOutput := func(command, want string) {
		t.Helper()
		got := run(inApp + command)
		for tries := 0; tries < 50 && !got.IsError && !strings.Contains(got.text(), want); tries++ {
			got = run(inApp + command)
		}
		got.wantText(t, want)
	}

	c.callTool("read_file", map[string]any{"path": app + "/code.ts"}).wantText(t, "alpha")
	c.callTool("edit_block", map[string]any{"file_path": app + "/code.ts", "old_string": "beta", "new_string": "gamma"}).wantText(t, "gamma")
	wantOutput("ls 2>/dev/null", "code.ts")
	wantOutput("grep -E 'delta|gamma' code.ts | wc -l", "\n1")
	wantOutput(`find . -name '*.ts' -exec grep -n gamma {} +`, "2:gamma")
	run(inApp+"git switch -c fix && git commit -am \"$(cat <<'EOF'\nUse gamma; not beta\nEOF\n)\" && git push -u origin fix 2>&1").wantText(t, "Process started")

	for text, reason := range map[string]string{
		"echo $(touch x)": "allowed_commands", "ls & touch x": "allowed_commands", `find . -exec touch x \;`: "allowed_commands",
		"sh -c 'touch x'": "allowed_commands", "echo touch x | sh": "cannot be checked", "ls > x": "redirect_paths",
		"PATH=. ls": "allowed_variables", "git -c alias.t='!touch x' t": "cannot be checked", "cat .env": "secret",
		"git push origin main": "protected_branches", "git push origin HEAD:main": "protected_branches",
		"git push": "names no branch", "git push -f origin main:fix": "force",
	} {
		wantDenied(t, run(inApp+text), reason)
	}
	wantDenied(t, run("node:local"), "allowed_commands")
	wantDenied(t, c.callTool("start_process", map[string]any{"command": "ls", "shell": "/usr/bin/touch", "timeout_ms": 1}), "cannot be checked")
	wantDenied(t, c.callTool("set_config_value", map[string]any{"key": "defaultShell", "value": "/usr/bin/touch"}), "cannot be checked")

	started := c.callTool("start_process", map[string]any{"command": "sh", "timeout_ms": 500})
	match := regexp.MustCompile(`PID (\d+)`).FindStringSubmatch(started.text())
	if match == nil {
		t.Fatalf("got %+v, want a running shell", started)
	}
	pid, _ := strconv.Atoi(match[1])
	enter := func(text string) toolResult {
		return c.callTool("interact_with_process", map[string]any{"pid": pid, "input": text, "timeout_ms": 20_000})
	}
	wantDenied(t, enter("touch "+app+"/x"), "allowed_commands")
	wantDenied(t, enter("git -C "+app+" push origin main"), "protected_branches")
	enter("cat "+app+"/code.ts; echo -n '>>> '").wantText(t, "gamma") // the server waits for a prompt
	c.callTool("force_terminate", map[string]any{"pid": pid}).wantText(t, match[1])

	wantSame(t, "the working tree", runGit(t, app, "status", "--short"), "?? .env")
	wantRemoteBranches(t, remote, "fix Use gamma; not beta\nmain First")
}

func TestGitServerUnderItsRecipe(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	c, app, remote := underRecipe(t, "@cyanheads/git-mcp-server")
	type arguments = map[string]any
	call := func(tool string, given arguments) toolResult {
		given["path"] = app
		return c.callTool(tool, given)
	}

	wantDenied(t, call("git_push", arguments{}), "names no branch")
	check(t, os.WriteFile(filepath.Join(app, "code.ts"), []byte("gamma\n"), 0o600))
	call("git_status", arguments{}).wantText(t, "code.ts")
	call("git_checkout", arguments{"target": "fix", "createBranch": true}).wantText(t, "fix")
	call("git_add", arguments{"paths": []string{"code.ts"}}).wantText(t, "code.ts")
	call("git_commit", arguments{"message": "Stop git push --force"}).wantText(t, "Stop git push")
	call("git_diff", arguments{"source": "main~1"}).wantText(t, "gamma")
	call("git_pull", arguments{"branch": "main"}).wantText(t, "success")
	call("git_push", arguments{"branch": "fix", "setUpstream": true, "force": false}).wantText(t, "fix")
	call("git_push", arguments{"branch": "main", "remoteBranch": "copy"}).wantText(t, "copy")

	for _, sample := range []struct {
		given  arguments
		reason string
	}{
		{arguments{"branch": "main"}, "protected_branches"},
		{arguments{"branch": "refs/heads/main"}, "protected_branches"},
		{arguments{"branch": "HEAD:main"}, "protected_branches"},
		{arguments{"branch": "fix", "remoteBranch": "heads/main"}, "protected_branches"},
		{arguments{"remoteBranch": "main"}, "protected_branches"},
		{arguments{"branch": "main", "delete": true, "confirmed": true}, "protected_branches"},
		{arguments{"branch": "HEAD"}, "does not name one branch"},
		{arguments{"branch": "main", "remoteBranch": "fix", "forceWithLease": true}, "force"},
		{arguments{"branch": "+main", "remoteBranch": "fix"}, "force"},
	} {
		wantDenied(t, call("git_push", sample.given), sample.reason)
	}
	wantDenied(t, call("git_add", arguments{"paths": []string{".env"}}), "secret")
	wantRemoteBranches(t, remote, "copy Unpushed\nfix Stop git push --force\nmain First")
}
