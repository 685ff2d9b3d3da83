package local

import (
	"bytes"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	otherEra = "mcphost: in its last run, the server did not speak this protocol version"

	// maxFetchWaits is how many failed fetches of others a session sits through.
	maxFetchWaits = 3
)

// IsRemembered reports whether a request can be answered without a running server.
func IsRemembered(method string) bool {
	return wire.IsGreeting(method) || wire.ListChanged(method) != "" || method == wire.MethodSetLogLevel
}

// A Memory keeps a lazy server's answers from one run to the next, so that a stand-in
// can give them to one client while the server sleeps. It is safe for concurrent use.
type Memory struct {
	library *Library
	shelf   *shelf
	mask    func(string) string

	own        *shelf // nil unless SetApart was called
	isPersonal func() bool

	mu       sync.Mutex                   // taken before the shelf's
	offered  string                       // the capabilities in the client's handshake, on which lists may depend
	given    map[string]Given             // the answers that may have changed since, by key
	opening  struct{ method, key string } // the greeting that woke the server, if one did
	fetching *fetch                       // set while others wait for this session's server
}

// SetApart has the answers go under a second id whenever isPersonal says that they may hold
// something of this caller's. Those are recalled first. It must come before any other use.
func (m *Memory) SetApart(id string, isPersonal func() bool, log *slog.Logger) {
	m.own, m.isPersonal = m.library.take(id, log), isPersonal
}

// target returns the shelf that takes the answers of this session's server.
func (m *Memory) target() *shelf {
	if m.own != nil && m.isPersonal() {
		return m.own
	}
	return m.shelf
}

func (m *Memory) get(key string) []byte {
	if m.own != nil {
		if text := m.own.get(key); text != nil {
			return text
		}
	}
	return m.shelf.get(key)
}

// A Given is a request that the stand-in has answered.
type Given struct {
	Request  *wire.Message
	response []byte
}

// Matches reports whether a response says what the stand-in did.
func (g Given) Matches(response *wire.Message) bool {
	before := wire.ParseValue(g.response).Get("result")
	if !before.Exists() || !response.Result.Exists() {
		return before.Exists() == response.Result.Exists()
	}
	return bytes.Equal(before.Canonical(), response.Result.Canonical())
}

// CanAnswer reports whether the stand-in can take a request.
func (m *Memory) CanAnswer(request *wire.Message) bool {
	return request.Method == wire.MethodPing || request.Method == wire.MethodListen || m.recall(request) != nil
}

// StandIn returns a server that gives the remembered answers. They pass every check
// as the real server's would.
func (m *Memory) StandIn() wire.Server {
	return NewServer(func(s *Server, request *wire.Message) {
		response := m.recall(request)
		switch {
		case response != nil:
			m.noteGiven(request, response)
			s.Send(response.WithID(request.ID))
		case request.Method == wire.MethodListen:
			s.Acknowledge(request)
		case request.Method == wire.MethodPing:
			s.Send(wire.NewResult(request.ID, []byte("{}")))
		default: // another session has had it forgotten just now
			s.Fail(request, wire.CodeInternalError, "mcphost: the remembered answer is out of date; send the request again")
		}
	})
}

// offer returns what a request's client has offered. The caller holds m.mu.
func (m *Memory) offer(request *wire.Message) string {
	params := request.Params
	if request.Method == wire.MethodInitialize {
		m.offered = params.Get("protocolVersion").Text() + string(params.Get("capabilities").Canonical())
	}
	if revision := wire.Revision(request); revision != "" {
		return revision + string(params.Get("_meta").Get(wire.MetaCapabilities).Canonical())
	}
	return m.offered
}

// key is equal for requests that get the same answer. The caller holds m.mu.
func (m *Memory) key(request *wire.Message) string {
	offered, cursor := m.offer(request), request.Params.Get("cursor")
	if cursor.IsString() && cursor.Text() == "" { // it may be another page than the first
		return state.Digest(request.Method, "", offered, "empty cursor")
	}
	return state.Digest(request.Method, cursor.Text(), offered)
}

// recall returns the response to a request, or nil. All sessions share its text.
func (m *Memory) recall(request *wire.Message) *wire.Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := m.key(request)
	text := m.get(key)
	if bytes.ContainsAny(text, "\r\n") { // Parse would change them in place
		text = slices.Clone(text)
	}
	p := wire.Parse(text, wire.Stats{})
	if len(p.Messages) == 1 && p.Messages[0].Kind == wire.Response && p.Messages[0].Fault == nil {
		return p.Messages[0]
	}
	if wire.IsGreeting(request.Method) {
		m.opening.method, m.opening.key = request.Method, key
	}
	return nil
}

// noteGiven notes a request that the stand-in has answered, unless a restart
// repeats it anyway or it is a probe that the server does not take.
func (m *Memory) noteGiven(request, response *wire.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wire.ListChanged(request.Method) != "" || request.Method == wire.MethodDiscover && response.Result.Exists() {
		m.given[m.key(request)] = Given{request, response.Raw()}
	}
}

// TakeGiven returns the requests that the stand-in has answered since the last call,
// and that the real server might answer differently.
func (m *Memory) TakeGiven() []Given {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.given)
	return slices.Collect(maps.Values(m.given))
}

// Remember keeps a response of the real server, unless it holds a secret.
func (m *Memory) Remember(request, response *wire.Message) {
	if !IsRemembered(request.Method) || response.Fault != nil {
		return
	}
	text := response.WithID(wire.StringID(""))
	lasting := response.Result.Exists() || response.ErrorCode() == wire.CodeMethodNotFound
	if !lasting || m.mask(string(text)) != string(text) {
		text = nil
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	target := m.target()
	target.put(m.key(request), text)
	if opening := m.opening; wire.IsGreeting(request.Method) && response.Result.Exists() && opening.key != "" {
		// Servers turn down the other era's greeting with any error, silence or an exit.
		if opening.method != request.Method && m.get(opening.key) == nil {
			target.put(opening.key, wire.NewError(wire.StringID(""), errorObject(wire.CodeMethodNotFound, otherEra)))
		}
		m.opening.key = ""
	}
}

// AwaitFetch waits while another session fetches the answer to a request, and reports whether
// the server can sleep on. If no session is fetching it, this one now is, until EndFetch.
func (m *Memory) AwaitFetch(request *wire.Message, stop <-chan struct{}) (known bool) {
	if !IsRemembered(request.Method) {
		return false
	}
	for range maxFetchWaits {
		f, begun := m.joinFetch(request)
		if begun {
			known = m.CanAnswer(request) // if a fetch has ended since the server was woken
			if known {
				m.EndFetch(false)
			}
			return known
		}
		select {
		case <-f.done:
		case <-stop:
			return true
		}
		if known = m.CanAnswer(request); known || f.answered {
			return known
		}
	}
	return false
}

func (m *Memory) joinFetch(request *wire.Message) (_ *fetch, begun bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, begun := m.target().join(m.offer(request))
	if begun {
		m.fetching = f
	}
	return f, begun
}

// Fetching reports whether other sessions may be waiting for this one's server.
func (m *Memory) Fetching() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fetching != nil
}

// EndFetch lets the sessions go on that wait for this one, if any do. Unless the server
// has answered, one of them takes over.
func (m *Memory) EndFetch(answered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fetching != nil {
		m.fetching.end(answered && m.fetching.shelf == m.target())
		m.fetching = nil
	}
}

// Save stores the answers for the next run, if they have changed.
func (m *Memory) Save() { m.target().save() }

// Close ends the session's use of the answers.
func (m *Memory) Close() {
	m.EndFetch(false)
	m.library.release(m.shelf)
	if m.own != nil {
		m.library.release(m.own)
	}
}
