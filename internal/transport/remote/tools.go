package remote

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/mcphost/mcphost/internal/transport/mirror"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	maxPages = 100
	// maxKnownTools keeps a server that invents names from filling memory.
	maxKnownTools = 100_000
)

// toolHeaders knows which arguments of each tool go into headers.
type toolHeaders struct {
	listing chan struct{} // holds a value while the Conn lists the tools itself

	mu    sync.Mutex
	known map[[sha256.Size]byte]toolEntry // by name
}

type toolEntry struct {
	annotations mirror.Params
	problem     error
}

func (t *toolHeaders) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known = nil
}

func (t *toolHeaders) find(name string) (toolEntry, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry, ok := t.known[sha256.Sum256([]byte(name))]
	return entry, ok
}

func (t *toolHeaders) add(name string, entry toolEntry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known == nil || len(t.known) == maxKnownTools {
		t.known = map[[sha256.Size]byte]toolEntry{}
	}
	t.known[sha256.Sum256([]byte(name))] = entry
}

// learnTools reads a page of tools. It returns the page without those whose
// annotations are invalid, which a client on HTTP must leave out, and a client on
// stdio would not.
func (c *Conn) learnTools(page *wire.Message) *wire.Message {
	return page.Edited(page.Result.Get("tools").Remove(func(tool wire.Value) bool {
		name, entry := tool.Get("name").Text(), toolEntry{}
		entry.annotations, entry.problem = mirror.ReadParams(tool)
		if entry.problem != nil {
			c.options.Log.Warn(fmt.Sprintf("left out the tool %.80q, because an x-mcp-header in its schema %v", name, entry.problem))
		}
		c.tools.add(name, entry)
		return entry.problem != nil
	})...)
}

// paramHeaders returns the Mcp-Param values of a call.
func (c *Conn) paramHeaders(x *exchange) (map[string]string, *failure) {
	name := x.message.Params.Get("name").Text()
	entry, known := c.tools.find(name)
	if !known {
		entry = c.lookUp(x, name)
	}
	if entry.problem != nil {
		return nil, c.failed("defines this tool wrongly: an x-mcp-header in its schema %v; the server's author has to correct it", entry.problem)
	}
	return entry.annotations.Values(x.message.Params.Get("arguments")), nil
}

// lookUp lists the tools until it finds one. If it does not, the call goes without
// such headers, and the server says what it makes of that.
func (c *Conn) lookUp(x *exchange, name string) toolEntry {
	ctx, cancel := withPatience(x.ctx)
	defer cancel()
	select {
	case c.tools.listing <- struct{}{}:
		defer func() { <-c.tools.listing }()
	case <-ctx.Done():
		return toolEntry{}
	}
	meta := wire.EraMeta(x.message)
	var next []byte
	for page := 0; ; page++ {
		if entry, known := c.tools.find(name); known || page > 0 && next == nil || page == maxPages {
			return entry
		}
		params := wire.Object(wire.Member{Name: "cursor", JSON: next}, wire.Member{Name: "_meta", JSON: meta})
		result, _ := c.ask(ctx, func(id wire.ID) []byte { return wire.NewRequest(id, wire.MethodListTools, params) }, c.list)
		asked := next
		next = result.Get("nextCursor").RawIfSet()
		if bytes.Equal(next, asked) { // as from a server that ends its list with an empty cursor
			next = nil
		}
	}
}
