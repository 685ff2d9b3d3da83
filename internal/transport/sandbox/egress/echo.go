package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An echo is a secret as a host may send it back, and what the server gets instead, which is as long.
type echo struct{ secret, placeholder []byte }

type echoes []echo

// echoes lists the secrets as they are, and as URLs, JSON and Basic credentials spell them.
func (v *vault) echoes() (all echoes) {
	for _, secret := range v.secrets {
		quoted, _ := json.Marshal(secret.value)
		inJSON := string(quoted[1 : len(quoted)-1])
		forms := []string{secret.value, url.QueryEscape(secret.value), url.PathEscape(secret.value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			all = append(all, echo{[]byte(form), []byte(secret.placeholder + strings.Repeat("0", len(form)-len(secret.value)))})
		}
		for offset := range 3 {
			all = append(all, echo{inBase64(secret.value, offset), inBase64(secret.placeholder, offset)})
		}
	}
	return all
}

// inBase64 returns the characters that depend on text alone, where offset bytes stand before it.
func inBase64(text string, offset int) []byte {
	encoded := base64.RawStdEncoding.AppendEncode(nil, append(make([]byte, offset), text...))
	return encoded[(8*offset+5)/6 : 8*(offset+len(text))/6]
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

// longestStart returns how much of an echo can come without the whole.
func (e echoes) longestStart() (longest int) {
	for _, echo := range e {
		longest = max(longest, len(echo.secret)-1)
	}
	return longest
}

// unfinished returns the length of an end of text that holds any start of an echo. It goes by the
// kind of character: a comparison would tell a server whose text the host repeats how a secret goes on.
func (e echoes) unfinished(text []byte) (n int) {
	mayBeInEcho := isOfToken
	if slices.ContainsFunc(e, func(echo echo) bool {
		return slices.ContainsFunc(echo.secret, func(b byte) bool { return !isOfToken(b) })
	}) {
		mayBeInEcho = func(b byte) bool { return b >= ' ' }
	}
	for limit := min(e.longestStart(), len(text)); n < limit && mayBeInEcho(text[len(text)-1-n]); {
		n++
	}
	return n
}

func isOfToken(b byte) bool { return !isNotOfName(rune(b)) || strings.IndexByte(`./+=~:%\`, b) >= 0 }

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
		if r.ready = len(r.buffer); r.err != io.EOF { //nolint:errorlint // A wrapped EOF is no clean end.
			r.ready -= r.echoes.unfinished(r.buffer)
		}
	}
	n := copy(p, r.buffer[:r.ready])
	r.buffer, r.ready = slices.Delete(r.buffer, 0, n), r.ready-n
	return n, nil
}
