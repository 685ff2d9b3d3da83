package egress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An echo is a secret as a host may send it back, and what the server gets instead, which is as long.
type echo struct{ secret, placeholder []byte }

type echoes []echo

// echoes lists the secrets as they are, and as URLs and JSON spell them.
func (v *vault) echoes() (all echoes) {
	for _, secret := range v.secrets {
		quoted, _ := json.Marshal(secret.value)
		inJSON := string(quoted[1 : len(quoted)-1])
		forms := []string{secret.value, url.QueryEscape(secret.value), url.PathEscape(secret.value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			all = append(all, echo{[]byte(form), []byte(secret.placeholder + strings.Repeat("0", len(form)-len(secret.value)))})
		}
	}
	return all
}

// replace swaps the echoes in text, in place.
func (e echoes) replace(text []byte) {
	for _, echo := range e {
		for rest := text; ; {
			i := bytes.Index(rest, echo.secret)
			if i < 0 {
				break
			}
			copy(rest[i:i+len(echo.secret)], echo.placeholder)
			rest = rest[i+len(echo.secret):]
		}
	}
}

func (e echoes) replaceText(text string) string {
	replaced := []byte(text)
	e.replace(replaced)
	return string(replaced)
}

func (e echoes) replaceHeader(header http.Header) {
	for name, values := range header {
		for i, value := range values {
			values[i] = e.replaceText(value)
		}
		// A name has lost its case, so it cannot be swapped.
		if slices.ContainsFunc(e, func(echo echo) bool { return bytes.Contains(bytes.ToLower([]byte(name)), bytes.ToLower(echo.secret)) }) {
			delete(header, name)
		}
	}
}

// unfinished returns the length of the longest end of text that may be the start of an echo.
func (e echoes) unfinished(text []byte) (longest int) {
	for _, echo := range e {
		for n := min(len(echo.secret)-1, len(text)); n > longest; n-- {
			if bytes.HasSuffix(text, echo.secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// An echoReader swaps echoes in a stream. It holds back only what may be the start of one.
type echoReader struct {
	in     io.Reader
	echoes echoes
	buffer []byte
	ready  int // how much of the buffer may be read
	err    error
}

func (r *echoReader) Read(p []byte) (int, error) {
	for r.ready == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.in.Read(p)
		r.buffer = append(r.buffer, p[:n]...)
		r.echoes.replace(r.buffer)
		if r.ready = len(r.buffer); r.err != io.EOF {
			r.ready -= r.echoes.unfinished(r.buffer)
		}
	}
	n := copy(p, r.buffer[:r.ready])
	r.buffer, r.ready = slices.Delete(r.buffer, 0, n), r.ready-n
	return n, nil
}

// A frameReader swaps echoes in each WebSocket frame from a host. It holds nothing back past a frame's end.
type frameReader struct {
	in     *bufio.Reader
	echoes echoes
	frame  io.Reader
}

func (r *frameReader) Read(p []byte) (int, error) {
	for {
		if r.frame != nil {
			if n, err := r.frame.Read(p); n > 0 || err != io.EOF {
				return n, err
			}
		}
		head := make([]byte, 2, 10)
		if _, err := io.ReadFull(r.in, head); err != nil {
			return 0, err
		}
		size := uint64(head[1])
		if size == 126 {
			head = head[:4]
		} else if size == 127 {
			head = head[:10]
		}
		if _, err := io.ReadFull(r.in, head[2:]); err != nil {
			return 0, err
		}
		if len(head) > 2 {
			size = binary.BigEndian.Uint64(append(make([]byte, 10-len(head)), head[2:]...))
		}
		// A host neither masks its frames nor, since no extension was offered, compresses them.
		if head[1]&0x80 != 0 || head[0]&0x70 != 0 || size > math.MaxInt64 {
			return 0, errMalformed
		}
		r.frame = io.MultiReader(bytes.NewReader(head), &echoReader{in: io.LimitReader(r.in, int64(size)), echoes: r.echoes})
	}
}
