package ui

import (
	"errors"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// A phase decides what an answer will do.
type phase string

const (
	held     phase = "held"     // the call or launch waits for the answer
	late     phase = "late"     // it was refused, and may be repeated
	covered  phase = "covered"  // as late, but a session's grant lets a repeat pass
	orphaned phase = "orphaned" // the mcphost that asked has exited
)

// An approvalView is a request, or a grant if it has a Decision.
type approvalView struct {
	ID        string            `json:"id"`
	Kind      approval.Kind     `json:"kind"`
	Server    serverView        `json:"server"`
	Folder    string            `json:"folder"`
	Caller    string            `json:"caller,omitempty"` // of a gateway
	Tool      string            `json:"tool"`
	Reasons   []string          `json:"reasons"`
	Time      time.Time         `json:"time"`
	Phase     phase             `json:"phase"`
	HeldUntil time.Time         `json:"heldUntil,omitzero"`
	Expires   time.Time         `json:"expires,omitzero"`
	Barred    string            `json:"barred,omitempty"` // why this page cannot approve it
	Decision  approval.Decision `json:"decision,omitempty"`
	By        string            `json:"by,omitempty"`
}

func (s *Server) viewApprovals() (requests, grants []approvalView, err error) {
	pending, err := s.approvals.Pending()
	if err != nil {
		return nil, nil, err
	}
	granted, err := s.approvals.Granted()
	hosts := liveness{}
	for _, r := range pending {
		view := viewApproval(r, phaseOf(r, granted, hosts))
		who := approval.Answerer{Way: approval.ByPage, Lines: [][]approval.Process{s.ancestors}}
		if s.gateway != "" { // it has judged this person
			who.Caller, who.Objections = new(wire.Caller), r.Barred
		}
		if barred := r.MayApprove(who); barred != nil {
			view.Barred = oplog.Visible(barred.Error())
		}
		requests = append(requests, view)
	}
	for _, r := range granted {
		p := phaseOf(r, nil, hosts)
		justAnswered := time.Until(r.Expires) > approval.Lifetime-time.Second
		if p != held || !justAnswered { // or its call is about to use it up
			grants = append(grants, viewApproval(r, p))
		}
	}
	return requests, grants, err
}

func viewApproval(r approval.Record, p phase) approvalView {
	return approvalView{
		ID: r.ID, Kind: r.Kind, Server: viewServer(r.Server), Folder: oplog.Visible(r.Folder), Tool: oplog.Visible(r.Tool),
		Reasons: visibleAll(r.Reasons), Time: r.Created, Phase: p, HeldUntil: r.HeldUntil, Expires: r.Expires,
		Decision: r.Decision, By: oplog.Visible(strings.TrimSpace(string(r.By) + " " + nameOf(r.Approver))), Caller: oplog.Visible(nameOf(r.Caller)),
	}
}

func nameOf(caller *wire.Caller) string {
	switch {
	case caller == nil:
		return ""
	case caller.Issuer == "":
		return caller.ID()
	}
	return caller.ID() + " of " + caller.Issuer
}

func phaseOf(r approval.Record, granted []approval.Record, hosts liveness) phase {
	covers := func(grant approval.Record) bool {
		return grant.Decision == approval.Session && grant.Run == r.Run && grant.Server.ID == r.Server.ID &&
			grant.Tool == r.Tool && approval.Covers(grant.Reasons, r.Reasons)
	}
	switch {
	case r.Caller == nil && len(r.Origins) > 0 && !hosts.runs(r.Origins[len(r.Origins)-1].Host): // the latest to ask
		return orphaned
	case time.Now().Before(r.HeldUntil):
		return held
	case slices.ContainsFunc(granted, covers):
		return covered
	}
	return late
}

// liveness looks each process up once, however many calls it holds.
type liveness map[approval.Process]bool

func (l liveness) runs(p approval.Process) bool {
	if _, known := l[p]; !known {
		// Only the first process has no parent, and 0 stands for one that the system does not tell of.
		l[p] = p.PID <= 1 || len(approval.Ancestors(p.PID)) > 0
	}
	return l[p]
}

type detailsView struct {
	Text    string `json:"text"`
	Damaged bool   `json:"damaged"`
}

func (s *Server) approvalDetails(r *http.Request) (any, error) {
	details, err := s.approvals.Details(r.PathValue("id"))
	switch {
	case errors.Is(err, approval.ErrUnreadable): // its card is still to be shown
		return detailsView{Text: "mcphost: " + err.Error(), Damaged: true}, nil
	case details.JSON != nil:
		return detailsView{Text: approval.Review(details.JSON, math.MaxInt)}, nil
	}
	return detailsView{Text: oplog.VisibleLines(details.Text)}, err
}

func (s *Server) decide(r *http.Request) (any, error) {
	who := approval.Answerer{Way: approval.ByPage, Lines: append(s.peerLines(r), s.ancestors), Release: s.Release}
	return struct{}{}, s.approvals.Decide(r.PathValue("id"), approval.Decision(r.PathValue("decision")), who)
}

// An endingView says why a request waits no more, or has the verdict "asked" if its call went
// back to the client as a prompt. It is empty if the log does not tell.
type endingView struct {
	Verdict string `json:"verdict"`
	By      string `json:"by"`
}

// ending searches the log from "since", the time of the request.
func (s *Server) ending(r *http.Request) (any, error) {
	id, logs := r.PathValue("id"), namedLogs()
	if record, err := s.approvals.Find(id); err == nil && record.Decision != approval.Undecided {
		return endingView{string(record.Decision), oplog.Visible(string(record.By))}, nil
	} else if filepath.IsAbs(record.Audit) { // a server that has just started has no status yet
		logs = append(logs, record.Audit)
	}
	since, err := time.Parse(time.RFC3339, r.FormValue("since"))
	if err != nil {
		return nil, err
	}
	page, err := audit.PageQuery{Query: audit.Query{Since: since}, Also: logs, Text: id, Limit: pageSize}.Page(r.Context())
	for _, item := range page.Items {
		for _, e := range slices.Backward(item.Steps) {
			if e.ApprovalID == id && slices.Contains([]string{audit.VerdictOnce, audit.VerdictSession, audit.VerdictRejected, audit.VerdictCovered, audit.VerdictWithdrawn}, e.Verdict) {
				return endingView{e.Verdict, oplog.Visible(e.By)}, nil
			}
		}
	}
	for _, item := range page.Items {
		if slices.ContainsFunc(item.Steps, func(e audit.Entry) bool { return e.ApprovalID == id && e.Event == audit.EventApproval }) {
			if item.Steps[len(item.Steps)-1].Verdict == audit.VerdictAsked {
				return endingView{Verdict: audit.VerdictAsked}, nil
			}
			break // only the latest call counts
		}
	}
	return endingView{}, err
}
