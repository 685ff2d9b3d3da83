package serve

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/config"
)

// issue writes a new certificate for loopback, and returns the config of a client that trusts only that one.
func issue(t *testing.T, files config.TLS) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	must(t, os.WriteFile(files.Cert, text, 0o600))
	must(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: roots}
}

func TestARenewedCertificateIsTakenUp(t *testing.T) {
	files := config.TLS{Cert: filepath.Join(t.TempDir(), "c.pem"), Key: filepath.Join(t.TempDir(), "k.pem")}
	trusting := issue(t, files)
	r := newRig(t, config.Serve{TLS: files})
	r.origin, r.client.Transport = "https://"+r.Address(), &http.Transport{TLSClientConfig: trusting, ForceAttemptHTTP2: true}
	equal(t, r.URL(), r.origin+endpointPath)
	r.ask("initialize", r.OwnKey()).want(t, 200, `"id":"owner"`)

	trusting = issue(t, files)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := tls.Dial("tcp", r.Address(), trusting)
		if err == nil {
			conn.Close()
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
