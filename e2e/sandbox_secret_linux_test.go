//go:build interop

package e2e

import (
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func init() { roles["bearer"] = runBearer }

// runBearer is a Go client that sends $TOKEN to $API.
func runBearer([]string) {
	request, _ := http.NewRequest(http.MethodGet, os.Getenv("API"), nil)
	request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
}

// serveAPI says whether it got the token, and echoes it. It returns its address, and a file of its certificate.
func serveAPI(t *testing.T, token string) (address, roots string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"api.example.test", "localhost"}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "api"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	roots = filepath.Join(t.TempDir(), "roots.pem")
	check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, got, isBasic := r.BasicAuth()
		if !isBasic {
			got = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipper := gzip.NewWriter(w)
		fmt.Fprintf(zipper, "known=%v echo=%s", got == token, got)
		zipper.Close()
	}))
	api.TLS, api.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, true
	api.StartTLS()
	t.Cleanup(api.Close)
	return api.Listener.Addr().String(), roots
}

// serveTunnel is a company's proxy, which alone knows where api.example.test is.
func serveTunnel(t *testing.T, api string) (url string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "api.example.test:443" {
			text, _ := httputil.DumpRequest(r, false)
			t.Errorf("the proxy got %s", text)
			return
		}
		far, err := net.Dial("tcp", api)
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestSandboxSecretWithRealClients(t *testing.T) {
	t.Parallel()
	if !isolateSandbox(t) {
		return
	}
	token := "t" + rand.Text()
	address, roots := serveAPI(t, token)
	_, port, _ := net.SplitHostPort(address)
	node, err := findNode22()
	check(t, err)
	for host, env := range map[string][]string{"localhost:" + port: nil, "api.example.test": {"HTTPS_PROXY=" + serveTunnel(t, address)}} {
		server := pythonServer(t)
		server.env = append([]string{"TOKEN=" + token, "API=https://" + host + "/", "SSL_CERT_FILE=" + roots}, env...)
		// Redaction would hide a token that the sandbox had let through.
		c := openProject(t, os.Getenv("HOME"), inSandbox(os.Getenv("HOME"), "api", server, "--redact=off",
			"--sandbox-secret", "TOKEN="+host, "--sandbox-read", filepath.Dir(node), "--sandbox-read", binaries.self))
		placeholder := c.callTool("run", object{"command": `printf %s "$TOKEN"`}).text()
		if everything := c.callTool("run", object{"command": "env"}).text(); len(placeholder) != len(token) || strings.Contains(everything, token) {
			t.Errorf("the server has %s", everything)
		}
		for _, client := range []string{
			`curl -sS -H "Authorization: Bearer $TOKEN" "$API"`,
			`curl -sS --http1.1 --compressed -u "me:$TOKEN" "$API"`,
			`node -e 'fetch(process.env.API, {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(console.log)'`,
			`python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request(os.environ["API"], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read())'`,
			binaries.self + " role bearer",
		} {
			wantToRun(t, c, move{"run", object{"command": client}, "known=true echo=" + placeholder})
		}
		wantToRun(t, c, move{"run", object{"command": `curl -sS -w '%{http_code}' -H "Host: other.test" -H "Authorization: Bearer $TOKEN" "$API"`}, "421"})
		c.finish()
	}
}
