package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/wire"
)

// A pendingRequest is a record as the user sees it.
type pendingRequest struct {
	ID       string        `json:"id"`
	Kind     approval.Kind `json:"kind"`
	Server   string        `json:"server"`
	Command  []string      `json:"command"`
	Folder   string        `json:"folder"`
	Tool     string        `json:"tool,omitempty"`
	Reasons  []string      `json:"reasons"`
	Caller   *person       `json:"caller,omitempty"` // of a gateway
	Approver *person       `json:"approver,omitempty"`
	// One of these is set, unless it is too large. Then only Text is.
	Arguments json.RawMessage   `json:"arguments,omitempty"`
	Launch    json.RawMessage   `json:"launch,omitempty"`
	Text      string            `json:"text,omitempty"`
	Problem   string            `json:"problem,omitempty"`  // why none of them could be read
	Decision  approval.Decision `json:"decision,omitempty"` // of a grant
	By        approval.Way      `json:"by,omitempty"`
	Created   time.Time         `json:"created"`
	Expires   time.Time         `json:"expires,omitzero"`
}

type person struct {
	ID     string `json:"id"`
	Issuer string `json:"issuer,omitempty"`
}

func personOf(caller *wire.Caller) *person {
	if caller == nil {
		return nil
	}
	return &person{caller.ID(), caller.Issuer}
}

func (p *person) String() string {
	if p.Issuer == "" {
		return p.ID
	}
	return p.ID + " of " + p.Issuer
}

func findRequest(store review.Approvals, id string) (pendingRequest, error) {
	record, err := store.Find(id)
	if err != nil {
		return pendingRequest{}, err
	}
	if record.Decision != approval.Undecided {
		return pendingRequest{}, fmt.Errorf("request %s has already been answered: %s", id, record.Decision)
	}
	return describeRecord(store, record)
}

func describeRecord(store review.Approvals, r approval.Record) (pendingRequest, error) {
	details, err := store.Details(r.ID)
	request := newRequest(r, details)
	if err != nil && !errors.Is(err, approval.ErrGone) {
		request.Problem, err = err.Error(), nil
	}
	return request, err
}

func newRequest(r approval.Record, details approval.Details) pendingRequest {
	request := pendingRequest{
		ID: r.ID, Kind: r.Kind, Server: r.Server.Name, Command: r.Server.Command, Folder: r.Folder,
		Tool: r.Tool, Reasons: r.Reasons, Arguments: details.JSON, Text: details.Text, Created: r.Created, Expires: r.Expires,
		Decision: r.Decision, By: r.By, Caller: personOf(r.Caller), Approver: personOf(r.Approver),
	}
	if r.Kind == approval.Launch {
		request.Arguments, request.Launch = nil, details.JSON
	}
	return request
}

func pendingRequests(store review.Approvals) ([]pendingRequest, error) {
	records, err := store.Pending()
	requests := []pendingRequest{}
	for _, record := range records {
		if request, err := describeRecord(store, record); err == nil { // or it has just been answered
			requests = append(requests, request)
		}
	}
	return requests, err
}

func printGranted(w io.Writer, store review.Approvals, asJSON bool, at string) error {
	records, err := store.Granted()
	if err != nil {
		return failure{1, err}
	}
	grants, lines := []pendingRequest{}, []string{}
	for _, r := range records {
		grant := newRequest(r, approval.Details{})
		scope := "in " + r.Folder
		if grant.Caller != nil {
			scope = "for " + grant.Caller.String()
		}
		grants, lines = append(grants, grant), append(lines, oplog.Visible(fmt.Sprintf("%s  %s, %s (%s)", r.ID, grant.subject(), scope, extent(r))))
	}
	if asJSON {
		return printJSON(w, map[string][]pendingRequest{"approvals": grants})
	}
	if len(lines) == 0 {
		return printText(w, "No approval stands.")
	}
	return printText(w, strings.Join(lines, "\n")+"\nRevoke one with: mcphost reject ID"+at)
}

func extent(grant approval.Record) string {
	switch {
	case grant.Kind == approval.Launch:
		return "until it changes"
	case grant.Kind == approval.Connect && grant.Decision == approval.Session:
		return "for one session"
	case grant.Decision == approval.Session && grant.Caller != nil:
		return "any arguments, in all their sessions: " + strings.Join(grant.Reasons, "; ")
	case grant.Decision == approval.Session:
		return "any arguments, for one session: " + strings.Join(grant.Reasons, "; ")
	}
	return "once"
}

func (r pendingRequest) subject() string {
	if r.Kind == approval.Launch {
		return "launch of " + r.Server
	}
	if r.Kind == approval.Connect {
		return "connection of " + r.Server + " to " + r.Tool
	}
	return "call of " + r.Tool + " on " + r.Server
}

// maxListed is how much of each request's arguments a list shows.
const maxListed = 2000

func (r pendingRequest) print(w io.Writer, inFull bool, at string) {
	var label string
	switch r.Kind {
	case approval.Launch:
		label = "Launch:"
	case approval.Connect:
		label = "Connection:"
	default:
		label = "Arguments:"
	}
	fmt.Fprintf(w, "%s  %s (expires in %s)\n", oplog.Visible(r.ID), oplog.Visible(r.subject()), time.Until(r.Expires).Round(time.Second))
	if r.Caller != nil {
		fmt.Fprintf(w, "  Caller:  %s\n", oplog.Visible(r.Caller.String()))
	}
	fmt.Fprintf(w, "  Command: %s\n", visibleCommand(r.Command))
	if r.Caller == nil || r.Folder != "" {
		fmt.Fprintf(w, "  Folder:  %s\n", oplog.Visible(r.Folder))
	}
	for _, reason := range r.Reasons {
		fmt.Fprintf(w, "  Reason:  %s\n", oplog.Visible(reason))
	}
	if r.Problem != "" {
		fmt.Fprintf(w, "  Problem: %s\n\n", oplog.Visible(r.Problem))
		return
	}
	text, details := oplog.VisibleLines(r.Text), r.Arguments
	if r.Kind == approval.Launch {
		details, inFull = r.Launch, true
	}
	switch {
	case details != nil && inFull:
		text = approval.Review(details, math.MaxInt)
	case details != nil:
		text = approval.Review(details, maxListed)
	case !inFull:
		text = "CUT: they are too large to list."
	}
	if !inFull && approval.IsCut(text) {
		text += " See them with: mcphost approvals " + oplog.Visible(r.ID) + at
	}
	fmt.Fprintf(w, "  %s\n    %s\n\n", label, strings.ReplaceAll(text, "\n", "\n    "))
}
