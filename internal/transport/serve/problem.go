package serve

import (
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// codeUnknownSession is the error by which clients know to start a new session.
	codeUnknownSession = -32001
	// logGap keeps anyone who can reach the port from filling the log.
	logGap = time.Minute
)

// A problem is why an HTTP request was refused before any of it ran.
type problem struct {
	status    int
	refusal   *wire.Refusal
	code      int     // of the JSON-RPC error
	id        wire.ID // of the request, if that is known
	challenge string  // for WWW-Authenticate
	// whose is set if the operator may have to act, and tells them which request it was. The
	// reason must then be one of a few, and quote nothing of the request.
	whose string
}

func refuse(status int, code wire.RefusalCode, format string, args ...any) *problem {
	return &problem{status: status, refusal: wire.Refuse(code, format, args...), code: wire.CodeRefusal}
}

// badRequest is the problem of a request that breaks the protocol.
func badRequest(code int, format string, args ...any) *problem {
	return refuse(http.StatusBadRequest, wire.Invalid, format, args...).withCode(code)
}

// overLimit takes words that lead up to the limit, as in "the message is larger than".
func overLimit(status int, set *limits.Set, l limits.Limit, what string) *problem {
	return &problem{status: status, refusal: set.Refusal(l, what), code: wire.CodeRefusal}
}

// unknownSession is the same for a session of another caller as for one that never was.
func unknownSession() *problem {
	return refuse(http.StatusNotFound, wire.Unavailable, "Session not found; start a new one with initialize").withCode(codeUnknownSession)
}

func stopping() *problem {
	return refuse(http.StatusServiceUnavailable, wire.Unavailable, "this mcphost is stopping; send the request again")
}

func (p *problem) withCode(code int) *problem {
	p.code = code
	return p
}

// about names the request that a problem answers. The problem may be nil.
func (p *problem) about(m *wire.Message) *problem {
	if p != nil && m.Kind == wire.Request {
		p.id = m.ID
	}
	return p
}

// logged has the operator told of a problem, which may be nil.
func (p *problem) logged(format string, args ...any) *problem {
	if p != nil {
		p.whose = fmt.Sprintf(format, args...)
	}
	return p
}

// turnAway answers a request with its problem. Clients seldom show the reason, so the log has it too.
func (s *Server) turnAway(w http.ResponseWriter, p *problem) {
	if p.whose != "" {
		reason := p.refusal.Reasons[0]
		pace, _ := s.logPace.LoadOrStore(reason, &rate.Sometimes{Interval: logGap})
		pace.(*rate.Sometimes).Do(func() {
			s.options.Log.Info(fmt.Sprintf("answered a request %s with status %d: %s", p.whose, p.status, reason))
		})
	}
	p.write(w)
}

func (p *problem) write(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", jsonType)
	if p.challenge != "" {
		header.Set("WWW-Authenticate", p.challenge)
	}
	if p.status == http.StatusTooManyRequests || p.status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTime))
	w.WriteHeader(p.status)
	_, _ = w.Write(wire.NewError(p.id, p.refusal.ErrorObject(p.code, wire.NotRun))) // nobody else is to be told
}
