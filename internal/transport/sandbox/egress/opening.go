package egress

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxOpening bounds a ClientHello, and the head of a request.
const maxOpening = 128 << 10

var errMalformed = errors.New("malformed")

type openingKind int

const (
	otherOpening openingKind = iota
	tlsOpening
	httpOpening
	http2Opening
	sshOpening
)

// An opening is the first thing that a client sends, or the head of a later request.
type opening struct {
	kind    openingKind
	bytes   []byte // what was taken from the reader
	host    string // empty if it names none
	request *http.Request
}

// readOpening reads no further than it must, since a client of another protocol may
// be waiting for an answer. Where HTTP is expected, any word is taken for a method.
// The opening is not nil, even with an error.
func readOpening(in *bufio.Reader, expectsHTTP bool) (*opening, error) {
	first, err := in.Peek(1)
	if err != nil {
		return new(opening), err
	}
	// TLS servers skip some records of other types before a ClientHello.
	const changeCipherSpec, applicationData = 20, 23
	if first[0] >= changeCipherSpec && first[0] <= applicationData {
		// A protocol that starts with a length, as MongoDB's does, may have a 3 there, but then a 0.
		if start, _ := in.Peek(3); len(start) == 3 && start[1] == 3 && (start[2] != 0 || expectsHTTP) {
			return readClientHello(in)
		}
	}
	if kind := classify(in, expectsHTTP); kind != httpOpening {
		return &opening{kind: kind}, nil
	}
	return readRequestHead(in, expectsHTTP)
}

// classify looks at the first word.
func classify(in *bufio.Reader, expectsHTTP bool) openingKind {
	const longestStart = 32
	for n := 1; n <= longestStart; n++ {
		start, err := in.Peek(n)
		if err != nil && expectsHTTP {
			return httpOpening // which is cut short
		}
		if err != nil {
			return otherOpening
		}
		word := string(start)
		if expectsHTTP {
			word = strings.TrimLeft(word, "\r\n")
		}
		isStartOf := func(known string) bool { return strings.HasPrefix(known, word) }
		switch {
		case word == "SSH-2.0-" && expectsHTTP:
			return httpOpening // until its whole line has been seen
		case word == "PRI ":
			return http2Opening
		case !expectsHTTP && !slices.ContainsFunc([]string{"GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT ", "TRACE "}, isStartOf):
			return otherOpening
		case strings.HasSuffix(word, " "):
			return httpOpening
		case strings.ContainsFunc(word, func(r rune) bool { return r > '~' || r < ' ' && !unicode.IsSpace(r) }):
			return otherOpening
		}
	}
	return httpOpening
}

func readRequestHead(in *bufio.Reader, expectsHTTP bool) (*opening, error) {
	o := &opening{kind: httpOpening}
	for lines := 0; ; {
		line, err := readLine(in, maxOpening-len(o.bytes))
		o.bytes = append(o.bytes, line...)
		// Redis and NATS have commands that start as requests do.
		if lines == 0 && !expectsHTTP && (err == nil || errors.Is(err, io.EOF)) && !bytes.Contains(line, []byte(" HTTP/")) {
			o.kind = otherOpening
			return o, nil
		}
		if err != nil {
			return o, err
		}
		if isBlank(line) && lines > 0 {
			break
		}
		if lines == 0 && isSSHGreeting(line) {
			o.kind = sshOpening
			return o, nil
		}
		if !isBlank(line) {
			lines++
		}
	}
	head := bytes.TrimLeft(o.bytes, "\r\n")
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(head)))
	if err != nil {
		return o, errMalformed
	}
	// Servers differ over such requests, so they could read a host where we read a body or another host.
	var hosts []string
	var framings int
	for line := range strings.Lines(string(head)) {
		name, value, _ := strings.Cut(strings.ToLower(line), ":")
		switch {
		case line[0] == ' ' || line[0] == '\t' || strings.Contains(strings.TrimSuffix(line, "\r\n"), "\r"):
			return o, errMalformed
		case strings.TrimSpace(name) == "host":
			hosts = append(hosts, strings.TrimSpace(value))
		case strings.TrimSpace(name) == "content-length" || strings.TrimSpace(name) == "transfer-encoding":
			framings++
			if strings.TrimSpace(name) != name || name == "transfer-encoding" && request.TransferEncoding == nil {
				return o, errMalformed
			}
		}
	}
	host, ok := cleanHost(request.Host)
	if framings > 1 || len(hosts) > 1 || !ok && len(hosts)+len(request.Host) > 0 {
		return o, errMalformed
	}
	if len(hosts) == 1 {
		if other, _ := cleanHost(hosts[0]); other != host {
			return o, errMalformed
		}
	}
	o.request, o.host = request, host
	return o, nil
}

// isSSHGreeting is false for a line that a web server could take for a request with an odd method.
func isSSHGreeting(line []byte) bool {
	lower := strings.ToLower(string(line))
	return bytes.HasPrefix(line, []byte("SSH-2.0-")) && !strings.Contains(lower, "http/") && !strings.Contains(lower, "://")
}

func isBlank(line []byte) bool { return string(line) == "\r\n" || string(line) == "\n" }

func readLine(in *bufio.Reader, limit int) (line []byte, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit {
			return line, errMalformed
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// copyBody copies a request's body as it was sent, and nothing after it.
func copyBody(out io.Writer, in *bufio.Reader, request *http.Request) error {
	if request.TransferEncoding == nil {
		_, err := io.CopyN(out, in, request.ContentLength)
		return err
	}
	copyLine := func(isValid func(text string) bool) (string, error) {
		line, err := readLine(in, maxOpening)
		if err != nil {
			return "", err
		}
		text, ok := strings.CutSuffix(string(line), "\r\n")
		if !ok || strings.Contains(text, "\r") || !isValid(text) {
			return "", errMalformed
		}
		_, err = out.Write(line)
		return text, err
	}
	for {
		var size uint64
		if _, err := copyLine(func(text string) bool {
			digits, _, _ := strings.Cut(text, ";")
			var err error
			size, err = strconv.ParseUint(strings.TrimRight(digits, " "), 16, 62)
			return err == nil
		}); err != nil {
			return err
		}
		if size == 0 {
			break
		}
		if _, err := io.CopyN(out, in, int64(size)); err != nil {
			return err
		}
		if _, err := copyLine(func(text string) bool { return text == "" }); err != nil {
			return err
		}
	}
	for {
		trailer, err := copyLine(func(text string) bool {
			name, _, ok := strings.Cut(text, ":")
			return text == "" || ok && !strings.ContainsFunc(name, isNotOfName)
		})
		if err != nil || trailer == "" {
			return err
		}
	}
}

// readClientHello has crypto/tls read the message, in however many records and segments it comes.
func readClientHello(in io.Reader) (*opening, error) {
	var (
		conn  = &helloConn{in: in}
		hello *tls.ClientHelloInfo
	)
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		hello = info
		return nil, io.EOF
	}}).Handshake()
	o := &opening{kind: tlsOpening, bytes: conn.read}
	switch {
	case hello == nil && conn.err != nil:
		return o, conn.err
	case hello == nil:
		return o, errMalformed
	case hello.ServerName == "":
		return o, nil
	}
	host, ok := cleanHost(hello.ServerName)
	if _, _, hasPort := cutPort(hello.ServerName); !ok || hasPort {
		return o, errMalformed
	}
	o.host = host
	return o, nil
}

// A helloConn keeps what is read from it, and drops what is written.
type helloConn struct {
	net.Conn
	in   io.Reader
	read []byte
	err  error
}

func (c *helloConn) Read(p []byte) (n int, err error) {
	if len(c.read) >= maxOpening {
		return 0, errMalformed
	}
	n, c.err = c.in.Read(p)
	c.read = append(c.read, p[:n]...)
	return n, c.err
}

func (c *helloConn) Write(p []byte) (int, error) { return len(p), nil }
