package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

func upgrade(protocol string) string {
	return "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: " + protocol + "\r\n\r\n"
}

// switching answers requests until one offers an upgrade, and then sends back what it gets.
func switching(conn net.Conn) {
	for in := bufio.NewReader(conn); ; {
		got, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		if protocol := got.Header.Get("Upgrade"); protocol != "" {
			fmt.Fprintf(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 101 Switching Protocols\r\nUpgrade: %s\r\n\r\n", protocol)
			_, _ = in.WriteTo(conn)
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
		if got.Method != http.MethodHead {
			fmt.Fprint(conn, "ok")
		}
	}
}

func TestAnyBytesPassOnceTheHostHasSwitched(t *testing.T) {
	r := newRig(t, "a.test:*", Config{})
	for _, port := range []string{"80", "8080"} {
		r.listen("203.0.113.1:"+port, switching)
		for _, text := range []string{"\x81\x80abcd", "ls -l\n"} {
			before := request("a.test") + "HEAD / HTTP/1.1\r\nHost: a.test\r\n\r\n"
			wantIn(t, "on "+port, r.exchange("a.test:"+port, before+upgrade("x")+text), "Upgrade: x\r\n\r\n"+text)
		}
	}
	wantIn(t, "HTTP/2 on a web port", r.exchange("a.test:80", upgrade("h2c")+request("a.test")), "\r\n\r\nokHTTP/1.1 200")
	wantIn(t, "HTTP/2 on another", r.exchange("a.test:8080", upgrade("h2c")), "101 Switching")
	want(t, "reports", r.reported(), "")
}

// The host here, as most do, ignores an offer to upgrade and takes any word for a method.
func TestARequestCannotPoseAsAnotherProtocol(t *testing.T) {
	const hidden = "GET http://b.test/ HTTP/1.1\r\nHost: b.test\r\n\r\n"
	posing := func(method string) string { return method + " / HTTP/1.1\r\nHost: a.test\r\n\r\n" + hidden }
	behindProxy := Config{Env: []string{"HTTP_PROXY=http://10.0.0.1:3128"}}
	for _, c := range []struct {
		grants, text string
		config       Config
	}{
		{"a.test", posing("SSH-2.0-x"), Config{}},
		{"a.test", upgrade("x") + posing("SSH-2.0-x"), Config{}},
		{"a.test", "CONNECT a.test:80 HTTP/1.1\r\nHost: a.test\r\n\r\n" + posing("SSH-2.0-x"), Config{}},
		{"a.test", upgrade("x") + posing("SSH-2.0-x"), behindProxy},
		{"a.test 203.0.113.1", request("a.test") + posing("PRI"), behindProxy},
		{"a.test 203.0.113.1", request("a.test") + "GET / HTTP/1.1\r\nHost: a.test\r\nX: a\r\n b\r\n\r\n" + hidden, behindProxy},
	} {
		r := newRig(t, c.grants, c.config)
		var serving sync.WaitGroup
		serving.Add(1)
		for _, address := range []string{"203.0.113.1:80", "10.0.0.1:3128"} {
			r.listen(address, func(conn net.Conn) {
				defer serving.Done()
				for in := bufio.NewReader(conn); ; {
					got, err := http.ReadRequest(in)
					if err != nil {
						return
					}
					if got.Host == "b.test" && (r.proxies.choose == nil || got.URL.Host == "b.test") {
						t.Errorf("with %s, %q reached b.test", c.grants, c.text)
					}
					const page = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\n\r\n"
					fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(page), page)
				}
			})
		}
		r.exchange("a.test:80", c.text)
		serving.Wait()
	}
}

func TestATunnelIsJudgedAsAStream(t *testing.T) {
	const connect, established = "CONNECT a.test:3128 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"
	r := newRig(t, "a.test:3128", Config{})
	r.listen("203.0.113.1:3128", func(conn net.Conn) {
		_, _ = io.ReadFull(conn, make([]byte, len(connect)))
		fmt.Fprint(conn, established)
		mirror(conn)
	})
	hello := clientHello("a.test")
	want(t, "the granted name passes", r.exchange("a.test:3128", connect+hello) == established+hello, true)
	r.exchange("a.test:3128", connect+clientHello("b.test"))
	want(t, "reports", r.reported(), "denied b.test:3128 [b.test:3128]")
}

func TestTheUsersProxyGetsNoRequestForItself(t *testing.T) {
	r := newRig(t, "a.test", Config{Env: []string{"HTTP_PROXY=http://me:pw@10.0.0.1:3128"}})
	r.listen("10.0.0.1:3128", mirror)
	for _, start := range []string{"TRACE /", "CONNECT a.test:80"} {
		want(t, start, r.exchange("a.test:80", start+" HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: 0\r\n\r\n"), "")
		wantIn(t, "reports", r.reported(), "does not go through the proxy")
	}
}

func TestABinaryGreetingIsNotTakenForTLS(t *testing.T) {
	r := newRig(t, "a.test:27017", Config{})
	r.listen("203.0.113.1:27017", mirror)
	text := "\x16\x03\x00\x00" + strings.Repeat("\x01", 0x316-4) // MongoDB starts with a length
	want(t, "it passes", r.exchange("a.test:27017", text) == text, true)
}

func TestAnUnfinishedLineIsNotLost(t *testing.T) {
	r := newRig(t, "a.test:7", Config{})
	r.listen("203.0.113.1:7", mirror)
	want(t, "the answer", r.exchange("a.test:7", "GET key"), "GET key")
}

func TestAHostThatNeverClosesKeepsNoRoute(t *testing.T) {
	r := newRig(t, "a.test:7", Config{})
	ended := make(chan struct{})
	r.listen("203.0.113.1:7", func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
		<-t.Context().Done()
	})
	conn := r.mustOpen("a.test:7")
	must(t, conn.CloseWrite())
	<-ended
	// The kernel sends this reset by itself, a minute after an ordinary close.
	must(t, conn.SetLinger(0))
	conn.Close()
	eventually(t, "the route was closed", func() bool { return len(r.openRoutes()) == 0 })
}
