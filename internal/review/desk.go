// Package review lets people answer a gateway's approvals, and accept its changed tools,
// from their own machines. A Desk is the gateway's side, and a Client that of --at.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/opa"
	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/pin"
	"github.com/mcphost/mcphost/internal/wire"
)

// These are the bodies of requests and responses.
type (
	listing struct {
		Pending []approval.Record `json:"pending"`
		Granted []approval.Record `json:"granted"`
	}
	request struct {
		Record  approval.Record   `json:"record"`
		Details *approval.Details `json:"details,omitempty"` // absent once it is answered, or if they are damaged
	}
	answer struct {
		Decision approval.Decision `json:"decision"`
		Way      approval.Way      `json:"way"`
		// Screen asks only whether an approval would be taken.
		Screen bool `json:"screen,omitempty"`
	}
	pins struct {
		Servers []pin.Summary `json:"servers"`
	}
	acceptance struct {
		Way     approval.Way `json:"way"`
		Changes []string     `json:"changes"` // their ids
	}
	problem struct {
		Error string `json:"error"`
	}
)

const maxRequestBytes = 1 << 20

// A Desk shows and changes only what belongs to the gateway's own servers and callers,
// whatever else is in the state folder.
type Desk struct {
	Rules     []*guard.Rules
	Approvals *approval.Store
	Pins      *pin.Store
	Audit     string // the gateway's log
	Release   string // its version

	mu       sync.Mutex
	verdicts wire.Recent[verdictKey, []string] // since a watcher asks again and again
}

type verdictKey struct {
	policies *opa.Set
	inputs   string // a digest
}

// A Handler answers a verified caller.
type Handler = func(http.ResponseWriter, *http.Request, wire.Caller)

// Routes returns the handlers by their paths below the endpoint.
func (d *Desk) Routes() map[string]Handler {
	return map[string]Handler{
		"/approvals":      route(approval.ApproveScope, d.list, nil),
		"/approvals/{id}": route(approval.ApproveScope, d.show, d.answer),
		"/pins":           route(approval.AdminScope, d.listPins, d.accept),
	}
}

type action func(*http.Request, wire.Caller) (any, error)

// A statusError has the HTTP status of its cause.
type statusError struct {
	status int
	error
}

func route(scope string, get, post action) Handler {
	return func(w http.ResponseWriter, r *http.Request, who wire.Caller) {
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		var body any
		var err error
		switch {
		case !hasScope(who, scope):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+scope+`"`)
			err = lacksScope(scope)
		case r.Method == http.MethodGet:
			body, err = get(r, who)
		case r.Method == http.MethodPost && post != nil:
			body, err = post(r, who)
		default:
			w.Header().Set("Allow", map[bool]string{true: "GET", false: "GET, POST"}[post == nil])
			err = statusError{http.StatusMethodNotAllowed, errors.New("this path does not take that method")}
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(statusOf(err))
			body = problem{err.Error()}
		}
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
	}
}

func statusOf(err error) int {
	if failure, ok := errors.AsType[statusError](err); ok {
		return failure.status
	}
	if errors.Is(err, approval.ErrGone) {
		return http.StatusGone
	}
	return http.StatusConflict
}

func unavailable(err error) error {
	if err == nil || errors.Is(err, approval.ErrGone) {
		return err
	}
	return statusError{http.StatusServiceUnavailable, err}
}

func hasScope(who wire.Caller, scope string) bool {
	return who.HasScope(scope) || who.HasScope(approval.AdminScope)
}

func lacksScope(scope string) error {
	return statusError{http.StatusForbidden, fmt.Errorf("this needs the scope %s, which your key or token does not have; ask the gateway's operator for it", scope)}
}

func decode(r *http.Request, body any, way *approval.Way) error {
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return statusError{http.StatusBadRequest, fmt.Errorf("the body is not understood: %w", err)}
	}
	if !slices.Contains([]approval.Way{approval.ByPage, approval.ByTerminal, approval.ByScript}, *way) {
		return statusError{http.StatusBadRequest, errors.New(`"way" must be page, terminal or script`)}
	}
	return nil
}

// rulesFor returns nil for a record that is not this gateway's.
func (d *Desk) rulesFor(r *approval.Record) *guard.Rules {
	at := slices.IndexFunc(d.Rules, func(rules *guard.Rules) bool { return rules.Identity().ID == r.Server.ID })
	if at < 0 || r.Caller == nil {
		return nil
	}
	return d.Rules[at]
}

// objections returns why the policies do not let someone approve a record, or nil.
func (d *Desk) objections(r *approval.Record, who wire.Caller) []string {
	rules := d.rulesFor(r)
	key := verdictKey{rules.Policies(), state.Digest(r.ID, r.Binding, string(r.Caller.Input()), string(who.Input()))}
	d.mu.Lock()
	objections, known := d.verdicts.Get(key)
	d.mu.Unlock()
	if known {
		return objections
	}
	lasting := true
	objections = d.judge(r, who, func() { lasting = false })
	if lasting {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.verdicts.Capacity = 10_000
		d.verdicts.Put(key, objections)
	}
	return objections
}

// judge calls unread if the policies needed details that could not be read.
func (d *Desk) judge(r *approval.Record, who wire.Caller, unread func()) []string {
	return d.rulesFor(r).Objections(r, who, func() []byte {
		details, err := d.Approvals.Details(r.ID)
		if err != nil {
			unread()
		}
		return details.JSON
	})
}

// hidden returns why someone may not see a record, and so not reject it either, or nil.
func (d *Desk) hidden(r *approval.Record, who wire.Caller) error {
	switch {
	case d.rulesFor(r) == nil:
		return fmt.Errorf("there is no request %q: %w", r.ID, approval.ErrGone)
	case !hasScope(who, r.Scope()):
		return lacksScope(r.Scope())
	case who.HasScope(approval.AdminScope), who.Is(*r.Caller), r.Approver != nil && who.Is(*r.Approver):
		return nil
	}
	if objections := d.objections(r, who); objections != nil {
		return statusError{http.StatusForbidden, new(approval.Record).MayApprove(approval.Answerer{Caller: &who, Objections: objections})}
	}
	return nil
}

// shown leaves out of a record what only the gateway needs. Barred is then about this person.
func (d *Desk) shown(r approval.Record, who wire.Caller) approval.Record {
	r.Barred = nil
	if r.Decision == approval.Undecided {
		r.Barred = d.objections(&r, who)
	}
	r.Origins, r.Lines, r.Prompts, r.Audit, r.Binding = nil, nil, nil, "", ""
	r.Caller, r.Approver = named(r.Caller), named(r.Approver)
	return r
}

func named(c *wire.Caller) *wire.Caller {
	if c == nil {
		return nil
	}
	return &wire.Caller{Issuer: c.Issuer, Subject: c.Subject, Method: c.Method}
}

func (d *Desk) list(r *http.Request, who wire.Caller) (any, error) {
	if r.URL.Query().Has("watch") {
		d.Approvals.NoteWatcher()
	}
	visible := func(records []approval.Record) []approval.Record {
		shown := []approval.Record{}
		for _, record := range records {
			if d.hidden(&record, who) == nil {
				shown = append(shown, d.shown(record, who))
			}
		}
		return shown
	}
	pending, err := d.Approvals.Pending()
	if err != nil {
		return nil, unavailable(err)
	}
	granted, err := d.Approvals.Granted()
	return listing{visible(pending), visible(granted)}, unavailable(err)
}

func (d *Desk) show(r *http.Request, who wire.Caller) (any, error) {
	record, err := d.Approvals.Find(r.PathValue("id"))
	if err != nil {
		return nil, unavailable(err)
	}
	if err := d.hidden(&record, who); err != nil {
		return nil, err
	}
	shown := request{Record: d.shown(record, who)}
	if details, err := d.Approvals.Details(record.ID); err == nil {
		shown.Details = &details
	}
	return shown, nil
}

func (d *Desk) answer(r *http.Request, who wire.Caller) (any, error) {
	var a answer
	if err := decode(r, &a, &a.Way); err != nil {
		return nil, err
	}
	record, err := d.Approvals.Find(r.PathValue("id"))
	if err != nil {
		return nil, unavailable(err)
	}
	approves := a.Decision != approval.Reject && record.Decision == approval.Undecided
	// An approval that the policies refuse goes on to the store, which records the attempt.
	if err := d.hidden(&record, who); err != nil && (!approves || d.rulesFor(&record) == nil || !hasScope(who, record.Scope())) {
		return nil, err
	}
	answerer := approval.Answerer{Way: a.Way, Caller: d.rulesFor(&record).Masked(who), Release: d.Release}
	if approves {
		answerer.Objections = d.judge(&record, *answerer.Caller, func() {})
	}
	if a.Screen {
		err = d.Approvals.Screen(record.ID, answerer)
	} else {
		err = d.Approvals.Decide(record.ID, a.Decision, answerer)
	}
	if err != nil && answerer.Objections != nil {
		err = statusError{http.StatusForbidden, err}
	}
	return struct{}{}, err
}

func (d *Desk) ownPins() ([]pin.Summary, error) {
	servers, err := d.Pins.Servers()
	return slices.DeleteFunc(servers, func(s pin.Summary) bool {
		return !slices.ContainsFunc(d.Rules, func(rules *guard.Rules) bool { return rules.Server().PinID == s.Server.ID })
	}), unavailable(err)
}

func (d *Desk) listPins(*http.Request, wire.Caller) (any, error) {
	servers, err := d.ownPins()
	return pins{servers}, err
}

// accept takes ids that cover both definitions, so only what was shown is found.
func (d *Desk) accept(r *http.Request, who wire.Caller) (any, error) {
	var a acceptance
	if err := decode(r, &a, &a.Way); err != nil {
		return nil, err
	}
	servers, err := d.ownPins()
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, id := range a.Changes {
		wanted[id] = true
	}
	for _, s := range servers {
		changes := slices.DeleteFunc(s.Changes, func(c pin.Change) bool { return !wanted[c.ID] })
		if len(changes) > 0 && len(changes) == len(wanted) {
			return struct{}{}, unavailable(d.Pins.AcceptAs(pin.Reviewer{By: string(a.Way), Caller: who, Audit: d.Audit}, s.Server, changes...))
		}
	}
	return nil, errors.New("nothing was accepted, since a tool has meanwhile been accepted, reverted or changed again; look at the changes afresh")
}
