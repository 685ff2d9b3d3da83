package serve

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the era that began with 2026-07-28. One caller may have many clients, whose
// ids and progress tokens collide, so each request is given a number, and a token if need be.

const metaLogLevel = "io.modelcontextprotocol/logLevel"

// removedMethods belong to the handshake era. A server on stdio speaks both, and would let
// them change its era for all of the caller's clients.
var removedMethods = []string{wire.MethodInitialize, wire.MethodPing, wire.MethodSetLogLevel, wire.MethodSubscribe, wire.MethodUnsubscribe}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func (s *Server) postStateless(x *exchange, packet wire.Packet) *problem {
	m := packet.Messages[0]
	switch {
	case packet.Batch || m.Kind == wire.Response:
		return badRequest(wire.CodeInvalidRequest, "in this revision the body must be one request or notification")
	case m.Kind == wire.Notification: // the revision defines none for HTTP, and a cancel could not say whose request it means
		x.writeStatus(http.StatusAccepted)
		return nil
	}
	if problem := checkStateless(x, m); problem != nil {
		return problem
	}
	session, problem := s.sessions.shared(x.who)
	if problem != nil {
		return problem
	}
	defer session.leave()
	if m.Method == wire.MethodCallTool {
		if err := session.paramsOf(x, m).Check(x.r.Header, m.Params.Get("arguments")); err != nil {
			return badRequest(wire.CodeHeaderMismatch, "%v; list the tools again, and mirror the arguments that have an x-mcp-header", err)
		}
	}
	out := newStream(x)
	if problem := session.submitRenumbered(x, m, out); problem != nil {
		return problem
	}
	session.respond(x, out)
	return nil
}

func checkStateless(x *exchange, m *wire.Message) *problem {
	meta := m.Params.Get("_meta")
	if !meta.Get(wire.MetaVersion).IsString() || !meta.Get(wire.MetaCapabilities).IsObject() {
		return badRequest(wire.CodeInvalidParams, "params._meta must have %s and %s", wire.MetaVersion, wire.MetaCapabilities)
	}
	if err := mirror.Check(x.r.Header, m); err != nil {
		return badRequest(wire.CodeHeaderMismatch, "%v", err)
	}
	if slices.Contains(removedMethods, m.Method) {
		return refuse(http.StatusNotFound, wire.Invalid, "this revision has no method %s", m.Method).withCode(wire.CodeMethodNotFound)
	}
	if m.Method == wire.MethodListen && !x.takesEvents {
		return refuse(http.StatusNotAcceptable, wire.Invalid, "the header Accept must list %s", eventsType)
	}
	return nil
}

func (s *session) submitRenumbered(x *exchange, m *wire.Message, out *stream) *problem {
	req := newRequest(m, out)
	number := strconv.AppendInt(nil, s.lastNumber.Add(1), 10)
	req.sentAs = wire.ParseValue(number).ID()
	edits := []wire.Edit{m.Root.Get("id").Replace(number)}
	if req.token.Valid() {
		release := s.reserveToken(req)
		defer release()
		edits = append(edits, m.Params.Get("_meta").Get("progressToken").Replace(req.tokenSentAs.JSON()))
	}
	req.logLevel = slices.Index(logLevels, m.Params.Get("_meta").Get(metaLogLevel).Text())
	sent := m.Edited(edits...)
	if sent.Fault != nil {
		return badRequest(wire.CodeInvalidRequest, "the message was refused because %v", sent.Fault)
	}
	return s.submit(x, wire.Packet{Messages: []*wire.Message{sent}, Raw: sent.Raw(), Size: sent.Stats.Bytes}, out, []*request{req})
}

// reserveToken gives a request another progress token if its own is in use. release undoes
// that, unless the request has been entered by then.
func (s *session) reserveToken(req *request) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress[req.token.Key()] != nil {
		req.tokenSentAs = wire.StringID(rand.Text())
	}
	key := req.tokenSentAs.Key()
	s.progress[key] = req
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.progress[key] == req && s.requests[req.sentAs.Key()] != req {
			delete(s.progress, key)
		}
	}
}

// restoreAnswer returns a response as its client is to get it, and the HTTP status for it.
func restoreAnswer(req *request, m *wire.Message) (text []byte, status int) {
	id := req.id.JSON()
	var edits []wire.Edit
	// A shared cache must not keep what policies have shaped for one caller.
	if scope := m.Result.Get("cacheScope"); scope.Exists() && scope.Text() != "private" {
		edits = append(edits, scope.Replace(wire.Quote("private")))
	}
	if tag := m.Result.Get("_meta").Get(wire.MetaSubscription); tag.Exists() && req.method == wire.MethodListen {
		edits = append(edits, tag.Replace(id))
	}
	text = m.Edited(edits...).WithID(req.id)

	switch code := m.ErrorCode(); {
	case code == wire.CodeMethodNotFound:
		return text, http.StatusNotFound
	case code == wire.CodeHeaderMismatch, code == wire.CodeMissingCapability, code == wire.CodeUnsupportedVersion:
		return text, http.StatusBadRequest
	case m.Error.Exists() && req.method == wire.MethodDiscover: // clients fall back to initialize after a 4xx
		return text, http.StatusBadRequest
	}
	return text, http.StatusOK
}

// routeStateless gives a notification to the request that it is about, if there is one.
// The caller holds s.mu.
func (s *session) routeStateless(m *wire.Message) {
	tag := m.Params.Get("_meta").Get(wire.MetaSubscription)
	switch {
	case m.Kind == wire.Request:
		s.refuseServer(m.ID, "in this revision a server asks for input in its result, and not by a request")
	case m.Method == wire.MethodCancelled:
		if req := s.requests[m.Params.Get("requestId").ID().Key()]; req != nil && req.method == wire.MethodListen {
			s.endListen(req)
		}
	case tag.Exists():
		if req := s.requests[tag.ID().Key()]; req != nil && req.method == wire.MethodListen {
			s.interject(req, m.Edited(tag.Replace(req.id.JSON())))
		}
	case m.Method == wire.MethodProgress:
		token := m.Params.Get("progressToken")
		if req := s.progress[token.ID().Key()]; req != nil {
			s.interject(req, m.Edited(token.Replace(req.token.JSON())))
		}
	case m.Method == wire.MethodLog:
		level := slices.Index(logLevels, m.Params.Get("level").Text())
		s.interject(s.latest(func(req *request) bool { return req.logLevel >= 0 && req.logLevel <= level }), m)
	case wire.ListenFilter(m.Method) == "":
		s.interject(s.latest(func(*request) bool { return true }), m)
	}
}

// interject sends a notification ahead of a request's answer. The request may be nil. The
// caller holds s.mu.
func (s *session) interject(req *request, m *wire.Message) {
	if req != nil && req.out.canInterject() && m.Fault == nil {
		s.queue(req.out, line{text: m.Raw()})
	}
}

// endListen tells a client that its subscription has ended in good order. The caller holds s.mu.
func (s *session) endListen(req *request) {
	result := wire.Object(wire.Member{Name: "resultType", JSON: wire.Quote("complete")}, wire.SubscriptionTag(req.id))
	s.settle(req, wire.NewResult(req.id, result))
}
