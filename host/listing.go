package host

import (
	"github.com/mcphost/mcphost/internal/catalog"
	"github.com/mcphost/mcphost/internal/limits"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/policy"
)

// This file learns the server's tools: from the client's own listing where it
// can, and otherwise by asking.

const (
	maxPages           = 100
	methodNotFoundCode = "-32601"
)

// A listing is one reading of the server's tool list.
type listing struct {
	catalog.Listing
	age     int      // the relay's toolsAge when its first page was asked for
	failure *refusal // why mcphost could not read it to the end
}

func (r *relay) forgetTools() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toolsAge++
}

// findTool sets the tool of c, or reports that the tools must be listed first.
// waited is the listing that c has waited for, if any. The caller holds r.mu.
func (r *relay) findTool(c *call, waited *listing) (bool, *refusal) {
	if r.tools != nil && r.tools.age == r.toolsAge {
		c.tool = r.tools.Find(c.Tool)
	}
	if c.tool == nil && waited != nil {
		if c.tool = waited.Find(c.Tool); c.tool == nil && waited.failure != nil {
			return false, waited.failure
		}
	}
	judged := r.policies.Has(policy.Call) || r.policies.Has(policy.Result) || r.policies.Has(policy.Tool)
	if c.tool == nil && (waited != nil || !judged) {
		c.tool = catalog.Unlisted(c.Tool)
	}
	return c.tool != nil, nil
}

// addPage adds the tools of a response to a listing, within the limits.
func (r *relay) addPage(list *listing, response *wire.Message) *refusal {
	page := response.Result.Get("tools")
	switch tools, bytes := list.Size(page); {
	case page.IsSet() && !page.IsArray():
		return refuse(codeInvalid, "the tool list was refused because it is not an array")
	case r.limits.Exceeded(limits.Tools, tools):
		return r.pastLimit(limits.Tools, "the server lists more tools than")
	case r.limits.Exceeded(limits.ToolBytes, bytes):
		return r.pastLimit(limits.ToolBytes, "the server's tool definitions are larger than")
	}
	list.Add(page)
	return nil
}

// notePage records a page that the client has asked for.
func (r *relay) notePage(req *request, response *wire.Message) *refusal {
	if !response.Result.Exists() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clientListing == nil || req.message.Params.Get("cursor").Text() == "" {
		r.clientListing = &listing{age: req.toolsAge}
	}
	r.tools = r.clientListing
	return r.addPage(r.clientListing, response)
}

// startListing lists the tools in the background, unless that is under way, and
// then resumes the parked calls. The caller holds r.mu.
func (r *relay) startListing(l *link, clientMeta wire.Value) {
	if l.listing {
		return
	}
	l.listing = true
	list := &listing{age: r.toolsAge}
	l.workers.Go(func() {
		list.failure = r.readPages(l, list, eraOf(clientMeta))
		r.resume(l, func() {
			l.listing, r.tools = false, list
			for _, h := range r.held {
				if h.parked && h.toolsAge <= list.age {
					h.listing = list
				}
			}
		})
	})
}

// eraOf returns the _meta that puts a request in the same protocol era as the
// client's, or nil in the handshake era.
func eraOf(clientMeta wire.Value) []byte {
	if !clientMeta.Get(wire.MetaVersion).Exists() {
		return nil
	}
	var members []wire.Member
	for _, name := range []string{wire.MetaVersion, wire.MetaCapabilities, wire.MetaClient} {
		members = append(members, wire.Member{Name: name, JSON: clientMeta.Get(name).Raw()})
	}
	return wire.Object(members...)
}

func (r *relay) readPages(l *link, list *listing, meta []byte) *refusal {
	var cursor wire.Value
	seen := map[string]bool{"": true}
	for range maxPages {
		params := wire.Object(wire.Member{Name: "cursor", JSON: cursor.Raw()}, wire.Member{Name: "_meta", JSON: meta})
		a := r.ask(l, wire.MethodListTools, func(id wire.ID) []byte { return wire.NewRequest(id, wire.MethodListTools, params) })
		switch {
		case a.refusal != nil:
			return a.refusal
		case string(a.response.Error.Get("code").Raw()) == methodNotFoundCode:
			return nil
		case a.response.Error.Exists():
			r.logf("could not list the tools: %s", a.response.Error.Raw())
			return refuse(codeUnavailable, "policies need the tool's definition, but the server refused to list its tools; mcphost's log has its answer")
		}
		if f := r.addPage(list, a.response); f != nil {
			return f
		}
		if cursor = a.response.Result.Get("nextCursor"); seen[cursor.Text()] {
			return nil
		}
		seen[cursor.Text()] = true
	}
	return refuse(codeUnavailable, "policies need the tool's definition, but it is not in the first %d pages of the server's tool list", maxPages)
}
