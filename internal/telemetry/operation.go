package telemetry

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// A Verdict is what became of a request.
type Verdict string

// The verdicts.
const (
	Allowed   Verdict = "allowed"
	Refused   Verdict = "refused"
	Asked     Verdict = "asked" // it was answered with a prompt for approval
	Cancelled Verdict = "cancelled"
)

var knownMethods = sync.OnceValue(wire.Methods)

// methodName returns a string that does not keep the message alive.
func methodName(method string) string {
	if i, known := slices.BinarySearch(knownMethods(), method); known {
		return knownMethods()[i]
	}
	return other
}

// knownRevision returns "" for any other text.
func knownRevision(revision string) string {
	if revision == wire.LatestRevision {
		return wire.LatestRevision
	}
	if i := slices.Index(wire.HandshakeRevisions, revision); i >= 0 {
		return wire.HandshakeRevisions[i]
	}
	return ""
}

// A Tracer follows the requests between one client and one server.
type Tracer struct {
	*Server
	client          Transport
	session, caller string
	negotiated      atomic.Pointer[string] // the revision of the handshake
}

// Tracer returns that of a session. The caller is empty for the local user.
func (s *Server) Tracer(client Transport, session, caller string) *Tracer {
	if s == nil {
		return nil
	}
	t := &Tracer{Server: s, client: client, session: session, caller: caller}
	t.negotiated.Store(new(""))
	return t
}

// Run is that of the tracer's server.
func (t *Tracer) Run() (end func(failed bool)) {
	if t == nil {
		return func(bool) {}
	}
	return t.Server.Run()
}

// Dropped counts a notification that was refused.
func (t *Tracer) Dropped(method string, why wire.RefusalCode) {
	if t != nil {
		t.exporter.meter.add(decisions, &attributes{server: t.name, method: methodName(method), verdict: string(Refused), refusal: string(why)}, 1)
	}
}

// An Operation is a request, from its arrival to its end. It has a server span for all of that
// time, and a client span while the other side has it. One goroutine at a time uses it.
type Operation struct {
	tracer      *Tracer
	served      span
	sent        span // its kind is 0 unless the request has been forwarded
	sampled     bool
	continues   bool // the request came with a parent
	errorCode   int  // of the response
	hasEnded    bool
	isHandshake bool
}

// Begin starts the operation of a request that has just arrived.
func (t *Tracer) Begin(from wire.Side, request *wire.Message) *Operation {
	if t == nil {
		return nil
	}
	o := &Operation{tracer: t, isHandshake: request.Method == wire.MethodInitialize}
	s := &o.served
	s.kind, s.began, s.session, s.caller = kindServer, time.Now(), t.session, t.caller
	meta := request.Params.Get("_meta")
	s.attributes = attributes{server: t.name, method: methodName(request.Method), version: knownRevision(meta.Get(wire.MetaVersion).Text()), networked: true}
	s.transport, o.sent.transport = t.client, t.transport
	if from == wire.FromServer { // the address is not that of the span's own server
		s.transport, o.sent.transport = Transport{protocol: t.transport.protocol}, t.client
	}
	if t.exporter.spans == nil {
		return o
	}
	settings := &t.exporter.settings
	parent, continues := parseTraceparent(meta.Get(keyParent).Text())
	o.continues = continues && settings.propagates
	if !o.continues {
		parent = traceContext{trace: newTraceID()}
	}
	s.trace, s.parent, s.id = parent.trace, parent.span, newSpanID()
	o.sampled = parent.sampled
	if !o.continues || !settings.parentBased {
		o.sampled = s.trace.within(settings.ratio)
	}
	if id := request.ID.JSON(); len(id) <= 10 && len(id) > 0 && id[0] != '"' { // any other could carry content
		s.requestID = string(id)
	}
	return o
}

// Forward starts the client span, and returns the edits that make it the request's parent.
func (o *Operation) Forward(request *wire.Message) []wire.Edit {
	if o == nil {
		return nil
	}
	o.sent.kind, o.sent.began = kindClient, time.Now()
	if o.tracer.exporter.spans == nil {
		return nil
	}
	o.sent.id = newSpanID()
	if !o.tracer.exporter.settings.propagates {
		return nil
	}
	return traceContext{o.served.trace, o.sent.id, o.sampled}.inject(request, o.continues)
}

// Answered notes the other side's response, before it is judged.
func (o *Operation) Answered(response *wire.Message) {
	if o == nil {
		return
	}
	s := &o.sent
	switch {
	case response.Fault != nil: // a refusal will say what is wrong
		return
	case response.Error.Exists():
		o.errorCode = response.ErrorCode()
		s.statusCode = strconv.Itoa(o.errorCode)
		s.errorType = s.statusCode
	case response.Result.Get("isError").Bool(false):
		s.errorType = "tool_error"
	case o.isHandshake:
		o.tracer.negotiated.Store(new(knownRevision(response.Result.Get("protocolVersion").Text())))
	}
	s.ended = time.Now()
}

// askersFaults are the error codes that the conventions do not count against the one who answers.
var askersFaults = []int{-32700, -32600, -32601, -32602, -32002}

// End finishes the operation. The tool is empty unless the server lists it, and why unless it is refused.
func (o *Operation) End(tool string, verdict Verdict, why wire.RefusalCode) {
	if o == nil || o.hasEnded {
		return
	}
	o.hasEnded = true
	e, served, sent := o.tracer.exporter, &o.served, &o.sent
	served.ended, served.tool = time.Now(), tool
	served.version = cmp.Or(served.version, *o.tracer.negotiated.Load())
	switch verdict {
	case Allowed:
		served.statusCode = sent.statusCode
		if !slices.Contains(askersFaults, o.errorCode) {
			served.errorType = sent.errorType
		}
	case Refused:
		served.errorType = string(why)
	case Cancelled:
		served.errorType = string(Cancelled)
	case Asked:
	}
	e.meter.observe(serverOperations, &served.attributes, served.ended.Sub(served.began))
	e.meter.add(decisions, &attributes{server: served.server, method: served.method, tool: tool, verdict: string(verdict), refusal: string(why)}, 1)
	served.verdict, served.refusal = string(verdict), string(why)
	if o.sampled {
		e.addSpan(served)
	}
	if sent.kind == 0 {
		return
	}
	if sent.ended.IsZero() { // no response has come
		sent.ended, sent.errorType = served.ended, served.errorType
	}
	sent.server, sent.method, sent.tool, sent.version, sent.networked = served.server, served.method, tool, served.version, true
	sent.trace, sent.parent, sent.requestID = served.trace, served.id, served.requestID
	e.meter.observe(clientOperations, &sent.attributes, sent.ended.Sub(sent.began))
	if o.sampled {
		e.addSpan(sent)
	}
}
