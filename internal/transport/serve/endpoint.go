package serve

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file reads a request to the endpoint, and hands it to the code of its era.

const (
	sessionHeader   = "Mcp-Session-Id"
	endpointMethods = "GET, POST, DELETE"

	jsonType, eventsType = "application/json", "text/event-stream"

	// bodyPiece is how much of a body must arrive, or leave, within stallTime.
	bodyPiece = 256 << 10
)

// An exchange is one HTTP request of a verified caller.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	who     *identity
	account *account
	// The forms of response that the client accepts.
	takesJSON, takesEvents bool
	// charged is how much of the account's room for bodies the request holds.
	charged int
}

// serveEndpoint returns a problem only if it has written nothing.
func (s *Server) serveEndpoint(w http.ResponseWriter, r *http.Request) *problem {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // each write sets its own
	who, problem := s.identify(r)
	if problem == nil && who.caller.Method == byOIDC {
		problem = s.requireScopes(who, s.endpointScopes())
	}
	if problem != nil {
		return problem
	}
	x := &exchange{w: w, r: r, who: who, account: s.sessions.account(who)}
	if problem := x.account.admitRequest(); problem != nil {
		return problem
	}
	x.takesJSON, x.takesEvents = accepts(r.Header, jsonType), accepts(r.Header, eventsType)
	switch {
	case r.Method == http.MethodPost:
		return s.post(x)
	case r.Method == http.MethodGet && r.Header[sessionHeader] != nil:
		return s.openEvents(x)
	case r.Method == http.MethodDelete && r.Header[sessionHeader] != nil:
		return s.deleteSession(x)
	}
	w.Header().Set("Allow", endpointMethods)
	return refuse(http.StatusMethodNotAllowed, wire.Invalid, "this endpoint speaks Streamable HTTP: send messages by POST, and GET or DELETE only with an %s", sessionHeader)
}

func accepts(header http.Header, mediaType string) bool {
	kind, _, _ := strings.Cut(mediaType, "/")
	for _, list := range header["Accept"] {
		for item := range strings.SplitSeq(list, ",") {
			name, _, _ := strings.Cut(item, ";")
			if name = strings.TrimSpace(name); strings.EqualFold(name, mediaType) || name == "*/*" || name == kind+"/*" {
				return true
			}
		}
	}
	return header["Accept"] == nil
}

func (s *Server) post(x *exchange) *problem {
	if !x.takesJSON && !x.takesEvents {
		return refuse(http.StatusNotAcceptable, wire.Invalid, "the header Accept must list %s and %s", jsonType, eventsType)
	}
	if mediaType, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); mediaType != jsonType {
		return refuse(http.StatusUnsupportedMediaType, wire.Invalid, "the header Content-Type must be %s", jsonType)
	}
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return refuse(http.StatusUnsupportedMediaType, wire.Invalid, "the body must not be compressed")
	}
	defer x.releaseBody()
	body, problem := s.readBody(x)
	if problem != nil {
		return problem
	}
	packet := wire.Parse(body, s.options.Bounds)
	if problem := s.checkReadable(packet); problem != nil {
		return problem
	}
	packet = s.withoutRoots(packet, x.who)
	if isStateless(x.r.Header, packet) {
		return s.postStateless(x, packet).about(packet.Messages[0])
	}
	return s.postInSession(x, packet).about(packet.Messages[0])
}

// readBody takes memory only for what has arrived, and for one piece more.
func (s *Server) readBody(x *exchange) ([]byte, *problem) {
	most, announced := s.options.Bounds.Bytes, x.r.ContentLength
	if most > 0 && announced > int64(most) {
		return nil, s.unreadable(wire.ErrTooLarge)
	}
	control := http.NewResponseController(x.w)
	var body []byte
	for {
		room := max(len(body), 4<<10)
		if announced >= 0 {
			room = int(min(announced-int64(len(body))+1, int64(max(len(body), bodyPiece)))) // one more, to see the end
		}
		if problem := x.chargeBody(room); problem != nil {
			return nil, problem
		}
		body = slices.Grow(body, room)
		for end := len(body) + room; len(body) < end; {
			n, err := readPiece(x.r.Body, body[len(body):min(end, len(body)+bodyPiece)])
			body = body[:len(body)+n]
			switch {
			case most > 0 && len(body) > most:
				return nil, s.unreadable(wire.ErrTooLarge)
			case errors.Is(err, io.EOF):
				_ = control.SetReadDeadline(time.Time{})
				return body, nil
			case errors.Is(err, os.ErrDeadlineExceeded):
				return nil, refuse(http.StatusRequestTimeout, wire.TimedOut, "the body did not arrive in time; send the request again")
			case err != nil:
				return nil, badRequest(wire.CodeParseError, "the body was cut short; send the request again")
			}
			_ = control.SetReadDeadline(time.Now().Add(stallTime))
		}
	}
}

// readPiece is [io.ReadFull], but tells the end of a body from a lost connection.
func readPiece(body io.Reader, piece []byte) (n int, err error) {
	for n < len(piece) && err == nil {
		var more int
		more, err = body.Read(piece[n:])
		n += more
	}
	return n, err
}

func (x *exchange) chargeBody(size int) *problem {
	size = max(size, minCharge)
	problem := x.account.arriving.take(size)
	if problem == nil {
		x.charged += size
	}
	return problem
}

// releaseBody is called once the body is the relay's, or of no more use.
func (x *exchange) releaseBody() {
	x.account.arriving.giveBack(x.charged)
	x.charged = 0
}

func (s *Server) checkReadable(packet wire.Packet) *problem {
	switch {
	case packet.Fault != nil && len(packet.Messages) == 1:
		return s.unreadable(packet.Fault).about(packet.Messages[0])
	case packet.Fault != nil:
		return s.unreadable(packet.Fault)
	case len(packet.Messages) == 0:
		return badRequest(wire.CodeInvalidRequest, "the body is not a JSON-RPC message")
	}
	for _, m := range packet.Messages {
		if m.Fault != nil {
			return s.unreadable(m.Fault).about(m)
		}
	}
	return nil
}

func (s *Server) unreadable(fault error) *problem {
	applied, bounds := *s.options.Limits, s.options.Bounds
	applied[limits.MessageBytes], applied[limits.Depth], applied[limits.Nodes] = int64(bounds.Bytes), int64(bounds.Depth), int64(bounds.Nodes)
	p := &problem{status: http.StatusBadRequest, refusal: applied.Unreadable(fault), code: wire.CodeInvalidRequest}
	switch {
	case errors.Is(fault, wire.ErrNotJSON):
		p.code = wire.CodeParseError
	case p.refusal.Code == wire.OverLimit:
		p.status, p.code = http.StatusRequestEntityTooLarge, wire.CodeRefusal
	}
	return p
}

// isStateless reports whether a POST belongs to 2026-07-28 or a later revision. Either the
// header or the body may say so; that they agree is checked later.
func isStateless(header http.Header, packet wire.Packet) bool {
	if slices.ContainsFunc(packet.Messages, func(m *wire.Message) bool { return wire.Revision(m) != "" }) {
		return true
	}
	m := packet.Messages[0]
	declares := m.Params.Get("_meta").Get(wire.MetaVersion).Exists()
	if !declares && (m.Method == wire.MethodInitialize || header[sessionHeader] != nil) {
		return false
	}
	return header.Get(mirror.VersionHeader) >= wire.LatestRevision
}
