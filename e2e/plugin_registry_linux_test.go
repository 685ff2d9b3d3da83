//go:build interop

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// The port is free in an isolated test.
const registryHost = "127.0.0.1:5000"

// serveRegistry starts Debian's docker-registry, which keeps its files in the workshop.
func (w *workshop) serveRegistry(moreConfig string) (stop func()) {
	w.t.Helper()
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nhttp: {addr: %q}\nstorage: {filesystem: {rootdirectory: %q}}\n%s", registryHost, w.dir+"/registry", moreConfig)
	check(w.t, os.WriteFile(w.dir+"/registry.yml", []byte(config), 0o600))
	p := start(w.t, command{args: []string{"docker-registry", "serve", w.dir + "/registry.yml"}})
	stop = func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
		<-p.exited
	}
	w.t.Cleanup(stop)
	eventually(w.t, "the registry to listen", func() bool {
		conn, err := net.Dial("tcp", registryHost)
		return err == nil && conn.Close() == nil
	})
	return stop
}

// shippingCommands returns those of the guide, for the registry on loopback.
func shippingCommands(t *testing.T) (push, add string) {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/write-a-plugin.md")
	check(t, err)
	local := strings.ReplaceAll(string(page), "registry.example.com", registryHost)
	push, add = regexp.MustCompile(`(?m)^oras push .*`).FindString(local), regexp.MustCompile(`(?m)^mcphost plugin add 127.*`).FindString(local)
	if push == "" || add == "" {
		t.Fatal("the guide does not say how to push and add a plugin")
	}
	return push + " --plain-http", add
}

func TestAPluginIsShipped(t *testing.T) {
	t.Parallel()
	if !isolateWorkshop(t) {
		return
	}
	w := newWorkshop(t)
	push, add := shippingCommands(t)
	w.run(`mcphost plugin new . --lang c && make && cp plugin.wasm head.wasm && mkdir files && echo 'Bluebird ships' > files/plans`)
	digest := strings.Fields(w.run("sha256sum head.wasm"))[0]
	stop := w.serveRegistry("")
	manifestDigest := regexp.MustCompile(`Digest: (sha256:\w+)`).FindStringSubmatch(w.run(push))[1]

	entry := strings.TrimSpace(w.run(add + " --json"))
	added := decode[struct{ Path, SHA256 string }](t, entry)
	wantSame(t, "the pin", added.SHA256, digest)
	wantContains(t, "adding by digest", w.run(add+"@"+manifestDigest+" --sha256 "+digest), entry)
	wantContains(t, "the compiled code", w.run(`find "$MCPHOST_HOME/cache/plugins" -type f`), "metered.wasm")
	w.wantFailure("does not have it", add+".1")

	t.Run("over https", func(t *testing.T) {
		site := httptest.NewTLSServer(http.FileServer(http.Dir(w.dir)))
		defer site.Close()
		check(t, os.WriteFile(w.dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
		const addURL = `SSL_CERT_FILE=ca.pem mcphost plugin add "$1" --sha256 "$2"`
		wantContains(t, "the entry", w.run(addURL, site.URL+"/head.wasm", digest), entry)
		w.wantFailure("64 hexadecimal digits", addURL, site.URL+"/head.wasm", "")
		// The header of a module, with nothing in it.
		w.run(`printf '\0asm\1\0\0\0' > empty.wasm`)
		w.wantFailure("not the one given with --sha256", addURL, site.URL+"/empty.wasm", digest)
		w.wantFailure("export", `SSL_CERT_FILE=ca.pem mcphost plugin add "$1"`, site.URL+"/empty.wasm")
	})

	// With credentials, which this registry wants as bcrypt.
	stop()
	password := rand.Text()
	w.run(`perl -e 'print "me:", crypt($ARGV[0], q($2y$05$) . "a" x 21 . "u"), "\n"' "$1" > htpasswd`, password)
	stop = w.serveRegistry(fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", w.dir+"/htpasswd"))
	w.wantFailure("docker login "+registryHost, add)
	w.run(`printf %s "$1" | oras login --plain-http --username me --password-stdin `+registryHost, password)
	wantContains(t, "docker's file", w.run("cat ~/.docker/config.json"), base64.StdEncoding.EncodeToString([]byte("me:"+password)))
	wantContains(t, "adding as a user", w.run(add), entry)

	// The registry serves what is on its disk, without checking it.
	const alter = `printf X | dd of="$1" bs=1 seek=100 conv=notrunc`
	w.run(alter, filepath.Join("registry/docker/registry/v2/blobs/sha256", digest[:2], digest, "data"))
	w.wantFailure("has been altered", add)
	wantSame(t, "the stored plugins", w.run(`find "$MCPHOST_HOME/plugins" -mindepth 1 -not -type d`), added.Path+"\n")

	stop()
	w.run(`printf %s "$1" > "$MCPHOST_HOME/config.jsonc"`, `{"mcphost": {"plugins": [`+entry+`]}}`)
	const read = `mcphost call read_text_file '{"path": "plans"}' -- "$1" files`
	server := inRepository(t, "e2e/peers/node_modules/.bin/mcp-server-filesystem")
	wantContains(t, "the file", w.run(read, server), "[REDACTED:plugin.hidden:")
	w.run(alter, added.Path)
	w.wantFailure("not the one in the config", read, server)
}
