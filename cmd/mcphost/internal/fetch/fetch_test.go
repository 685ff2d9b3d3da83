package fetch

import (
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const module = wasmMagic + "\x01\x00\x00\x00"

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func wantModule(t *testing.T, source, pin, name string) {
	t.Helper()
	m, err := Get(t.Context(), source, pin)
	if err != nil || m.Name != name || string(m.Binary) != module || m.SHA256 != sum(module) {
		t.Errorf("%s: got %q, %v; want the module as %s", source, m, err, name)
	}
}

func wantRefused(t *testing.T, source, pin, cause string) string {
	t.Helper()
	_, err := Get(t.Context(), source, pin)
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("%s: got %v, want %s", source, err, cause)
	}
	return err.Error()
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/missing":
			http.NotFound(w, r)
		case "/page":
			fmt.Fprint(w, "<html>")
		case "/moved.wasm":
			http.Redirect(w, r, "/0123", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/huge":
			w.Header().Set("Content-Length", strconv.Itoa(maxModuleBytes+1))
		case "/cut":
			w.Header().Set("Content-Length", "100")
			fallthrough
		default:
			fmt.Fprint(w, module)
		}
	}))
	defer server.Close()

	wantModule(t, server.URL+"/v1/head.wasm?a=b", "", "head")
	wantModule(t, " "+server.URL+"/moved.wasm\n", "SHA256:"+strings.ToUpper(sum(module)), "moved")
	wantModule(t, server.URL, sum(module), "plugin")
	wantModule(t, server.URL+"/..%5C..%5Ca%20$b=.wasm", "", "a__b")

	wantRefused(t, server.URL+"/a.wasm", sum("other"), "its SHA-256 is "+sum(module))
	for _, pin := range []string{sum(module)[:62], "sha256:", " "} {
		wantRefused(t, server.URL+"/a.wasm", pin, "64 hexadecimal digits")
	}
	wantRefused(t, server.URL+"/a.wasm#sha256="+sum("other"), "", "give a digest with --sha256")
	token := rand.Text()
	for path, cause := range map[string]string{
		"/missing": "404 Not Found", "/page": "not a WebAssembly module", "/loop": "10 redirects", "/huge": "larger than 128 MiB", "/cut": "broke off",
	} {
		if err := wantRefused(t, server.URL+path+"?token="+token, "", cause); strings.Contains(err, token) {
			t.Errorf("the error shows the token: %v", err)
		}
	}
}

func TestAnEndlessDownloadIsCutOff(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 128 MiB")
	}
	var bomb strings.Builder
	zipper := gzip.NewWriter(&bomb)
	fmt.Fprint(zipper, strings.Repeat("0", 1<<20))
	zipper.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, strings.Repeat(bomb.String(), 1024))
	}))
	defer server.Close()
	wantRefused(t, server.URL, "", "larger than 128 MiB")
}

func TestAnUnknownCertificateIsRefused(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	wantRefused(t, server.URL+"/a.wasm", "", "certificate")
	wantRefused(t, server.Listener.Addr().String()+"/a:1", "", "certificate")
}

type noNetwork struct{}

var errSent = errors.New("sent")

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errSent }

func TestWhereADownloadMayLead(t *testing.T) {
	for _, c := range []struct {
		start, next string
		sent        bool
	}{
		{"a.test", "https://b.test", true},
		{"a.test", "http://a.test", false},
		{"a.test", "http://127.0.0.1", false},
		{"a.test", "https://LOCALHOST:1", false},
		{"localhost", "http://[::1]:1", true},
		{"127.0.0.1", "http://localhost.test", false},
	} {
		transport := guardedTransport{noNetwork{}, isLoopback(c.start)}
		if _, err := transport.RoundTrip(httptest.NewRequest(http.MethodGet, c.next, nil)); errors.Is(err, errSent) != c.sent { //nolint:bodyclose // there is none
			t.Errorf("from %s to %s: %v", c.start, c.next, err)
		}
	}
}

func TestWhatIsNoSource(t *testing.T) {
	for _, source := range []string{"head", "head.wasm", "team/head:1", "./head.wasm", "../a/head.wasm", "/tmp/head.wasm", "file:///head.wasm", "https://"} {
		wantRefused(t, source, "", "a source is an https URL")
	}
	wantRefused(t, "me:"+rand.Text()+"@localhost/head", "", "cannot add localhost/head: a source is")
	wantRefused(t, "./fetch.go", "", "already on this machine")
}

func layer(mediaType, title, content string) string {
	return fmt.Sprintf(`{"mediaType":%q,"digest":"sha256:%s","size":%d,"annotations":{"org.opencontainers.image.title":%q}}`, mediaType, sum(content), len(content), title)
}

// The tests in e2e use a real registry. This one sends what that would not.
func TestRegistry(t *testing.T) {
	const tar = "application/vnd.oci.image.layer.v1.tar"
	wasm, password := layer("application/wasm", "", module), rand.Text()
	layers := map[string]string{
		"latest":    wasm,
		"untyped":   layer("text/markdown", "README.md", "x") + "," + layer(tar, "p.wasm", module),
		"image":     layer(tar, "", module),
		"two":       wasm + "," + wasm,
		"altered":   layer("application/wasm", "", wasmMagic+"1234"),
		"shortened": layer("application/wasm", "", module+"1234"),
		"huge":      strings.Replace(wasm, `"size":8`, `"size":9000000000`, 1),
		"md5":       strings.Replace(wasm, "sha256:", "md5:", 1),
	}
	manifest := func(tag string) string { return `{"schemaVersion":2,"layers":[` + layers[tag] + `]}` }
	var server *httptest.Server
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		tag := filepath.Base(r.URL.Path)
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		switch {
		case tag == "token" && given == password:
			fmt.Fprint(w, `{"token":"granted"}`)
		case tag == "token", strings.Contains(r.URL.Path, "/private/") && r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("Www-Authenticate", `Bearer realm="`+server.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/"):
			fmt.Fprint(w, module)
		case strings.HasPrefix(tag, "sha256:"):
			w.Header().Set("Docker-Content-Digest", tag)
			fmt.Fprint(w, manifest("latest"))
		case layers[tag] == "":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, manifest(tag))
		}
	}))
	defer server.Close()
	host, docker := server.Listener.Addr().String(), t.TempDir()
	t.Setenv("DOCKER_CONFIG", docker)

	for _, source := range []string{host + "/team/head", "oci://" + host + "/head:untyped", host + "/head:1@sha256:" + sum(manifest("latest"))} {
		wantModule(t, source, sum(module), "head")
	}
	for reference, cause := range map[string]string{
		":image": "holds 0 wasm files", ":two": "holds 2 wasm files", ":altered": "altered", ":shortened": "altered", ":huge": "larger than",
		":md5": "no digest that can be checked", ":absent": "does not have it", "@sha256:" + sum("another manifest"): "altered",
	} {
		wantRefused(t, host+"/head"+reference, "", cause)
	}

	wantRefused(t, host+"/private/head", "", "docker login "+host)
	config := filepath.Join(docker, "config.json")
	write(t, config, fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:"+password))))
	wantModule(t, host+"/private/head", "", "head")

	// A damaged entry may still be a password.
	write(t, config, fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte(password))))
	if err := wantRefused(t, host+"/private/head", "", "docker's credentials cannot be read"); strings.Contains(err, password) {
		t.Errorf("the error shows the password: %v", err)
	}
	wantModule(t, host+"/head", "", "head")
}

func TestStore(t *testing.T) {
	folder, m := t.TempDir(), Module{Name: "head", SHA256: sum(module), Binary: []byte(module)}
	errBad := errors.New("bad")
	accept, refuse := func(string) error { return nil }, func(string) error { return errBad }

	_, err := m.Store(folder, refuse)
	if left, _ := os.ReadDir(folder); !errors.Is(err, errBad) || len(left) != 0 {
		t.Errorf("a refused module gave %v, and left %v", err, left)
	}
	path, _ := m.Store(folder, accept)
	write(t, path, []byte("damaged"))
	_, _ = m.Store(folder, accept) // the file shows the outcome
	_, _ = m.Store(folder, refuse) // as under tighter limits; a config may name the file by now
	if got, err := os.ReadFile(path); string(got) != module || filepath.Base(path) != "head.wasm" {
		t.Errorf("%s holds %q, %v", path, got, err)
	}
}
