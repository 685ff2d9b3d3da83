package egress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"
)

// A scriptedConn reads from a text, and keeps what is written.
type scriptedConn struct {
	sink
	in io.Reader
}

func (c *scriptedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
func (*scriptedConn) Close() error                 { return nil }

// forwarded returns what reaches a host that never answers, if a server that is granted a.test sends text there.
func forwarded(t *testing.T, port uint16, text string) []byte {
	r := newRig(t, "a.test", Config{})
	route, err := r.Admit(netip.AddrPortFrom(r.find("a.test")[0], port))
	must(t, err)
	conn := &scriptedConn{in: strings.NewReader(text)}
	s := &stream{route: route, conn: conn, in: bufio.NewReader(conn), to: route.admitted.target, answers: newAnswers()}
	close(s.answers.ended)
	var passed bytes.Buffer
	_ = s.forward(&passed, nil)
	return passed.Bytes()
}

// serverNames reads the first ClientHello without crypto/tls, and lists every name in it.
func serverNames(records []byte) (names []string) {
	take := func(from *[]byte, n int) (taken []byte) {
		n = min(n, len(*from))
		taken, *from = (*from)[:n], (*from)[n:]
		return taken
	}
	sized := func(from *[]byte, width int) []byte {
		size := 0
		for _, b := range take(from, width) {
			size = size<<8 | int(b)
		}
		return take(from, size)
	}
	var handshake []byte
	for len(records) > 0 {
		if kind, content := take(&records, 3)[0], sized(&records, 2); kind == 22 {
			handshake = append(handshake, content...)
		}
	}
	take(&handshake, 1)
	hello := sized(&handshake, 3)
	take(&hello, 2+32)
	for _, width := range []int{1, 2, 1} { // the session, the ciphers and the compressions
		sized(&hello, width)
	}
	for extensions := sized(&hello, 2); len(extensions) > 0; {
		kind, content := take(&extensions, 2), sized(&extensions, 2)
		for list := sized(&content, 2); string(kind) == "\x00\x00" && len(list) > 0; {
			if kind, name := take(&list, 1)[0], sized(&list, 2); kind == 0 {
				names = append(names, string(name))
			}
		}
	}
	return names
}

// A greeting passes only if a second reader finds the granted name in it, and no other.
func FuzzClientHello(f *testing.F) {
	for _, name := range []string{"a.test", "A.Test", "b.test", "a.test.b.test", ""} {
		f.Add(clientHello(name))
		f.Add(inRecordsOf(50, clientHello(name)))
		f.Add("\x15\x03\x03\x00\x02\x01\x5a" + clientHello(name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || text[0] >= ' ' || text[0] == '\r' || text[0] == '\n' {
			return
		}
		if passed := forwarded(t, httpsPort, text); len(passed) > 0 {
			want(t, "the names", strings.ToLower(strings.Join(serverNames(passed), " ")), "a.test")
			want(t, "the bytes", string(passed), text)
		}
	})
}

// A web server finds no other host in what passes, however many requests that is.
func FuzzRequests(f *testing.F) {
	for _, first := range []string{
		"", request("a.test"), upgrade("x"), upgrade("h2c"), "CONNECT a.test:80 HTTP/1.1\r\n\r\n", "SSH-2.0-x / HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\nabc",
		"POST / HTTP/1.1\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\ny\r\n0\r\nSum: 1\r\n\r\n",
	} {
		f.Add(first + request("a.test") + request("b.test"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for in := bufio.NewReader(bytes.NewReader(forwarded(t, httpPort, text))); ; {
			for start, _ := in.Peek(1); bytes.ContainsAny(start, "\r\n"); start, _ = in.Peek(1) {
				_, _ = in.Discard(1)
			}
			got, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			host, _ := cleanHost(got.Host)
			want(t, "the host", host, "a.test")
			if _, err := io.Copy(io.Discard, got.Body); err != nil {
				return
			}
		}
	})
}

// A host's answers pass unchanged, and an offer counts as taken only if the second says so.
func FuzzAnswers(f *testing.F) {
	const switches = "HTTP/1.1 101 Switching Protocols\r\n\r\n"
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n" + switches + "\x81\x00")
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 36\r\n\r\n" + switches)
	f.Add(switches)
	f.Fuzz(func(t *testing.T, text string) {
		a := newAnswers()
		a.expect(&http.Request{Method: http.MethodGet})
		switched := a.expect(&http.Request{Method: http.MethodGet, Header: http.Header{"Upgrade": {"x"}}})
		var passed strings.Builder
		_ = a.copy(&passed, iotest.HalfReader(strings.NewReader(text)))
		want(t, "the bytes", passed.String(), text)
		if a.await(switched) && (strings.Count(text, "HTTP/") < 2 || !strings.Contains(text, "101")) {
			t.Error("the offer counts as taken")
		}
	})
}

// Each whole query in a stream gets at most one whole answer, and no refused name is resolved.
func FuzzDNSStream(f *testing.F) {
	var seed []byte
	for _, name := range []string{"a.test", "other.test", "x.a.test"} {
		packed := query(f, name, dnsmessage.TypeA)
		seed = append(binary.BigEndian.AppendUint16(seed, uint16(len(packed))), packed...)
	}
	f.Add(seed)
	cut := func(stream []byte) (messages [][]byte, rest []byte) {
		for len(stream) >= 2 && len(stream)-2 >= int(binary.BigEndian.Uint16(stream)) {
			end := 2 + int(binary.BigEndian.Uint16(stream))
			messages, stream = append(messages, stream[2:end]), stream[end:]
		}
		return messages, stream
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := newRig(t, "a.test", Config{})
		conn := &lockedConn{scriptedConn{in: bytes.NewReader(stream)}, r}
		r.ServeDNS(conn)
		queries, _ := cut(stream)
		answers, rest := cut([]byte(conn.written.String()))
		want(t, "what follows the answers", len(rest), 0)
		for _, answer := range answers {
			must(t, new(dnsmessage.Message).Unpack(answer))
			i := slices.IndexFunc(queries, func(query []byte) bool { return bytes.HasPrefix(query, answer[:2]) })
			if i < 0 {
				t.Fatalf("%q answers no query", answer)
			}
			queries = slices.Delete(queries, i, i+1)
		}
		for name := range strings.FieldsSeq(r.list(&r.resolved)) {
			want(t, "a name that was resolved", name, "a.test")
		}
	})
}

type lockedConn struct {
	scriptedConn
	rig *rig
}

func (c *lockedConn) Write(p []byte) (n int, err error) {
	c.rig.note(func() { n, err = c.sink.Write(p) })
	return n, err
}

// The messages of a WebSocket keep all but their echoes, wherever the host cuts them.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x01\x02ab\x89\x01x\x00\x02ab\x80\x03cab\x82\x05ababc"))
	f.Add([]byte("\x82\x7e\x00\x06xababc\x01\x00\x80\x7f\x00\x00\x00\x00\x00\x00\x00\x02ab"))
	messages := func(stream []byte) (whole []string) {
		var data []byte
		for in := bytes.NewReader(stream); ; {
			first, size, err := readFrameHead(in)
			if err != nil || size > int64(in.Len()) {
				return whole
			}
			payload := make([]byte, size)
			_, _ = in.Read(payload)
			if first&0x08 != 0 {
				whole = append(whole, string(payload))
			} else if data = append(data, payload...); first&0x80 != 0 {
				whole, data = append(whole, string(data)), nil
			}
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, _ := io.ReadAll(&frameReader{in: bufio.NewReader(iotest.HalfReader(bytes.NewReader(stream))), echoes: echoes{{[]byte("ababc"), []byte("VWXYZ")}}})
		want(t, "the messages", strings.Join(messages(got), "|"), strings.ReplaceAll(strings.Join(messages(stream), "|"), "ababc", "VWXYZ"))
	})
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Whatever a secret's host answers, with the secret for each §, the server gets no whole secret.
func FuzzAnswerWithASecret(f *testing.F) {
	for _, answer := range []string{
		"HTTP/1.1 200 §\r\nX-§: §\r\nLink: §\r\n\r\n§ §",
		"HTTP/1.1 200 OK\r\nTrailer: Sum, §\r\nTransfer-Encoding: chunked\r\n\r\n10\r\n§\r\n0\r\nSum: §\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Type: application/grpc\r\n\r\n\x00\x00\x00\x00\x10§",
		"HTTP/1.1 304 Not Modified\r\nContent-Encoding: §\r\n\r\n", "§\r\n\r\n",
	} {
		f.Add(answer)
	}
	const value = "Qq7-" + "Zz9_" + "Jj3.Kk5/"
	v := &vault{secrets: []heldSecret{{value: value, placeholder: strings.Repeat("P", len(value))}}}
	f.Fuzz(func(t *testing.T, answer string) {
		host := roundTrip(func(request *http.Request) (*http.Response, error) {
			return http.ReadResponse(bufio.NewReader(iotest.HalfReader(strings.NewReader(strings.ReplaceAll(answer, "§", value)))), request)
		})
		request, _ := http.NewRequest(http.MethodGet, "https://a.test/", nil)
		response, err := (&swapper{vault: v, next: host}).RoundTrip(request)
		var told bytes.Buffer
		if err != nil {
			told.WriteString(err.Error())
		} else {
			_, _ = told.ReadFrom(response.Body)
			response.Body.Close()
			_ = response.Header.Write(&told)
			_ = response.Trailer.Write(&told)
		}
		if strings.Contains(told.String(), value) {
			t.Errorf("the server is told %q", &told)
		}
	})
}
