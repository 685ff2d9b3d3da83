package egress

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/coder/websocket"
)

type secretRig struct {
	*rig
	token, placeholder string
}

// newSecretRig serves a.test, which may see the token, and b.test at the same address, which may not.
func newSecretRig(t *testing.T, handler func(r *secretRig, w http.ResponseWriter, request *http.Request)) *secretRig {
	r := &secretRig{token: "ghp_" + rand.Text() + "/+="}
	secret, err := ParseSecret("TOKEN", []string{"a.test", "localhost:8080"})
	must(t, err)
	certificate, roots := certify(t)
	r.rig = newRig(t, "b.test", Config{
		Secrets: []Secret{secret}, Folder: t.TempDir(), Command: []string{"server", "--token=" + r.token},
		Env: []string{"TOKEN=" + r.token + "\n", "COPY=Bearer " + r.token, roots},
	})
	r.placeholder = strings.TrimSpace(variable(r.Environ(), "TOKEN"))
	serve := func(w http.ResponseWriter, request *http.Request) { handler(r, w, request) }
	r.web("203.0.113.1:443", certificate, serve)
	r.web("203.0.113.1:80", nil, serve)
	r.web("127.0.0.1:8080", nil, serve)
	return r
}

func TestServerHoldsOnlyAPlaceholder(t *testing.T) {
	r := newSecretRig(t, nil)
	if given := fmt.Sprint(r.Environ(), r.Command()); strings.Contains(given, r.token) || strings.Count(given, r.placeholder) != 3 {
		t.Errorf("it is given %s", given)
	}
	want(t, "the placeholder's form", r.placeholder[:4]+fmt.Sprint(len(r.placeholder)), "ghp_"+fmt.Sprint(len(r.token)))
	for _, name := range append(bundleVariables(), nodeVariable) {
		path := variable(r.Environ(), name)
		text, err := os.ReadFile(path)
		must(t, err)
		if filepath.Dir(path) != r.Files()[0] || !bytes.HasSuffix(text, r.vault.authority.pem()) || bytes.Contains(text, []byte("PRIVATE")) {
			t.Errorf("%s is %s", name, path)
		}
		want(t, name+" keeps the former roots", bytes.Count(text, []byte("BEGIN")) == 2, name != nodeVariable)
	}
	must(t, r.Close())
	if _, err := os.Stat(r.Files()[0]); err == nil {
		t.Error("the files are left behind")
	}
}

func TestAuthoritySignsOnlyForItsHosts(t *testing.T) {
	for grant, hosts := range map[string][2]string{
		"a.test": {"a.test", "b.test 203.0.113.1 localhost"}, "*.a.test": {"www.a.test", "xa.test"},
		"localhost": {"localhost", "a.test"}, "203.0.113.1": {"203.0.113.1", "203.0.113.2 a.test"},
	} {
		parsed, _ := ParseGrant(grant)
		a, err := newAuthority([]Grant{parsed})
		must(t, err)
		roots := x509.NewCertPool()
		roots.AddCert(a.certificate)
		for host := range strings.FieldsSeq(hosts[0] + " " + hosts[1]) {
			issued, err := a.issue(host)
			must(t, err)
			leaf, _ := x509.ParseCertificate(issued.Certificate[0])
			_, err = leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
			want(t, grant+" vouches for "+host, err == nil, host == hosts[0])
		}
	}
}

func TestOnlyItsHostSeesTheSecret(t *testing.T) {
	r := newSecretRig(t, func(r *secretRig, w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		fmt.Fprint(w, strings.Contains(fmt.Sprint(request.Header, password, request.URL), r.token))
	})
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+r.placeholder))
	for _, http2 := range []bool{false, true} {
		client := r.client(http2)
		want(t, "a bearer", get(t, client, "https://a.test/", "Authorization", "Bearer "+r.placeholder), "200 true")
		want(t, "another header", get(t, client, "https://a.test/", "X-Api-Key", r.placeholder), "200 true")
		want(t, "Basic", get(t, client, "https://a.test/", "Authorization", basic), "200 true")
		want(t, "loopback", get(t, client, "http://localhost:8080/", "Authorization", basic), "200 true")
		want(t, "the URL", get(t, client, "https://a.test/?key="+r.placeholder), "200 false")
		want(t, "in the clear", get(t, client, "http://a.test/", "X-Api-Key", r.placeholder), "200 false")
		want(t, "another host", get(t, client, "http://b.test/", "X-Api-Key", r.placeholder), "200 false")
		wantIn(t, "another host is not intercepted", get(t, client, "https://b.test/"), "valid for a.test, not b.test")
		wantIn(t, "another Host", get(t, client, "https://a.test/", "Host", "b.test", "X-Api-Key", r.placeholder), "421 mcphost: sandbox:")
	}
	impostor, _ := certify(t)
	r.web("203.0.113.1:443", impostor, func(http.ResponseWriter, *http.Request) { t.Error("the impostor got a request") })
	wantIn(t, "an impostor", get(t, r.client(false), "https://a.test/", "X-Api-Key", r.placeholder), "502 mcphost: sandbox: the request to a.test:443 failed: tls:")
}

func TestCertificateIsCheckedForTheSpellingInUse(t *testing.T) {
	secret, err := ParseSecret("TOKEN", []string{"localhost:8443"})
	must(t, err)
	api := httptest.NewTLSServer(http.NotFoundHandler()) // with a certificate for 127.0.0.1
	defer api.Close()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	must(t, os.WriteFile(roots, (&authority{certificate: api.Certificate()}).pem(), 0o600))
	r := newRig(t, "", Config{Secrets: []Secret{secret}, Folder: t.TempDir(), Env: []string{"TOKEN=" + rand.Text(), "SSL_CERT_FILE=" + roots}})
	r.services["127.0.0.1:8443"] = api.Listener.Addr().String()
	wantIn(t, "by address", get(t, r.client(false), "https://127.0.0.1:8443/"), "404")
}

func TestEchoesAreSwappedBack(t *testing.T) {
	r := newSecretRig(t, func(r *secretRig, w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Link", r.token)
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Sum")
		w.Header().Set("Content-Encoding", strings.TrimPrefix(request.URL.RawQuery, "raw-"))
		var out io.Writer = w
		switch request.URL.RawQuery {
		case "gzip":
			out = gzip.NewWriter(w)
		case "deflate":
			out = zlib.NewWriter(w)
		case "raw-deflate":
			out, _ = flate.NewWriter(w, 1)
		}
		for _, b := range []byte(r.token + " " + request.Header.Get("Authorization") + " " + url.QueryEscape(r.token) + " ghp") {
			_, _ = out.Write([]byte{b})
			w.(http.Flusher).Flush()
		}
		if packer, ok := out.(io.Closer); ok {
			packer.Close()
		}
		w.Header().Set("Sum", r.token)
	})
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+r.placeholder))
	for _, http2 := range []bool{false, true} {
		for _, coding := range []string{"identity", "gzip", "deflate", "raw-deflate"} {
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				return fmt.Errorf("a hint passed: %v", header)
			}})
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://a.test/?"+coding, nil)
			request.Header.Set("Authorization", basic)
			response, err := r.client(http2).Do(request)
			must(t, err)
			body, err := io.ReadAll(response.Body)
			must(t, err)
			response.Body.Close()
			want(t, coding, string(body), r.placeholder+" "+basic+" "+r.placeholder+"000000 ghp")
			want(t, coding+" header and trailer", response.Header.Get("Link")+response.Trailer.Get("Sum"), r.placeholder+r.placeholder)
		}
		wantIn(t, "a coding that was not offered", get(t, r.client(http2), "https://a.test/?br"), "502 ")
	}
}

func TestStreamsAreNotHeldUp(t *testing.T) {
	r := newSecretRig(t, func(r *secretRig, w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/events" {
			fmt.Fprint(w, "data: 1\n\n")
			w.(http.Flusher).Flush()
			<-request.Context().Done()
			return
		}
		socket, err := websocket.Accept(w, request, &websocket.AcceptOptions{CompressionMode: websocket.CompressionContextTakeover})
		if err == nil {
			_ = socket.Write(request.Context(), websocket.MessageText, fmt.Append(nil, request.Header.Get("X-Api-Key") == r.token, strings.Repeat(r.token, 9), "g"))
			_, _, _ = socket.Read(request.Context())
			_ = socket.CloseNow()
		}
	})
	response, err := r.client(false).Get("https://a.test/events")
	must(t, err)
	_, err = io.ReadFull(response.Body, make([]byte, 9))
	must(t, err)
	response.Body.Close()

	socket, _, err := websocket.Dial(t.Context(), "wss://a.test/", &websocket.DialOptions{ //nolint:bodyclose // The socket owns it.
		HTTPClient: r.client(false), HTTPHeader: http.Header{"X-Api-Key": {r.placeholder}}, CompressionMode: websocket.CompressionContextTakeover,
	})
	must(t, err)
	_, message, err := socket.Read(t.Context())
	must(t, err)
	want(t, "the message", string(message), "true"+strings.Repeat(r.placeholder, 9)+"g")
	_ = socket.CloseNow()
	eventually(t, "the routes were closed", func() bool { return len(r.openRoutes()) == 0 })
}

// A server that can have the host serve its own text must not learn, from what is held back, how the secret goes on.
func TestWhatIsHeldBackDoesNotDependOnTheSecret(t *testing.T) {
	r := newSecretRig(t, nil)
	passed := func(text string) int {
		got, _ := io.ReadAll(&echoReader{in: io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF)), echoes: r.vault.echoes()})
		return len(got)
	}
	for n := 1; n < len(r.token); n++ {
		for _, before := range []string{"", "a line\n", strings.Repeat("x", 200)} {
			want(t, "what passes of a right guess, against a wrong one", passed(before+r.token[:n]), passed(before+r.token[:n-1]+"z"))
		}
	}
}

func TestBasicCredentialsAreSwappedInALaterAnswer(t *testing.T) {
	var last atomic.Value
	r := newSecretRig(t, func(_ *secretRig, w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, last.Swap(request.Header.Get("Authorization")))
	})
	client := r.client(false)
	for _, user := range []string{"a:", "ab:", "abc:"} {
		get(t, client, "https://a.test/", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+r.placeholder)))
		logged, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(get(t, client, "https://a.test/"), "200 Basic "))
		must(t, err)
		wantIn(t, "the host's log of "+user, string(logged), r.placeholder[1:len(r.placeholder)-1])
	}
}

func TestEchoesAreSwappedAcrossFragments(t *testing.T) {
	r := newSecretRig(t, func(r *secretRig, w http.ResponseWriter, request *http.Request) {
		socket, err := websocket.Accept(w, request, nil)
		if err != nil {
			return
		}
		message, _ := socket.Writer(request.Context(), websocket.MessageText)
		for part := range slices.Chunk([]byte(strings.Repeat(r.token+" ", 9)), 20) {
			_, _ = message.Write(part)
		}
		message.Close()
		_, _, _ = socket.Read(request.Context())
		_ = socket.CloseNow()
	})
	socket, _, err := websocket.Dial(t.Context(), "wss://a.test/", &websocket.DialOptions{HTTPClient: r.client(false)}) //nolint:bodyclose // The socket owns it.
	must(t, err)
	_, message, err := socket.Read(t.Context())
	must(t, err)
	want(t, "the message", string(message), strings.Repeat(r.placeholder+" ", 9))
	_ = socket.CloseNow()
}

func TestGRPCMessagesAreNotHeldUp(t *testing.T) {
	message := func(flag byte, text string) string { return string([]byte{flag, 0, 0, 0, byte(len(text))}) + text }
	r := newSecretRig(t, func(r *secretRig, w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		fmt.Fprint(w, message(0, r.token+" g"))
		w.(http.Flusher).Flush()
		_, _ = io.Copy(io.Discard, request.Body)
		fmt.Fprint(w, message(1, "compressed"))
	})
	body, sender := io.Pipe()
	defer sender.Close()
	response, err := r.client(true).Post("https://a.test/", "application/grpc", body)
	must(t, err)
	defer response.Body.Close()
	got := make([]byte, len(message(0, r.token+" g")))
	_, err = io.ReadFull(response.Body, got)
	must(t, err)
	want(t, "the message", string(got), message(0, r.placeholder+" g"))
	sender.Close()
	if rest, err := io.ReadAll(response.Body); err == nil || len(rest) > 0 {
		t.Errorf("a compressed message gave %q, %v", rest, err)
	}
}

func TestManyStreamsToAHostWithoutHTTP2(t *testing.T) {
	r := newSecretRig(t, nil)
	certificate, _ := certify(t)
	roots := x509.NewCertPool()
	leaf, _ := x509.ParseCertificate(certificate.Certificate[0])
	roots.AddCert(leaf)
	r.vault.roots = func() *x509.CertPool { return roots }
	r.listen("203.0.113.1:443", func(conn net.Conn) {
		secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*certificate}})
		_, _ = http.ReadRequest(bufio.NewReader(secure))
		fmt.Fprint(secure, "HTTP/1.1 200 OK\r\n\r\ndata: 1\n\n")
		_, _ = io.Copy(io.Discard, secure)
	})
	client := r.client(true)
	for range 20 {
		response, err := client.Get("https://a.test/events")
		must(t, err)
		defer response.Body.Close()
		want(t, "the status", response.StatusCode, http.StatusOK)
	}
	r.requests.Add(maxRoutes - 20)
	wantIn(t, "one too many", get(t, client, "https://a.test/events"), "503 mcphost: sandbox:")
}

func TestAnOfferOfHTTP2IsDeclined(t *testing.T) {
	r := newSecretRig(t, nil)
	r.listen("127.0.0.1:8080", switching)
	want(t, "the answer", get(t, r.client(false), "http://localhost:8080/", "Connection", "Upgrade", "Upgrade", "h2c"), "200 ok")
}

func TestMistakesInSecrets(t *testing.T) {
	token := "ghp_" + rand.Text()
	for _, c := range [][3]string{
		{"$TOKEN", "a.test", "without $"}, {token, "a.test", "name of its variable"}, {"TOKEN", token, "looks like its value"}, {"TOKEN", "", "has no host"},
		{"TOKEN", "*", "anywhere"}, {"TOKEN", "ask", "anywhere"}, {"TOKEN", "*.com", "anywhere"}, {"TOKEN", "https://a.test/v1", "write a.test"},
	} {
		_, err := ParseSecret(c[0], strings.Fields(c[1]))
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), token) {
			t.Errorf("%q gave %v", c, err)
		}
	}
	secret, _ := ParseSecret("TOKEN", []string{"a.test"})
	for value, advice := range map[string]string{"": "is not set", "short": "fewer than 8", "two\nlines here": "line break"} {
		_, err := New(Config{Secrets: []Secret{secret}, Env: []string{"NO_PROXY=", "TOKEN=" + value}})
		wantIn(t, value, fmt.Sprint(err), advice)
	}
}

func FuzzEchoReader(f *testing.F) {
	f.Add("ababc abab ababcababc ab", uint8(3))
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		at := min(int(cut), len(text))
		for _, in := range []io.Reader{iotest.OneByteReader(strings.NewReader(text)), io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:]))} {
			got, err := io.ReadAll(&echoReader{in: in, echoes: echoes{{[]byte("ababc"), []byte("VWXYZ")}}})
			must(t, err)
			want(t, "the text", string(got), strings.ReplaceAll(text, "ababc", "VWXYZ"))
		}
	})
}
