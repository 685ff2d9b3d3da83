package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard/catalog"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file learns the server's tools, from the client's own listing where it can,
// and hides those that the client may not call.

const (
	// A list's ttlMs is kept within these, since many servers say 0.
	minListTTL, maxListTTL = 5_000, 24 * 3_600_000
	// filteredTTL is how long a client may cache a filtered list, in milliseconds.
	filteredTTL = 5000
)

var errToolCase = errors.New("its tool's name differs only by case from a listed one; spell it as listed")

// toolState is what a guard knows of the server's tools.
type toolState struct {
	age    int      // grows whenever they may have changed
	latest *Listing // or nil
	client *Listing // the one that the client is paging through, or nil
	// emptyCursorEnds is set once the server has shown that it means no further page by
	// "nextCursor": "". The protocol says that it is a cursor like any other.
	emptyCursorEnds bool
	unpinned        []wire.Value // the hidden definitions that wait for "pins accept"
}

// A Listing is one reading of the server's tool list. The guard's lock protects it.
type Listing struct {
	tools   catalog.Listing
	pinned  pin.Listing
	pages   int
	next    wire.Value      // the nextCursor of its latest page, if that has one
	expires time.Time       // zero if the server gave no ttlMs
	age     int             // of the guard's tools, when its first page was asked for
	hidden  map[string]bool // the tools that the client was not shown
	failure *wire.Refusal   // why it could not be fetched to its end
	// missed is when it was fetched for a call whose tool it then turned out not to have.
	missed time.Time
}

func (l *Listing) expired() bool { return !l.expires.IsZero() && time.Now().After(l.expires) }

// ForgetTools notes that the server's tools may have changed.
func (g *Guard) ForgetTools() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tools.age++
}

// NewListing starts the listing that a NeedTools verdict calls for.
func (g *Guard) NewListing() *Listing {
	g.mu.Lock()
	defer g.mu.Unlock()
	return &Listing{age: g.tools.age}
}

// AddPage adds the tools of a response to a listing, within the limits, and compares
// them with their pins. Only one goroutine adds to a listing.
func (g *Guard) AddPage(list *Listing, response *wire.Message) *wire.Refusal {
	bounds := g.rules.server.Limits
	page := response.Result.Get("tools")
	switch tools, bytes := list.tools.Size(page); {
	case page.IsSet() && !page.IsArray():
		return wire.Refuse(wire.Invalid, "the tool list was refused because it is not an array")
	case bounds.Exceeded(limits.Tools, tools):
		return bounds.Refusal(limits.Tools, "the server lists more tools than")
	case bounds.Exceeded(limits.ToolBytes, bytes):
		return bounds.Refusal(limits.ToolBytes, "the server's tool definitions are larger than")
	}
	next := g.nextCursor(response)
	changed, refusal := g.pinTools(list, page, !next.Exists())
	if refusal != nil {
		return refusal
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	list.tools.Add(page, changed)
	list.pages++
	list.next = next.Clone()
	g.reportTools(list)
	// Unless the client listens, this is the only sign that a list may have changed.
	if ms, err := strconv.ParseFloat(string(response.Result.Get("ttlMs").Raw()), 64); err == nil {
		list.expires = time.Now().Add(time.Duration(min(max(ms, minListTTL), maxListTTL)) * time.Millisecond)
	}
	return nil
}

// nextCursor returns the cursor of the page after this one, if there is one.
func (g *Guard) nextCursor(page *wire.Message) wire.Value {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := page.Result.Get("nextCursor")
	if !next.IsString() || next.Text() == "" && (g.tools.emptyCursorEnds || !hasElements(page.Result.Get("tools"))) {
		return wire.Value{}
	}
	return next
}

// Next returns the cursor of the page that is to be added next, if there is one.
func (l *Listing) Next() wire.Value { return l.next }

// FinishListing puts a listing into use, with the failure that cut it short, if any. A
// waiting call is judged by it even if it is out of date by now, unless it already was
// when that call arrived.
func (g *Guard) FinishListing(list *Listing, failure *wire.Refusal, waiting []*Exchange) {
	g.mu.Lock()
	defer g.mu.Unlock()
	list.failure = failure
	g.tools.latest = list
	for _, x := range waiting {
		if x.call.neededAge <= list.age {
			x.call.awaited = list
		}
	}
}

func (g *Guard) reportTools(list *Listing) {
	g.session.Status.Count(status.Tools{Listed: list.tools.Len(), Hidden: len(list.hidden)})
}

// learnTools records a page of tools that the client has asked for.
func (f *Findings) learnTools(context.Context) *wire.Refusal {
	g, x := f.guard, f.exchange
	if !f.listsTools() || x.Own || !f.message.Result.Exists() {
		return nil
	}
	g.mu.Lock()
	if !g.continuesListing(x.request.Params.Get("cursor"), f.message.Result.Get("tools")) {
		g.tools.client = &Listing{age: x.toolsAge}
	}
	list := g.tools.client
	g.tools.latest = list
	g.mu.Unlock()
	return g.AddPage(list, f.message)
}

// continuesListing reports whether a page belongs to the listing that the client is in.
// An empty cursor may also ask for the first page again. The caller holds g.mu.
func (g *Guard) continuesListing(cursor, page wire.Value) bool {
	list := g.tools.client
	switch {
	case list == nil || !cursor.IsString():
		return false
	case cursor.Text() != "":
		return true
	case !list.next.IsString() || list.next.Text() != "":
		return false
	}
	for first := range page.Elements() {
		g.tools.emptyCursorEnds = list.tools.Find(first.Get("name").Text()) != nil
		break
	}
	return !g.tools.emptyCursorEnds
}

// clientsTool returns a tool as the client last saw it listed, or nil.
func (g *Guard) clientsTool(name string) *catalog.Tool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tools.client == nil {
		return nil
	}
	return g.tools.client.tools.Find(name)
}

// lookUpTool finds the definition of a call's tool. If a check needs it and it is not
// known, the tools must be listed first.
func (f *Findings) lookUpTool(context.Context) *wire.Refusal {
	c := f.call()
	if c == nil {
		return nil
	}
	g, r := f.guard, f.rules
	needed := f.policies.Has(opa.Call) || f.policies.Has(opa.Result) || f.policies.Has(opa.Tool) || r.enforcesPins() || g.record != nil

	g.mu.Lock()
	defer g.mu.Unlock()
	c.tool = nil
	if list := g.tools.latest; list != nil && list.age == g.tools.age && (!needed || !list.expired()) {
		c.tool = list.tools.Find(c.Tool)
		if c.tool == nil && c.awaited == nil && time.Since(list.missed) < minListTTL*time.Millisecond {
			c.awaited = list // or each call of an unlisted tool would have all tools listed again
		}
	}
	if needed && c.tool != nil && c.tool.Changed && r.pins.Accepted(c.tool.Definition) {
		c.tool = nil // its change seems to have been accepted since, which a new listing will show
	}
	if c.tool == nil && c.awaited != nil {
		c.tool = c.awaited.tools.Find(c.Tool)
		if c.tool == nil && c.awaited.failure == nil && c.awaited.missed.IsZero() {
			c.awaited.missed = time.Now()
		}
	}
	switch {
	case c.tool != nil:
		return nil
	case c.awaited == nil && needed:
		c.neededAge = g.tools.age
		f.needsTools = true
		return nil
	case c.awaited == nil:
	case c.awaited.tools.HasOtherCase(c.Tool):
		return wire.RefuseInvalid(errToolCase)
	case c.awaited.failure != nil && (!r.onlyDryRun() || r.enforcesPins()):
		return c.awaited.failure
	case c.awaited.failure != nil:
		r.log.Info(fmt.Sprintf("dry run: would refuse the call of %.80q", c.Tool), "refusal", c.awaited.failure)
	}
	c.tool = catalog.Unlisted(c.Tool)
	return nil
}

// checkArgumentNames refuses arguments that a server might read under another name.
func (f *Findings) checkArgumentNames(context.Context) *wire.Refusal {
	c := f.call()
	if c == nil {
		return nil
	}
	if err := c.tool.CheckArguments(f.message.Params.Get("arguments")); err != nil {
		return wire.RefuseInvalid(err)
	}
	return nil
}

// judgeListed returns why the client is not to be shown a tool, or nil.
func (f *Findings) judgeListed(ctx context.Context, tool *catalog.Tool) *wire.Refusal {
	f.listedTool = &tool.Name
	return f.judgeTool(ctx, tool).And(f.rules.unpinned(tool))
}

// hideTools takes the tools that policies deny, or pins hold back, out of a page.
func (f *Findings) hideTools(ctx context.Context) *wire.Refusal {
	if !f.listsTools() || !f.policies.Has(opa.Tool) && !f.rules.enforcesPins() {
		return nil
	}
	result := f.message.Result
	var timeout *wire.Refusal
	edits := result.Get("tools").Remove(func(definition wire.Value) bool {
		if timeout != nil {
			return true
		}
		tool := catalog.Listed(definition, f.guard.clientsTool(definition.Get("name").Text()).Changed)
		refusal := f.judgeListed(ctx, tool)
		if refusal == nil {
			return false
		}
		f.guard.noteHidden(tool, refusal)
		if refusal.Limit != "" { // each of the others could take as long
			timeout = refusal
		}
		return true
	})
	if len(edits) == 0 || timeout != nil {
		return timeout
	}
	// The list is now this user's own, and changes when the policy does.
	ttl := result.Get("ttlMs")
	if ttl.Exists() || result.Get("cacheScope").Exists() || wire.Revision(f.exchange.request) != "" {
		edits = append(edits, result.Set("cacheScope", wire.Quote("private")))
		if ms, err := strconv.ParseFloat(string(ttl.Raw()), 64); err != nil || ms > filteredTTL {
			edits = append(edits, result.Set("ttlMs", []byte(strconv.Itoa(filteredTTL))))
		}
	}
	return f.edit(edits...)
}

func (g *Guard) noteHidden(tool *catalog.Tool, why *wire.Refusal) {
	g.rules.log.Info(fmt.Sprintf("hid the tool %.80q", tool.Name), "refusal", why)
	g.mu.Lock()
	defer g.mu.Unlock()
	list := g.tools.client
	if list.hidden == nil {
		list.hidden = map[string]bool{}
	}
	list.hidden[tool.Name] = true
	g.reportTools(list)
}

// WouldListOtherTools reports whether the policies now in force would show the client
// other tools than it has seen.
func (g *Guard) WouldListOtherTools(ctx context.Context) bool {
	var tools []*catalog.Tool
	var hidden map[string]bool
	g.mu.Lock()
	if list := g.tools.client; list != nil {
		tools = slices.Collect(list.tools.All())
		hidden = maps.Clone(list.hidden)
	}
	g.mu.Unlock()
	return slices.ContainsFunc(tools, func(tool *catalog.Tool) bool {
		refusal := g.newFindings(&Exchange{From: wire.FromServer}, nil).judgeListed(ctx, tool)
		return (refusal != nil) != hidden[tool.Name]
	})
}
