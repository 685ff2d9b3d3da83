package serve

import (
	"bytes"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	maxToolPages = 100
	// relistTime keeps calls of a tool that is not listed from each causing a listing.
	relistTime = 5 * time.Second
)

// toolParams knows which arguments of each tool a client must repeat in headers.
type toolParams struct {
	listing sync.Mutex // held while the session lists the tools itself
	listed  time.Time  // when it last did; guarded by listing

	mu     sync.Mutex
	byName wire.Recent[[sha256.Size]byte, mirror.Params]
}

// learn reads a page of tools. A client leaves out those whose annotations are invalid.
func (t *toolParams) learn(page wire.Value) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName.Capacity = 16_384
	for tool := range page.Elements() {
		params, err := mirror.ReadParams(tool)
		if err != nil || len(params) == 0 {
			params = nil
		}
		t.byName.Put(sha256.Sum256([]byte(tool.Get("name").Text())), params)
	}
}

func (t *toolParams) find(name string) (mirror.Params, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName.Get(sha256.Sum256([]byte(name)))
}

// paramsOf returns the annotations of a call's tool. Its client may have had the list from
// another replica, or from its cache; the session then lists the tools itself.
func (s *session) paramsOf(x *exchange, call *wire.Message) mirror.Params {
	t, name := &s.tools, call.Params.Get("name").Text()
	if params, known := t.find(name); known {
		return params
	}
	t.listing.Lock()
	defer t.listing.Unlock()
	if _, known := t.find(name); !known && time.Since(t.listed) > relistTime {
		if complete := s.listTools(x, wire.EraMeta(call)); complete {
			t.listed = time.Now()
		}
	}
	params, _ := t.find(name)
	return params
}

// listTools reads all pages, from which the session learns as they pass.
func (s *session) listTools(x *exchange, meta []byte) (complete bool) {
	var cursor []byte
	for range maxToolPages {
		params := wire.Object(wire.Member{Name: "cursor", JSON: cursor}, wire.Member{Name: "_meta", JSON: meta})
		result := s.ask(x, wire.NewRequest(wire.StringID(""), wire.MethodListTools, params)).Get("result")
		next := result.Get("nextCursor").RawIfSet()
		if next == nil || bytes.Equal(next, cursor) {
			return result.Exists()
		}
		cursor = next
	}
	return true
}

// ask sends a request in the name of the client, and returns the response, if one comes
// while that client waits.
func (s *session) ask(x *exchange, text []byte) wire.Value {
	packet := wire.Parse(text, wire.Stats{})
	out := newStream(&exchange{takesJSON: true})
	if problem := s.submitRenumbered(x, packet.Messages[0], out); problem != nil {
		return wire.Value{}
	}
	defer s.detach(out)
	select {
	case <-out.wake:
	case <-x.r.Context().Done():
	}
	if lines := s.take(out).lines; len(lines) == 1 {
		return wire.ParseValue(lines[0].text)
	}
	return wire.Value{}
}
