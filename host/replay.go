package host

import (
	"maps"
	"slices"

	"github.com/mcphost/mcphost/internal/wire"
)

// A handshake is what the client has set up on the server, and a restarted
// server has to be told again.
type handshake struct {
	initialize, initialized, logLevel *wire.Message
	subscriptions                     map[string]*wire.Message // by URI
}

func (h *handshake) noteNotification(m *wire.Message) {
	if m.Method == wire.MethodInitialized {
		h.initialized = m
	}
}

// noteAnswer records what a request has achieved on the server.
func (r *relay) noteAnswer(l *link, req *request, response *wire.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.served = l.served || req.method != wire.MethodInitialize
	if !response.Result.Exists() {
		return
	}
	switch h := &r.handshake; req.method {
	case wire.MethodInitialize:
		h.initialize = req.message
	case wire.MethodSetLogLevel:
		h.logLevel = req.message
	case wire.MethodSubscribe:
		if h.subscriptions == nil {
			h.subscriptions = map[string]*wire.Message{}
		}
		h.subscriptions[req.message.Params.Get("uri").Text()] = req.message
	case wire.MethodUnsubscribe:
		delete(h.subscriptions, req.message.Params.Get("uri").Text())
	}
}

// replay brings a restarted server to where the client believes it is, and then
// lets the waiting messages through.
func (r *relay) replay(l *link) {
	r.mu.Lock()
	h := r.handshake
	var settings []*wire.Message
	if h.logLevel != nil {
		settings = append(settings, h.logLevel)
	}
	for _, uri := range slices.Sorted(maps.Keys(h.subscriptions)) {
		settings = append(settings, h.subscriptions[uri])
	}
	r.mu.Unlock()

	if h.initialize != nil {
		if !r.repeat(l, h.initialize) {
			r.lose(l, errServerExited())
			return
		}
		if h.initialized != nil {
			l.out.send(h.initialized.Raw(), nil)
		}
	}
	for _, request := range settings {
		r.repeat(l, request)
	}
	r.resume(l, l.setReady)
}

// repeat sends a request of the client again, and reports whether it succeeded.
func (r *relay) repeat(l *link, request *wire.Message) bool {
	a := r.ask(l, request.Method, request.WithID)
	switch {
	case l.ctx.Err() != nil:
	case a.refusal != nil:
		r.logf("could not repeat %s after the restart: %s", request.Method, a.refusal)
	case a.response.Error.Exists():
		r.logf("could not repeat %s after the restart: %s", request.Method, a.response.Error.Raw())
	default:
		return true
	}
	return false
}

// acceptedBefore reports whether m acknowledges a subscription for a second
// time, as a restarted server does.
func (r *relay) acceptedBefore(m *wire.Message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	req := r.clientRequests.bySent[m.Params.Get("_meta").Get(wire.MetaSubscription).ID().Key()]
	if req == nil {
		return false
	}
	before := req.accepted
	req.accepted = true
	return before
}
