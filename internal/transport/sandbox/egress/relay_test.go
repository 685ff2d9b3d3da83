package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func request(host string) string { return "GET / HTTP/1.1\r\nhOsT: " + host + "\r\n\r\n" }

func TestNamedHostMustBeGranted(t *testing.T) {
	hello := clientHello("b.test")
	for _, port := range []string{"443", "80", "8443"} {
		r := newRig(t, "a.test:*", Config{})
		r.listen("203.0.113.1:"+port, mirror)
		for _, text := range []string{
			clientHello("A.test"), inRecordsOf(1, clientHello("a.test")), request("a.test:" + port), request("a.test") + request("a.test."),
			"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 32\r\n\r\n" + request("b.test"),
			"POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n20;x\r\n" + request("b.test") + "\r\n0\r\nSum: 1\r\n\r\n" + request("a.test"),
			"SSH-2.0-x\r\n\x00",
		} {
			want(t, "what passes on "+port, r.exchange("a.test:"+port, text), text)
		}
		want(t, "reports", r.reported(), "")
		for _, text := range []string{
			hello, inRecordsOf(1, hello), inRecordsOf(100, hello), "\x15\x03\x03\x00\x02\x01\x5a" + hello,
			request("b.test"), request("a.test") + request("b.test"), request("a.test") + "\r\n" + request("b.test"),
			"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "GET http://a.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n",
			"GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n", "GET / HTTP/1.1\r\nHost : b.test\r\nHost: a.test\r\n\r\n",
			"GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: x\r\n\r\n" + request("b.test"),
			"GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: x\r\n\r\nX!" + request("b.test"),
			"GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: x\r\n\r\n" + strings.Repeat("\r\n", 40) + request("b.test"),
			"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n20\r\n" + request("b.test"),
			"GET / HTTP/1.1\r\nX: " + strings.Repeat("x", maxOpening) + "\r\nHost: b.test\r\n\r\n",
		} {
			if answer := r.exchange("a.test:"+port, text); strings.Contains(strings.ToLower(answer), ": b.test\r") || len(answer) > 500 {
				t.Errorf("on %s, %.80q passed", port, text)
			}
			wantIn(t, fmt.Sprintf("on %s, %.80q", port, text), r.reported(), "denied ")
		}
	}
}

func TestWebPortsNeedAName(t *testing.T) {
	r := newRig(t, "a.test:* 203.0.113.9", Config{})
	for _, address := range []string{"203.0.113.1:443", "203.0.113.1:6379", "203.0.113.9:443"} {
		r.listen(address, mirror)
	}
	for _, text := range []string{clientHello(""), "GET / HTTP/1.0\r\n\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x01", "GET key\r\n"} {
		if r.exchange("a.test:443", text) == text {
			t.Errorf("%.40q passed", text)
		}
		want(t, "on another port", r.exchange("a.test:6379", text), text)
		want(t, "at a granted address", r.exchange("203.0.113.9:443", text), text)
	}
}

func TestRefusalIsSpokenInTheProtocol(t *testing.T) {
	r := newRig(t, "a.test", Config{})
	r.listen("203.0.113.1:80", mirror)
	r.listen("203.0.113.1:443", mirror)
	want(t, "HTTP", get(t, r.client(false), "http://a.test/", "Host", "b.test"),
		"403 mcphost: sandbox: the server may not connect to b.test:80; grant it with --sandbox-net b.test\n")
	want(t, "TLS", r.exchange("a.test:443", clientHello("b.test")), "\x15\x03\x03\x00\x02\x02\x31")
}

func TestOtherProtocolsAreNotHeldUp(t *testing.T) {
	r := newRig(t, "a.test:*", Config{})
	for port, says := range map[string]string{"25": "ruok", "443": "SSH-2.0-x\r\n", "4222": "CONNECT {}\r\n", "5432": "\x00"} {
		r.listen("203.0.113.1:"+port, func(conn net.Conn) {
			fmt.Fprint(conn, "hi")
			mirror(conn)
		})
		conn := r.mustOpen("a.test:" + port)
		_, err := io.ReadFull(conn, make([]byte, 2))
		must(t, err)
		fmt.Fprint(conn, says)
		_, err = io.ReadFull(conn, make([]byte, len(says)))
		must(t, err)
	}
}

// denying is a policy that refuses whichever host is stored in it.
type denying struct{ atomic.Value }

func (d *denying) judge(request Request) (v Verdict) {
	if d.Load() == request.Host {
		v.Deny = "not now"
	}
	return v
}

func isOpen(conn net.Conn, text string) bool {
	fmt.Fprint(conn, text)
	_, err := io.ReadFull(conn, make([]byte, len(text)))
	return err == nil
}

func TestRejudgeGoesByTheNameInUse(t *testing.T) {
	var policy denying
	r := newRig(t, "*", Config{Judge: policy.judge})
	r.listen("203.0.113.1:443", mirror)
	r.find("a.test")
	r.find("b.test")
	toA, toB := r.mustOpen("203.0.113.1:443"), r.mustOpen("203.0.113.1:443")
	want(t, "both are open", isOpen(toA, clientHello("a.test")) && isOpen(toB, clientHello("b.test")), true)
	policy.Store("b.test")
	r.Rejudge()
	want(t, "a.test is open", isOpen(toA, "x"), true)
	want(t, "b.test is open", isOpen(toB, "x"), false)
	want(t, "reports", r.reported(), "closed b.test:443 [] not now")
	want(t, "a new one to b.test is open", isOpen(r.mustOpen("203.0.113.1:443"), clientHello("b.test")), false)

	r.listen("203.0.113.50:443", mirror)
	want(t, "one by its address is open", isOpen(r.mustOpen("203.0.113.50:443"), clientHello("b.test")), false)
}

func TestRejudgeCatchesAConnectionBeingAdmitted(t *testing.T) {
	var r *rig
	r = newRig(t, "a.test", Config{Judge: func(request Request) (v Verdict) {
		if request.Stage == Connect {
			r.Rejudge() // as when the call ends just after the policy has read it
		}
		if request.Stage == Recheck {
			v.Deny = "the call has ended"
		}
		return v
	}})
	_, err := r.open("a.test:443")
	want(t, "errno", Errno(err), syscall.EACCES)
}

func TestAnAliasDoesNotEscapeThePolicy(t *testing.T) {
	var policy denying
	policy.Store("localhost")
	r := newRig(t, "localhost:5432", Config{Judge: policy.judge})
	_, _ = r.open("127.0.0.1:5432")
	want(t, "reports", r.reported(), "denied localhost:5432 [] not now")
}

func TestLocalhostKeepsItsNameAfterALookUp(t *testing.T) {
	var judged []string
	r := newRig(t, "a.test:3000 localhost:5432", Config{Judge: func(request Request) Verdict {
		if request.Stage == Connect {
			judged = append(judged, joinPort(request.Host, request.Port))
		}
		return Verdict{}
	}})
	r.zone["a.test"] = "127.0.0.1"
	_, _ = r.open("a.test:3000")
	_, _ = r.open("127.0.0.1:5432")
	want(t, "what the policy saw", strings.Join(judged, " "), "a.test:3000 localhost:5432")
}

func TestAnAliasDoesNotEscapeARejudging(t *testing.T) {
	var policy denying
	r := newRig(t, "localhost:8080", Config{Judge: policy.judge})
	r.listen("127.0.0.1:8080", mirror)
	conn := r.mustOpen("127.0.0.1:8080")
	want(t, "it is open", isOpen(conn, request("laptop")), true)
	policy.Store("localhost")
	r.Rejudge()
	want(t, "it stays open", isOpen(conn, request("laptop")), false)
}

func TestAnAddressThatTheMachineGainsIsItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "*", Config{})
		own, to := []netip.Addr{loopback()}, netip.MustParseAddrPort("203.0.113.1:443")
		r.own = refreshed(func() []netip.Addr { return own })
		_, err := r.Admit(to)
		must(t, err)
		own = append(own, to.Addr())
		time.Sleep(2 * time.Second)
		_, err = r.Admit(to)
		want(t, "it is refused", isDenial(err), true)
	})
}

func TestRejudgeAsksOnceForEachHost(t *testing.T) {
	rechecks := 0
	r := newRig(t, "203.0.113.1:*", Config{Judge: func(request Request) (v Verdict) {
		if request.Stage == Recheck {
			rechecks++
			v.Deny = map[uint16]string{7: "not now"}[request.Port]
		}
		return v
	}})
	for i := range uint16(100) {
		_, err := r.Admit(netip.AddrPortFrom(netip.MustParseAddr("203.0.113.1"), 7+i%2))
		must(t, err)
	}
	r.Rejudge()
	want(t, "evaluations", rechecks, 2)
	want(t, "open routes", len(r.openRoutes()), 50)
}

func TestAnApprovalIsOnlyForWhatWasAsked(t *testing.T) {
	r := newRig(t, "a.test:7", Config{Judge: func(Request) Verdict {
		return Verdict{Wait: func(context.Context) error { return nil }} // and then there is a new reason to ask
	}})
	r.listen("203.0.113.1:7", mirror)
	want(t, "the answer", r.exchange("a.test:7", "held"), "")
	want(t, "dialled", r.list(&r.dialled), "")
}

func TestRebindingIsJudgedAtTheDial(t *testing.T) {
	r := newRig(t, "*", Config{Judge: func(request Request) Verdict {
		if request.Stage == Recheck {
			return Verdict{Approved: true}
		}
		return Verdict{Wait: func(context.Context) error { return nil }}
	}})
	r.zone["a.test"] = "127.0.0.1"
	r.exchange("a.test:80", request("a.test"))
	wantIn(t, "reports", r.reported(), "a wildcard does not reach")
	want(t, "dialled", r.list(&r.dialled), "")
}

func TestAskHoldsTheBytes(t *testing.T) {
	asked, answers := make(chan Request, 1), make(chan error)
	var approved atomic.Bool
	r := newRig(t, "ask", Config{Judge: func(request Request) Verdict {
		if approved.Load() && request.Host == "a.test" {
			return Verdict{Approved: true}
		}
		return Verdict{Wait: func(ctx context.Context) error {
			asked <- request
			select {
			case err := <-answers:
				approved.Store(err == nil)
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		}}
	}})
	r.listen("203.0.113.1:7", mirror)
	conn := r.mustOpen("a.test:7")
	fmt.Fprint(conn, "held")
	want(t, "the request", <-asked, Request{Host: "a.test", Port: 7, Starting: true, Ask: true})
	r.Rejudge()
	want(t, "before the answer", r.list(&r.resolved)+r.list(&r.dialled), "")
	answers <- nil
	text := make([]byte, 4)
	_, err := io.ReadFull(conn, text)
	must(t, err)
	r.Rejudge()
	want(t, "it stays open", isOpen(conn, "x"), true)
	approved.Store(false) // it is revoked, or there is a new reason to ask
	r.Rejudge()
	want(t, "it outlives its approval", isOpen(conn, "x"), false)
	want(t, "reports", r.reported(), "closed a.test:7 [] a connection there now needs approval")

	conn = r.mustOpen("other.test:7")
	<-asked
	answers <- errors.New("a person declined")
	want(t, "it is open", isOpen(conn, "x"), false)
	want(t, "reports", r.reported(), "denied other.test:7 [] a person declined")
	want(t, "resolved", r.list(&r.resolved), "a.test")

	_, err = newRig(t, "ask", Config{}).open("a.test:7")
	want(t, "with nobody to ask, it is refused", isDenial(err), true)
}

func TestRegistryIsGrantedUntilTheServerAnswers(t *testing.T) {
	r := newRig(t, "", Config{Command: []string{"npx", "server"}, Env: []string{"npm_config_registry=http://a.test:4873"}})
	r.listen("203.0.113.1:4873", mirror)
	conn := r.mustOpen("a.test:4873")
	want(t, "open before", isOpen(conn, request("a.test")), true)
	r.Started()
	want(t, "open after", isOpen(conn, request("a.test")), false)
	_, _ = r.open("a.test:4873")
	want(t, "reports", r.reported(), "denied a.test:4873 [a.test:4873]")
}

func TestLearningPassesAndReports(t *testing.T) {
	r := newRig(t, "www.a.test", Config{Learn: true})
	for _, address := range []string{"203.0.113.1:443", "203.0.113.2:443", "127.0.0.1:5432"} {
		r.listen(address, mirror)
	}
	for _, target := range []string{"www.a.test:443", "a.test:443", "localhost:5432"} {
		want(t, target, r.exchange(target, "\x00"), "\x00")
	}
	want(t, "reports", r.reported(), "learnt a.test:443 [a.test]; learnt localhost:5432 [localhost:5432]")
	r.find("down.test")
	r.Flush()
	wantIn(t, "a name that does not resolve", r.reported(), "learnt down.test [down.test]")
}

func TestDeadAddresses(t *testing.T) {
	r := newRig(t, "a.test:7 localhost:*", Config{})
	r.zone["a.test"] = "2001:db8::1 203.0.113.3 203.0.113.1"
	r.listen("203.0.113.1:7", mirror)
	want(t, "the next address is tried", r.exchange("a.test:7", "x"), "x")
	_, err := r.open("localhost:9")
	want(t, "a closed local port", Errno(err), syscall.ECONNREFUSED)
	want(t, "reports", r.reported(), "")
}

func TestResetIsPassedOn(t *testing.T) {
	r := newRig(t, "a.test:7", Config{})
	r.listen("203.0.113.1:7", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	})
	conn := r.mustOpen("a.test:7")
	fmt.Fprint(conn, "x")
	if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the server read %v", err)
	}
	eventually(t, "the route was closed", func() bool { return len(r.openRoutes()) == 0 })
}

func TestAnswerOutlivesAFailedUpload(t *testing.T) {
	r := newRig(t, "a.test", Config{})
	r.web("203.0.113.1:80", nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	conn := r.mustOpen("a.test:80")
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 100000000\r\n\r\nstart")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	wantIn(t, "the answer", line, "413")
}

func TestConnectionsAreBoundedAndEndWithTheGateway(t *testing.T) {
	r := newRig(t, "203.0.113.1:7", Config{})
	r.listen("203.0.113.1:7", mirror)
	conn, to := r.mustOpen("203.0.113.1:7"), netip.MustParseAddrPort("203.0.113.1:7")
	var last *Route
	for range maxRoutes - 1 {
		var err error
		last, err = r.Admit(to)
		must(t, err)
	}
	_, err := r.Admit(to)
	wantIn(t, "one more", fmt.Sprint(err), "1024 connections")
	last.Close()
	_, err = r.Admit(to)
	must(t, err)
	r.Close()
	want(t, "it is open", isOpen(conn, "x"), false)
	_, err = r.Admit(to)
	want(t, "after the end", Errno(err), syscall.ENETDOWN)
}

func TestBehindTheUsersProxy(t *testing.T) {
	const address = "http://me:pw@10.0.0.1:3128"
	r := newRig(t, "far.test a.test a.test:7", Config{Env: []string{"HTTPS_PROXY=" + address, "http_proxy=" + address, "NO_PROXY=a.test", "KEPT=1"}})
	want(t, "the environment", fmt.Sprint(r.Environ()), "[KEPT=1]")
	r.listen("10.0.0.1:3128", func(conn net.Conn) {
		in := bufio.NewReader(conn)
		if got, err := http.ReadRequest(in); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s %s", got.Method, got.RequestURI, got.Header.Get("Proxy-Authorization"))
			_, _ = io.Copy(io.Discard, in)
		}
	})
	r.listen("203.0.113.1:80", mirror)
	want(t, "TLS", r.exchange("far.test:443", clientHello("far.test")), "CONNECT far.test:443 Basic bWU6cHc=")
	wantIn(t, "HTTP", r.exchange("far.test:80", request("far.test:8080")), "GET http://far.test/ Basic bWU6cHc=")
	want(t, "NO_PROXY", r.exchange("a.test:80", request("a.test")), request("a.test"))
	_, err := r.open("10.0.0.1:3128")
	want(t, "the proxy itself is refused", isDenial(err), true)

	_, err = New(Config{Env: []string{"HTTPS_PROXY=ftp://me:pw@x"}})
	wantIn(t, "a proxy of another kind", fmt.Sprint(err), "HTTPS_PROXY is not an http")
}

func TestHalfCloseThroughSOCKS(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.ReadFull(conn, make([]byte, 3))
		fmt.Fprint(conn, "\x05\x00")
		_, _ = io.ReadFull(conn, make([]byte, 7+len("far.test")))
		fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	}()
	address := listener.Addr().String()
	r := newRig(t, "far.test:7", Config{Env: []string{"ALL_PROXY=socks5h://" + address}})
	r.services[address] = address
	want(t, "the answer", r.exchange("far.test:7", "question"), "question")
}

func TestProxyPort(t *testing.T) {
	certificate, roots := certify(t)
	r := newRig(t, "a.test", Config{Env: []string{roots}})
	hello := func(w http.ResponseWriter, request *http.Request) { fmt.Fprint(w, request.Host, request.RequestURI) }
	r.web("203.0.113.1:443", certificate, hello)
	r.web("203.0.113.1:80", nil, hello)
	port, err := r.ListenProxy()
	must(t, err)
	proxy, err := url.Parse(variable(ProxyVariables(port), "HTTPS_PROXY"))
	must(t, err)
	client := r.client(true)
	client.Transport.(*http.Transport).DialContext, client.Transport.(*http.Transport).Proxy = nil, http.ProxyURL(proxy)
	want(t, "TLS", get(t, client, "https://a.test/x"), "200 a.test/x")
	want(t, "HTTP", get(t, client, "http://a.test/x?a;b"), "200 a.test/x?a;b")
	wantIn(t, "another host", get(t, client, "http://other.test/"), "403 mcphost: sandbox: the server may not connect to other.test:80")
	wantIn(t, "another host by TLS", get(t, client, "https://other.test/"), "Forbidden")
	wantIn(t, "this machine", get(t, client, proxy.String()), "403")
	want(t, "resolved", r.list(&r.resolved), "a.test")

	conn, err := net.Dial("tcp", proxy.Host)
	must(t, err)
	defer conn.Close()
	r.reported()
	fmt.Fprint(conn, "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n"+clientHello("b.test"))
	_, _ = io.ReadAll(conn)
	want(t, "another name in the tunnel", r.reported(), "denied b.test:443 [b.test]")
}

func FuzzOpening(f *testing.F) {
	for _, seed := range []string{
		clientHello("a.test"), inRecordsOf(7, clientHello("b.test")), clientHello(""), request("[::1]:80"), "SSH-2.0-x", "GET key\r\n",
		"POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
	} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, expectsHTTP bool) {
		in := bufio.NewReader(strings.NewReader(text))
		o, err := readOpening(in, expectsHTTP)
		split, splitErr := readOpening(bufio.NewReader(iotest.OneByteReader(strings.NewReader(text))), expectsHTTP)
		if len(text) < maxOpening && (o.host != split.host || o.kind != split.kind || (err == nil) != (splitErr == nil)) {
			t.Errorf("whole, it names %q (%v); split, %q (%v)", o.host, err, split.host, splitErr)
		}
		if clean, _ := cleanHost(o.host); clean != o.host {
			t.Errorf("it names %q", o.host)
		}
		var passed strings.Builder
		passed.Write(o.bytes)
		if o.request != nil && copyBody(&passed, in, o.request) != nil {
			return
		}
		_, _ = in.WriteTo(&passed)
		want(t, "the bytes", passed.String(), text)
	})
}
