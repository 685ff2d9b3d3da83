package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a gateway in a world of its own. Names resolve from a table, and an address
// leads to a listener on loopback or nowhere, so no packet goes to any that a test names.
type rig struct {
	*Gateway
	t testing.TB

	mu       sync.Mutex
	zone     map[string]string // a name's addresses
	services map[string]string // the listener that stands for an address and port
	resolved []string
	dialled  []string
	events   []Event
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func wantIn(t testing.TB, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s: %q lacks %q", what, got, part)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func newRig(t testing.TB, grants string, config Config) *rig {
	t.Helper()
	r := &rig{t: t, services: map[string]string{}, zone: map[string]string{
		"a.test": "203.0.113.1", "b.test": "203.0.113.1", "www.a.test": "203.0.113.2", "other.test": "203.0.113.9",
	}}
	for text := range strings.FieldsSeq(grants) {
		grant, err := ParseGrant(text)
		must(t, err)
		config.Grants = append(config.Grants, grant)
	}
	config.Env = append([]string{"NO_PROXY="}, config.Env...) // not the proxies of whoever runs the tests
	config.Report = func(event Event) { r.note(func() { r.events = append(r.events, event) }) }
	var err error
	r.Gateway, err = New(config)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	r.resolver = r
	r.own = func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("198.51.100.7")} }
	r.hosts = func() map[netip.Addr][]string {
		return parseHostsFile("127.0.0.1 localhost laptop\n10.0.0.5 DB.corp # x\n0.0.0.0 ads.test")
	}
	r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		var listener string
		r.note(func() { r.dialled, listener = append(r.dialled, address), r.services[address] })
		if listener == "" {
			return nil, syscall.ECONNREFUSED
		}
		return new(net.Dialer).DialContext(ctx, network, listener)
	}
	return r
}

func (r *rig) note(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) LookupNetIP(_ context.Context, _, name string) (found []netip.Addr, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resolved = append(r.resolved, name)
	for text := range strings.FieldsSeq(r.zone[name]) {
		found = append(found, netip.MustParseAddr(text))
	}
	if found == nil {
		return nil, &net.DNSError{IsNotFound: true}
	}
	return found, nil
}

func (r *rig) LookupSRV(_ context.Context, _, _, name string) (string, []*net.SRV, error) {
	r.note(func() { r.resolved = append(r.resolved, name) })
	return "", []*net.SRV{{Target: "www.a.test.", Port: 27017}}, nil
}

func (r *rig) LookupTXT(_ context.Context, name string) ([]string, error) {
	r.note(func() { r.resolved = append(r.resolved, name) })
	return []string{strings.Repeat("x", 600)}, nil
}

func (r *rig) list(list *[]string) (text string) {
	r.note(func() { text = strings.Join(*list, " ") })
	return text
}

// reported returns the events since it was last called.
func (r *rig) reported() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, e := range r.events {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s [%s] %s", []string{"denied", "closed", "learnt"}[e.Outcome], e.Target(), e.Grant, e.Reason)))
	}
	r.events = nil
	return strings.Join(lines, "; ")
}

// listen serves each connection to an address.
func (r *rig) listen(address string, serve func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	r.t.Cleanup(func() { listener.Close() })
	r.note(func() { r.services[address] = listener.Addr().String() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
}

func mirror(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// web serves HTTP at an address, over TLS if it has a certificate.
func (r *rig) web(address string, certificate *tls.Certificate, handler http.HandlerFunc) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if certificate == nil {
		server.Start()
	} else {
		server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"h2", "http/1.1"}}, true
		server.StartTLS()
	}
	r.t.Cleanup(server.Close)
	r.note(func() { r.services[address] = server.Listener.Addr().String() })
}

// certify returns a certificate for a.test, and the variable that makes it trusted.
func certify(t testing.TB) (*tls.Certificate, string) {
	const host = "a.test"
	a, err := newAuthority([]Grant{{kind: oneName, name: host}})
	must(t, err)
	certificate, err := a.issue(host)
	must(t, err)
	path := filepath.Join(t.TempDir(), "roots.pem")
	must(t, os.WriteFile(path, a.pem(), 0o600))
	return &certificate, "SSL_CERT_FILE=" + path
}

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: 7, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}},
	}
	packed, err := message.Pack()
	must(t, err)
	return packed
}

func (r *rig) ask(name string, kind dnsmessage.Type) (reply dnsmessage.Message) {
	must(r.t, reply.Unpack(r.Resolve(r.t.Context(), query(r.t, name, kind))))
	return reply
}

// find asks as the server would.
func (r *rig) find(name string) (found []netip.Addr) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}
	}
	for _, answer := range slices.Concat(r.ask(name, dnsmessage.TypeAAAA).Answers, r.ask(name, dnsmessage.TypeA).Answers) {
		switch record := answer.Body.(type) {
		case *dnsmessage.AResource:
			found = append(found, netip.AddrFrom4(record.A))
		case *dnsmessage.AAAAResource:
			found = append(found, netip.AddrFrom16(record.AAAA))
		}
	}
	return found
}

// open does what a server and the broker do between them.
func (r *rig) open(hostPort string) (*net.TCPConn, error) {
	host, port, _ := net.SplitHostPort(hostPort)
	found := r.find(host)
	if found == nil {
		return nil, errors.New("no such host")
	}
	route, err := r.Admit(netip.MustParseAddrPort(net.JoinHostPort(found[0].String(), port)))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	must(r.t, err)
	far, err := listener.Accept()
	must(r.t, err)
	go route.Serve(far)
	r.t.Cleanup(func() { near.Close() })
	must(r.t, near.SetDeadline(time.Now().Add(time.Minute)))
	return near.(*net.TCPConn), nil
}

func (r *rig) mustOpen(hostPort string) *net.TCPConn {
	r.t.Helper()
	conn, err := r.open(hostPort)
	must(r.t, err)
	return conn
}

// exchange sends text, and returns all that comes back.
func (r *rig) exchange(hostPort, text string) string {
	r.t.Helper()
	conn := r.mustOpen(hostPort)
	_, _ = io.WriteString(conn, text)
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

// client trusts what the server is told to.
func (r *rig) client(http2 bool) *http.Client {
	transport := &http.Transport{
		ForceAttemptHTTP2: http2,
		TLSClientConfig:   &tls.Config{RootCAs: trustedRoots(r.Environ())},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			conn, err := r.open(address)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// get returns the status and body, or the error. The headers are names and values in turn.
func get(t testing.TB, client *http.Client, url string, headers ...string) string {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// clientHello returns the first record that a TLS client sends.
func clientHello(name string) string {
	conn := new(sink)
	_ = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	return conn.written.String()
}

type sink struct {
	net.Conn
	written strings.Builder
}

func (s *sink) Write(p []byte) (int, error) { return s.written.Write(p) }
func (*sink) Read([]byte) (int, error)      { return 0, io.EOF }

// inRecordsOf cuts one TLS record into many.
func inRecordsOf(size int, record string) string {
	var records []byte
	for part := range slices.Chunk([]byte(record[5:]), size) {
		records = append(append(records, record[0], record[1], record[2], byte(len(part)>>8), byte(len(part))), part...)
	}
	return string(records)
}
