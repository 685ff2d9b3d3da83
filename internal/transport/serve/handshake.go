package serve

import (
	"net/http"
	"slices"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file is the handshake era: sessions that have ids, and messages that pass unchanged.

const (
	// lastBatchRevision is the last that allows a batch.
	lastBatchRevision = "2025-03-26"

	// Messages that no stream can take wait for one, up to these bounds.
	maxWaiting, maxWaitingBytes = 64, 1 << 20
)

func (s *Server) postInSession(x *exchange, packet wire.Packet) *problem {
	first := packet.Messages[0]
	if first.Kind == wire.Request && first.Method == wire.MethodInitialize && !packet.Batch {
		return s.initialize(x, packet)
	}
	if x.r.Header[sessionHeader] == nil {
		return badRequest(wire.CodeInvalidRequest, "the header %s is missing; start a session with initialize, or name revision %s in the header %s and in _meta",
			sessionHeader, wire.LatestRevision, mirror.VersionHeader)
	}
	session, problem := s.findSession(x)
	if problem != nil {
		return problem
	}
	defer session.leave()
	if packet.Batch && session.negotiated() > lastBatchRevision {
		return badRequest(wire.CodeInvalidRequest, "this session's revision has no batches; send each message by itself")
	}
	if slices.ContainsFunc(packet.Messages, func(m *wire.Message) bool { return m.Method == wire.MethodInitialize }) {
		return badRequest(wire.CodeInvalidRequest, "initialize must be a request, and not part of a batch")
	}
	return session.post(x, packet)
}

// initialize always starts a new session, since some clients still send the id of one that has ended.
func (s *Server) initialize(x *exchange, packet wire.Packet) *problem {
	session, problem := s.sessions.open(x.who)
	if problem != nil {
		return problem
	}
	defer session.leave()
	problem = session.post(x, packet)
	if session.negotiated() == "" { // it has failed, or its client has gone
		s.sessions.end(session)
	}
	return problem
}

// findSession returns the caller's session, which the caller of this must leave.
func (s *Server) findSession(x *exchange) (*session, *problem) {
	session := s.sessions.find(x.r.Header.Get(sessionHeader), x.who)
	if session == nil {
		return nil, unknownSession()
	}
	version := x.r.Header.Get(mirror.VersionHeader)
	if version != "" && version != session.negotiated() && !slices.Contains(wire.HandshakeRevisions, version) {
		session.leave()
		return nil, badRequest(wire.CodeInvalidRequest, "the header %s names a revision that this session does not speak; send the one from initialize", mirror.VersionHeader)
	}
	return session, nil
}

func (s *Server) deleteSession(x *exchange) *problem {
	session, problem := s.findSession(x)
	if problem != nil {
		return problem
	}
	defer session.leave()
	s.sessions.end(session)
	x.writeStatus(http.StatusNoContent)
	return nil
}

// openEvents serves the stream for messages that belong to no request.
func (s *Server) openEvents(x *exchange) *problem {
	if !x.takesEvents {
		return refuse(http.StatusNotAcceptable, wire.Invalid, "the header Accept must list %s", eventsType)
	}
	session, problem := s.findSession(x)
	if problem != nil {
		return problem
	}
	defer session.leave()
	out := newStream(x)
	session.setStandalone(out)
	session.respond(x, out)
	return nil
}

// setStandalone replaces the session's stream, whose client may have gone unnoticed.
func (s *session) setStandalone(out *stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standalone != nil {
		s.standalone.finish()
	}
	s.standalone = out
	out.start()
	s.flushWaiting(out)
	if s.over {
		out.finish()
	}
}

func (s *session) negotiated() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// post passes on a packet of the handshake era, and writes the response.
func (s *session) post(x *exchange, packet wire.Packet) *problem {
	out := newStream(x)
	out.batch = packet.Batch
	var requests []*request
	for _, m := range packet.Messages {
		if m.Kind == wire.Request {
			requests = append(requests, newRequest(m, out))
		}
	}
	if problem := s.submit(x, packet, out, requests); problem != nil {
		return problem
	}
	for _, m := range packet.Messages {
		if m.Kind == wire.Notification && m.Method == wire.MethodCancelled {
			s.forgetCancelled(m.Params.Get("requestId").ID())
		}
	}
	if requests == nil {
		x.writeStatus(http.StatusAccepted)
	} else {
		s.respond(x, out)
	}
	return nil
}

// forgetCancelled ends the response to a request that will now get no answer.
func (s *session) forgetCancelled(id wire.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req := s.requests[id.Key()]
	switch {
	case req == nil:
	case req.out.takesEvents:
		s.settle(req, nil)
	default: // a body of JSON cannot be empty
		s.fail(req, wire.Refuse(wire.Unavailable, "the request was cancelled"))
	}
}

// routeInSession queues a request or notification of the server. Over stdio nothing says
// which request it is about, so it goes with the latest. The caller holds s.mu.
func (s *session) routeInSession(m *wire.Message) {
	text := m.Raw()
	if m.Method == wire.MethodProgress {
		if req := s.progress[m.Params.Get("progressToken").ID().Key()]; req != nil && req.out.canInterject() {
			s.queue(req.out, line{text: text})
			return
		}
	}
	aboutRequest := m.Kind == wire.Request || m.Method == wire.MethodLog || m.Method == wire.MethodCancelled
	s.sendUnrelated(line{text: text, asks: m.Kind == wire.Request}, aboutRequest)
}

// sendUnrelated puts a line on some stream, or keeps it for the next. The caller holds s.mu.
func (s *session) sendUnrelated(l line, preferRequest bool) {
	out := s.standalone
	if out == nil || preferRequest {
		if req := s.latest(func(*request) bool { return true }); req != nil {
			out = req.out
		}
	}
	if out != nil {
		s.queue(out, l)
		return
	}
	s.waiting = append(s.waiting, l)
	s.waitingBytes += len(l.text)
	for len(s.waiting) > maxWaiting || s.waitingBytes > maxWaitingBytes && len(s.waiting) > 1 {
		oldest := s.waiting[0]
		s.waiting, s.waitingBytes = slices.Delete(s.waiting, 0, 1), s.waitingBytes-len(oldest.text)
		if oldest.asks {
			s.refuseServer(wire.ParseValue(oldest.text).Get("id").ID(), "the client has no stream open on which it could be asked")
		}
	}
}

// flushWaiting gives a new stream what had none. The caller holds s.mu.
func (s *session) flushWaiting(out *stream) {
	if !out.canInterject() {
		return
	}
	for _, l := range s.waiting {
		s.queue(out, l)
	}
	s.waiting, s.waitingBytes = nil, 0
}
