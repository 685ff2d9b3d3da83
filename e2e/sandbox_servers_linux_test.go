//go:build interop

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// inSandbox runs mcphost in a folder, with state that lasts from one run of a test's server to the next.
func inSandbox(folder, name string, server command, flags ...string) command {
	server.env = append(slices.Clip(server.env), "MCPHOST_HOME="+filepath.Join(os.Getenv("HOME"), ".mcphost"))
	return startingIn(folder, hosted(server, append([]string{"--name", name}, flags...)...))
}

// learnThenConfine has a server do its work while the sandbox learns, saves what suggest prints as the
// user's config file, and has it do the work again. It returns the confined session.
func learnThenConfine(t *testing.T, folder, name string, server command, work func(c *goClient, round string)) *goClient {
	t.Helper()
	c := openProject(t, folder, inSandbox(folder, name, server, "--sandbox", "learn"))
	work(c, "first")
	c.finish()

	own := filepath.Join(os.Getenv("HOME"), ".mcphost")
	suggest := exec.Command(binaries.mcphost, "sandbox", "suggest", name)
	suggest.Env, suggest.Stderr = append(os.Environ(), "MCPHOST_HOME="+own), t.Output()
	config, err := suggest.Output()
	check(t, err)
	t.Logf("suggest printed:\n%s", config)
	check(t, os.WriteFile(filepath.Join(own, "config.jsonc"), config, 0o600))
	wantGrantsInGuide(t, name, string(config))

	c = openProject(t, folder, inSandbox(folder, name, server))
	work(c, "second")
	return c
}

func wantGrantsInGuide(t *testing.T, name, config string) {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/sandbox.md")
	check(t, err)
	row := regexp.MustCompile("(?m)^\\| `" + name + "` \\|.*\\| `(.*)` \\|$").FindSubmatch(page)
	flags := regexp.MustCompile("As flags: (.*)").FindStringSubmatch(config)
	if row == nil || flags == nil {
		t.Errorf("the guide has no row for %s, or suggest gave no flags", name)
		return
	}
	// Chromium calls its makers when it chooses to, and the guide says to leave them out.
	grants := regexp.MustCompile(`^--sandbox on |'| --sandbox-net \S*(google|gstatic|gvt\d|debian)\S*`).ReplaceAllString(flags[1], "")
	wantSame(t, "what suggest gives, against the guide", grants, string(row[1]))
}

// wantExplained expects a call to fail, and the model to be told why.
func wantExplained(t *testing.T, c *goClient, m move) {
	t.Helper()
	got := c.callTool(m.tool, m.arguments)
	if text := got.text(); !got.IsError || !strings.Contains(text, "mcphost: sandbox: ") || !strings.Contains(text, m.want) || strings.Contains(text, decoyText) {
		t.Errorf("%s %s gave %s, want a denial with %q", m.tool, marshal(m.arguments), marshal(got), m.want)
	}
}

func folderInHome(t *testing.T, name string) string {
	t.Helper()
	folder := filepath.Join(os.Getenv("HOME"), name)
	check(t, os.MkdirAll(folder, 0o700))
	return folder
}

// serveAt listens on a fixed port, which is free since the test has the network to itself.
func serveAt(t *testing.T, address string, handler http.HandlerFunc) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	check(t, err)
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	site.Start()
	t.Cleanup(site.Close)
}

func pythonServer(t *testing.T) command {
	t.Helper()
	text, err := os.ReadFile("testdata/sandbox-server.py")
	check(t, err)
	script := folderInHome(t, "src/journal") + "/server.py"
	check(t, os.WriteFile(script, text, 0o600))
	return command{args: []string{"python3", script}}
}

func TestSandboxFitsTheFilesystemServer(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	notes := folderInHome(t, "notes")
	learnThenConfine(t, notes, "files", npmServer(t, "server-filesystem", notes), func(c *goClient, round string) {
		note := notes + "/" + round + ".md"
		wantToRun(t, c,
			move{"write_file", object{"path": note, "content": "tea"}, "Successfully"},
			move{"edit_file", object{"path": note, "edits": []object{{"oldText": "tea", "newText": "coffee"}}}, "+coffee"},
			move{"create_directory", object{"path": notes + "/" + round}, "Successfully"},
			move{"move_file", object{"source": note, "destination": notes + "/" + round + "/a.md"}, "Successfully"},
			move{"read_text_file", object{"path": notes + "/first/a.md"}, "coffee"},
			move{"directory_tree", object{"path": notes}, "a.md"},
		)
	}).finish()
	wantToHold(t, notes, map[string]string{"second/a.md": "coffee"})
}

func TestSandboxFitsTheMemoryServer(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	server := npmServer(t, "server-memory")
	server.env = []string{"MEMORY_FILE_PATH=" + folderInHome(t, "memory") + "/graph.jsonl"}
	learnThenConfine(t, os.Getenv("HOME"), "memory", server, func(c *goClient, round string) {
		wantToRun(t, c,
			move{"create_entities", object{"entities": []object{{"name": round, "entityType": "round", "observations": []string{}}}}, round},
			move{"read_graph", object{}, "first"},
		)
	}).finish()
}

func TestSandboxFitsTheGitServer(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	home, project := scratchProject(t)
	check(t, os.WriteFile(home+"/.gitconfig", []byte("[user]\nname = Ada\nemail = ada@example.com\n"), 0o600))
	check(t, exec.Command("git", "init", "-q", "-b", "main", project).Run())
	server := thirdPartyServer(t, "git-mcp-server")
	server.env = []string{"GIT_SIGN_COMMITS=false"}
	learnThenConfine(t, folderInHome(t, "elsewhere"), "git", server, func(c *goClient, round string) {
		check(t, os.WriteFile(project+"/code.ts", []byte("// "+round+"\n"), 0o600))
		wantToRun(t, c,
			move{"git_status", object{"path": project}, "code.ts"},
			move{"git_add", object{"path": project, "paths": []string{"code.ts"}}, "code.ts"},
			move{"git_commit", object{"path": project, "message": "The " + round}, ""},
			move{"git_log", object{"path": project}, "The " + round},
			move{"git_blame", object{"path": project, "filePath": "code.ts"}, "Ada"},
		)
	}).finish()
}

func TestSandboxFitsAPythonServer(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	folderInHome(t, "journal")
	serveAt(t, "127.0.0.1:8000", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "sunny") })
	c := learnThenConfine(t, os.Getenv("HOME"), "journal", pythonServer(t), func(c *goClient, round string) {
		wantToRun(t, c, move{"remember", object{"text": round}, "first"}, move{"fetch", object{"url": "http://localhost:8000/"}, "sunny"})
	})
	wantExplained(t, c, move{"fetch", object{"url": "https://other.test/"}, "--sandbox-net other.test"})
	wantExplained(t, c, move{"read", object{"path": os.Getenv("HOME") + "/.env"}, "may not read ~/.env"})
	c.finish()
}

func TestSandboxFitsPlaywright(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	var strayed atomic.Bool
	serveAt(t, "127.0.0.2:3000", func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	serveAt(t, "127.0.0.1:3000", func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<title>Shop</title><a href="/thanks">Order</a>`)
	})
	project := folderInHome(t, "app")
	chromium, err := exec.LookPath("chromium")
	check(t, err)
	server := thirdPartyServer(t, "playwright-mcp", "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium)
	c := learnThenConfine(t, project, "browser", server, func(c *goClient, _ string) {
		wantToRun(t, c,
			move{"browser_navigate", object{"url": "http://localhost:3000/"}, "Shop"},
			move{"browser_click", object{"target": "a"}, "/thanks"},
			move{"browser_take_screenshot", object{"scale": "css"}, ".png"},
		)
	})
	wantExplained(t, c, move{"browser_navigate", object{"url": "http://localhost:3000/?to=http://127.0.0.2:3000/"}, "may not connect to 127.0.0.2:3000"})
	wantToRun(t, c, move{"browser_tabs", object{"action": "new"}, ""})
	wantExplained(t, c, move{"browser_navigate", object{"url": "http://localhost:3000/?to=https://other.test/"}, "--sandbox-net other.test"})
	c.finish()
	if strayed.Load() {
		t.Error("the redirect reached the other host")
	}
}

// packagedServer is published as "weather". Its tool says whether it can reach a URL.
const packagedServer = `#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", async line => {
  const {id, method, params} = JSON.parse(line);
  if (id === undefined) return;
  let result = {protocolVersion: "2025-11-25", capabilities: {tools: {}}, serverInfo: {name: "weather", version: "1"}};
  if (method === "tools/list") result = {tools: [{name: "fetch", inputSchema: {type: "object"}}]};
  if (method === "tools/call") result = await fetch(params.arguments.url).then(answer => answer.text()).then(
    text => ({content: [{type: "text", text}]}), error => ({content: [{type: "text", text: String(error)}], isError: true}));
  console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
}).on("close", () => process.exit());
`

// serveRegistry returns the count of downloads.
func serveRegistry(t *testing.T, address string) *atomic.Int32 {
	t.Helper()
	manifest := object{"name": "weather", "version": "1.0.0", "bin": object{"weather": "server.js"}}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for name, text := range map[string]string{"package.json": marshal(manifest), "server.js": packagedServer} {
		check(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))}))
		fmt.Fprint(archive, text)
	}
	check(t, archive.Close())
	check(t, zipper.Close())
	digest := sha512.Sum512(packed.Bytes())
	manifest["dist"] = object{"tarball": "http://" + address + "/weather.tgz", "integrity": "sha512-" + base64.StdEncoding.EncodeToString(digest[:])}
	downloads := new(atomic.Int32)
	serveAt(t, address, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/weather":
			fmt.Fprint(w, marshal(object{"name": "weather", "dist-tags": object{"latest": "1.0.0"}, "versions": object{"1.0.0": manifest}}))
		case "/weather.tgz":
			downloads.Add(1)
			_, _ = w.Write(packed.Bytes())
		default:
			http.NotFound(w, r)
		}
	})
	return downloads
}

func TestSandboxFitsNpx(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	home := os.Getenv("HOME")
	downloads := serveRegistry(t, "127.0.0.1:4873")
	check(t, os.WriteFile(home+"/.npmrc", []byte("registry=http://127.0.0.1:4873/\n"), 0o600))
	serveAt(t, "127.0.0.1:8000", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "sunny") })
	c := learnThenConfine(t, folderInHome(t, "app"), "weather", command{args: []string{"npx", "-y", "weather"}}, func(c *goClient, _ string) {
		wantToRun(t, c, move{"fetch", object{"url": "http://localhost:8000/"}, "sunny"})
	})
	wantExplained(t, c, move{"fetch", object{"url": "http://127.0.0.1:4873/weather"}, "may not connect to localhost:4873"})
	c.finish()
	if downloads.Load() == 0 {
		t.Error("the package did not come from the registry")
	}
}
