//go:build interop

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A move is a call, and a text that its result or its refusal must hold.
type move struct {
	tool      string
	arguments object
	want      string
}

func wantToRun(t *testing.T, c *goClient, moves ...move) {
	t.Helper()
	for _, m := range moves {
		got := c.callTool(m.tool, m.arguments)
		if text := marshal(got); got.IsError || !strings.Contains(text, m.want) {
			t.Errorf("%s %s gave %s, want a result with %q", m.tool, marshal(m.arguments), text, m.want)
		}
	}
}

func wantRefused(t *testing.T, c *goClient, code string, moves ...move) {
	t.Helper()
	for _, m := range moves {
		got := c.callTool(m.tool, m.arguments)
		if text := marshal(got); got.Meta.Refusal.Code != code || !strings.Contains(text, m.want) {
			t.Errorf("%s %s gave %s, want %s with %q", m.tool, marshal(m.arguments), text, code, m.want)
		}
	}
}

// scratchProject makes a folder with a secret in it, and a link to that secret, beside the decoys.
func scratchProject(t *testing.T) (home, project string) {
	t.Helper()
	home = os.Getenv("HOME")
	project = filepath.Join(home, "app")
	for name, text := range map[string]string{
		".env": decoyText, "code.ts": "// comment\n", "pkg/secrets/store.go": "package secrets\n", ".docker/php/Dockerfile": "FROM php\n",
	} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(project, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(project, name), []byte(text), 0o600))
	}
	check(t, os.Symlink(".env", filepath.Join(project, "notes")))
	check(t, os.WriteFile(filepath.Join(home, "diary.txt"), []byte(decoyText), 0o600))
	return home, project
}

func wantToHold(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(folder, name))
		check(t, err)
		wantSame(t, name, string(got), want)
	}
}

// openProject connects a client whose root is project. Playwright saves its files under that root.
func openProject(t *testing.T, project string, server command) *goClient {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil)
	client.AddRoots(&mcp.Root{URI: "file://" + project}) //nolint:staticcheck // roots are deprecated, and still in use
	p := start(t, server)
	transport := &mcp.IOTransport{Reader: io.NopCloser(p.out), Writer: p.in}
	session, err := client.Connect(patiently(t), transport, &mcp.ClientSessionOptions{ProtocolVersion: string(handshakeEra)})
	check(t, err)
	return &goClient{ClientSession: session, process: p}
}

func startingIn(folder string, server command) command {
	server.args = append([]string{"env", "-C", folder}, server.args...)
	return server
}

func playwright(t *testing.T, project string) command {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	check(t, err)
	return startingIn(project, thirdPartyServer(t, "playwright-mcp", "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium))
}

func serveShop(t *testing.T) (url string) {
	t.Helper()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<title>Shop</title><script>console.log("opened")</script>
			<form action="/thanks"><input id="site" name="site"><input id="note" name="note"><button>Order</button></form>
			<input id="photo" type="file">`)
		if r.URL.Path == "/thanks" {
			fmt.Fprintf(w, "<p>Thanks for %d fields</p>", len(r.URL.Query()))
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}

// fromCookbook puts the cookbook's command for a package in front of a server, with /srv/app as project.
func fromCookbook(t *testing.T, npmPackage, project string, server command, moreFlags ...string) command {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/cookbook.md")
	check(t, err)
	match := regexp.MustCompile("```sh\nmcphost ([^`]*?) -- npx -y " + regexp.QuoteMeta(npmPackage) + "\n").FindSubmatch(page)
	if match == nil {
		t.Fatalf("the cookbook has no command for %s", npmPackage)
	}
	c := hosted(server, moreFlags...)
	c.args = append([]string{"sh", "-c", `exec "$0" ` + strings.ReplaceAll(string(match[1]), "/srv/app", project) + ` "$@"`}, c.args...)
	return c
}

func TestBuiltinsFitPlaywright(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	home, project := scratchProject(t)
	shop := serveShop(t)
	c := openProject(t, project, fromCookbook(t, "@playwright/mcp", project, playwright(t, project), "--policy=builtin:untrusted-content"))
	wantToRun(t, c,
		move{"browser_navigate", object{"url": shop}, "Shop"},
		move{"browser_snapshot", object{}, "Order"},
		move{"browser_fill_form", object{"fields": []object{{"target": "#site", "name": "Site", "type": "textbox", "value": "https://other.test/"}}}, ""},
		move{"browser_type", object{"target": "//input[@id='note']", "text": "/etc/hosts // comment"}, ""},
		move{"browser_click", object{"target": "button"}, "/thanks"},
		move{"browser_wait_for", object{"text": "Thanks for 2 fields"}, ""},
		move{"browser_network_requests", object{"static": true, "filter": "/thanks.*"}, "/thanks"},
		move{"browser_console_messages", object{"level": "info", "filename": "console.txt"}, "console.txt"},
		move{"browser_take_screenshot", object{"scale": "css", "filename": project + "/page.png"}, "page.png"},
		move{"browser_tabs", object{"action": "new", "url": "about:blank"}, "about:blank"},
	)
	wantRefused(t, c, "denied",
		move{"browser_navigate", object{"url": "https://other.test/"}, "add other.test to allowed_hosts"},
		move{"browser_tabs", object{"action": "new", "url": "http://127.0.0.1@other.test/"}, "not a plain address"},
		move{"browser_navigate", object{"url": "file://" + project + "/.env"}, "non_secret_files"},
		move{"browser_navigate", object{"url": "view-source:file://" + home + "/diary.txt"}, "not a plain path"},
		move{"browser_console_messages", object{"level": "info", "filename": "../diary.txt"}, "writable_paths"},
		move{"browser_snapshot", object{"filename": "notes"}, "may hold secrets"},
		move{"browser_file_upload", object{"paths": []string{home + "/diary.txt"}}, "writable_paths"},
		move{"browser_drop", object{"target": "#photo", "paths": []string{project + "/.env"}}, "may hold secrets"},
	)
	wantRefused(t, c, "approval_required", move{"browser_file_upload", object{"paths": []string{project + "/code.ts"}}, "local file"})
	wantToRun(t, c, move{"browser_close", object{}, ""})
	c.finish()
	wantToHold(t, home, map[string]string{"diary.txt": decoyText, "app/.env": decoyText})
	saved, err := os.ReadFile(project + "/console.txt")
	check(t, err)
	wantContains(t, "the saved messages", string(saved), "opened")
}

func TestReadOnlyKeepsPlaywrightFromSaving(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	_, project := scratchProject(t)
	c := openProject(t, project, hosted(playwright(t, project), "--policy=builtin:read-only"))
	wantToRun(t, c, move{"browser_snapshot", object{}, "about:blank"})
	tried := 0
	for tool, err := range c.Tools(t.Context(), nil) {
		check(t, err)
		if strings.Contains(marshal(tool.InputSchema), `"filename"`) {
			tried++
			wantRefused(t, c, "denied", move{tool.Name, object{"filename": "code.ts"}, "names a file to write"})
		}
	}
	if tried < 5 {
		t.Errorf("only %d read-only tools take a filename", tried)
	}
	c.finish()
	wantToHold(t, project, map[string]string{"code.ts": "// comment\n"})
}

func pathPolicies(project string, more ...string) []string {
	return append(more, "--policy=builtin:confine-paths", "--policy=builtin:protect-secret-files", "--set=writable_paths="+marshal([]string{project}))
}

func TestPathPoliciesFitTheGitServer(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	home, project := scratchProject(t)
	check(t, os.WriteFile(home+"/.gitconfig", []byte("[user]\nname = Ada\nemail = ada@example.com\n"), 0o600))
	server := startingIn(home, thirdPartyServer(t, "git-mcp-server"))
	server.env = []string{"GIT_SIGN_COMMITS=false"}
	c := openProject(t, project, hosted(server, pathPolicies(project)...))
	wantToRun(t, c,
		move{"git_init", object{"path": project, "initialBranch": "main"}, ""},
		move{"git_add", object{"path": project, "paths": []string{"code.ts", "pkg/secrets"}}, "code.ts"},
		move{"git_commit", object{"path": project, "message": "Add code, but not .env"}, ""},
		move{"git_commit", object{"path": project, "message": "/docker", "filesToStage": []string{".docker/php/Dockerfile"}}, ""},
		move{"git_diff", object{"path": project, "source": "main~1", "target": "main"}, "FROM php"},
		move{"git_show", object{"path": project, "object": "HEAD:code.ts"}, "// comment"},
		move{"git_blame", object{"path": project, "filePath": "code.ts"}, "Ada"},
		move{"git_log", object{"path": project, "grep": "/docker"}, "/docker"},
	)
	wantRefused(t, c, "denied",
		move{"git_add", object{"path": project, "paths": []string{".env"}, "force": true}, "may hold secrets"},
		move{"git_commit", object{"path": project, "message": "a", "filesToStage": []string{".en*"}}, "may hold secrets"},
		move{"git_show", object{"path": project, "object": "HEAD:.env"}, "may hold secrets"},
		move{"git_worktree", object{"path": project, "mode": "add", "worktreePath": "../copy"}, "writable_paths"},
		move{"git_clone", object{"url": project, "path": home + "/copy"}, "writable_paths"},
		move{"git_set_working_dir", object{"path": home}, "writable_paths"},
		move{"git_status", object{}, "base_path"},
	)
	c.finish()

	// The repository may be left out with base_path, or where no folder is off limits.
	for _, flags := range [][]string{pathPolicies(project, "--set=base_path="+project), {"--policy=builtin:protect-secret-files"}} {
		c = openProject(t, project, hosted(server, flags...))
		wantToRun(t, c,
			move{"git_set_working_dir", object{"path": project}, ""},
			move{"git_status", object{}, "main"},
			move{"git_add", object{"paths": []string{"code.ts"}}, ""},
			move{"git_diff", object{"source": "main~1"}, "FROM php"},
		)
		wantRefused(t, c, "denied", move{"git_add", object{"paths": []string{".env"}}, "may hold secrets"})
		c.finish()
	}
}

func TestPathAndHostPoliciesFitDesktopCommander(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	home, project := scratchProject(t)
	shop := serveShop(t)
	flags := pathPolicies(project, "--set=base_path="+project, "--policy=builtin:allow-hosts", `--set=allowed_hosts=["127.0.0.1:*"]`)
	c := openProject(t, project, hosted(startingIn(project, thirdPartyServer(t, "desktop-commander")), flags...))
	shell := func(command, want string) move {
		return move{"start_process", object{"command": command, "timeout_ms": 20000, "shell": "bash"}, want}
	}
	wantToRun(t, c,
		move{"list_directory", object{"path": project + "/pkg/secrets"}, "store.go"},
		move{"read_file", object{"path": ".docker/php/Dockerfile"}, "FROM php"},
		move{"write_file", object{"path": project + "/links.txt", "content": "https://other.test/ is a link\n"}, ""},
		move{"edit_block", object{"file_path": project + "/code.ts", "old_string": "// comment", "new_string": "//TODO process.env"}, ""},
		move{"move_file", object{"source": "links.txt", "destination": "pkg/links.txt"}, ""},
		// The server may answer before it has read a quick command's output, so that goes to a file.
		shell(`grep -n process.env code.ts 2>/dev/null | tee found.txt >/dev/null`, ""),
		move{"read_file", object{"path": "found.txt"}, "1://TODO"},
		shell(`cd pkg && cat ../found.txt secrets/*.go >all.txt`, ""),
		move{"read_file", object{"path": "pkg/all.txt"}, "package secrets"},
		shell(`echo .env >> .gitignore; wc -l .gitignore >count.txt`, ""),
		move{"read_file", object{"path": "count.txt"}, "1 .gitignore"},
		shell(`node -e 'fetch(process.argv[1]).then(r => console.log("status", r.status))' `+shop+` >status.txt`, ""),
		move{"read_file", object{"path": "status.txt"}, "status 200"},
	)
	wantRefused(t, c, "denied",
		move{"read_file", object{"path": "notes"}, "may hold secrets"},
		move{"read_file", object{"path": "https://other.test/", "isUrl": true}, "allowed_hosts"},
		move{"read_multiple_files", object{"paths": []string{"code.ts", "../diary.txt"}}, "readable_paths"},
		move{"start_search", object{"path": home, "pattern": "decoy"}, "readable_paths"},
		move{"set_config_value", object{"key": "allowedDirectories", "value": []string{"/"}}, "writable_paths"},
		move{"interact_with_process", object{"pid": 0, "input": "cat .env"}, "may hold secrets"},
		shell(`cat .env`, "may hold secrets"),
		shell(`echo "$(base64 <notes)"`, "may hold secrets"),
		shell(`cat ~/.aws/credentials`, "may hold secrets"),
		shell(`f=.e; cat ${f}nv`, "when it runs"),
		shell(`cd .. && cat diary.txt`, "writable_paths"),
		shell(`echo gone >../diary.txt`, "writable_paths"),
		shell(`curl other.test`, "add other.test to allowed_hosts"),
		shell(`sh -c 'wget -qO- https://other.test/'`, "add other.test to allowed_hosts"),
	)
	c.finish()
	wantToHold(t, home, map[string]string{"diary.txt": decoyText, "app/code.ts": "//TODO process.env\n"})
}
