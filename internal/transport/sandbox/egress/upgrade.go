package egress

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net/http"
	"strings"
)

// maxPipelined bounds the requests of one stream whose answers are followed at once.
const maxPipelined = 256

// answers follows a host's plain HTTP answers as they pass, to learn whether it has
// left HTTP. Once it has lost track, no offer counts as taken.
type answers struct {
	expected chan expectation
	ended    chan struct{} // closed when it follows them no longer
	isBehind bool          // only expect uses it
}

type expectation struct {
	method   string
	switched chan bool // nil unless the request offers to leave HTTP
}

func newAnswers() *answers {
	return &answers{expected: make(chan expectation, maxPipelined), ended: make(chan struct{})}
}

// expect is called before a request is sent. It returns nil unless that offers to leave HTTP.
func (a *answers) expect(request *http.Request) <-chan bool {
	e := expectation{method: request.Method}
	if request.Method == http.MethodConnect || request.Header.Get("Upgrade") != "" {
		e.switched = make(chan bool, 1)
	}
	if a.isBehind = a.isBehind || len(a.expected) == maxPipelined; a.isBehind {
		return nil
	}
	a.expected <- e
	return e.switched
}

// await reports whether the host has taken an offer.
func (a *answers) await(switched <-chan bool) bool {
	select {
	case isTaken := <-switched:
		return isTaken
	case <-a.ended:
		return len(switched) > 0 && <-switched
	}
}

// copy passes on all that the host sends, unchanged and as it comes.
func (a *answers) copy(out io.Writer, host io.Reader) error {
	passing := &passingReader{in: host, out: out}
	a.follow(passing)
	close(a.ended)
	if passing.err != nil {
		return passing.err
	}
	_, err := io.Copy(out, host)
	return err
}

func (a *answers) follow(host io.Reader) {
	limited := &io.LimitedReader{R: host}
	for in := bufio.NewReader(limited); ; {
		limited.N = maxOpening
		if _, err := in.Peek(1); err != nil || len(a.expected) == 0 {
			return
		}
		e := <-a.expected
		response, err := readFinalAnswer(in, e.method) //nolint:bodyclose // The body is part of the stream.
		if err != nil {
			return
		}
		isSwitch := response.StatusCode == http.StatusSwitchingProtocols
		if e.method == http.MethodConnect { // a host that takes it for any other method sends a page
			isSwitch = response.StatusCode/100 == 2 && response.ContentLength <= 0 && response.TransferEncoding == nil
		}
		if e.switched != nil {
			e.switched <- isSwitch
		}
		if isSwitch {
			return
		}
		limited.N = math.MaxInt64
		if _, err := io.Copy(struct{ io.Writer }{io.Discard}, response.Body); err != nil {
			return
		}
	}
}

func readFinalAnswer(in *bufio.Reader, method string) (*http.Response, error) {
	for {
		response, err := http.ReadResponse(in, &http.Request{Method: method})
		if err != nil || response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
	}
}

// A passingReader writes what is read from it, and keeps the first error of either side.
type passingReader struct {
	in  io.Reader
	out io.Writer
	err error
}

func (r *passingReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = io.TeeReader(r.in, r.out).Read(p)
	}
	return n, r.err
}

// declineWebProtocols takes out an offer to switch to HTTP/2 or TLS, in which other
// hosts could be named unseen. The exchange then goes on in HTTP/1.
func declineWebProtocols(o *opening) {
	offer := strings.ToLower(strings.Join(o.request.Header.Values("Upgrade"), ","))
	if !strings.Contains(offer, "h2") && !strings.Contains(offer, "http/") && !strings.Contains(offer, "tls/") {
		return
	}
	var kept []byte
	for line := range bytes.Lines(o.bytes) {
		if name, _, _ := bytes.Cut(line, []byte(":")); !bytes.EqualFold(name, []byte("Upgrade")) {
			kept = append(kept, line...)
		}
	}
	o.bytes = kept
	o.request.Header.Del("Upgrade")
}
