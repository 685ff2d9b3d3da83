package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/state/audit"
	"github.com/mcphost/mcphost/internal/wire"
)

// A Way is how an answer is given.
type Way string

// The ways, as approve_with and the audit log spell them.
const (
	ByClient   Way = "client"
	ByPage     Way = "page"
	ByTerminal Way = "terminal"
	ByScript   Way = "script"
)

// An Answerer is where an answer comes from.
type Answerer struct {
	Way Way
	// Lines has the [Ancestors] of each process through which the answer came.
	Lines  [][]Process
	Caller *wire.Caller // who they are, if a gateway has verified that
	// Objections are those of mcphost.approval to that caller.
	Objections []string
	Release    string // mcphost's version, for the audit log
}

var errOwnCall = errors.New("this was started by the client that made the request, so it cannot approve it; " +
	"ask the user to answer, from a terminal or a page that they have opened outside that client")

// Accepts reports whether approve_with lets r be approved in some way.
func (r *Record) Accepts(way Way) bool {
	return r.ApproveWith == nil || slices.Contains(r.ApproveWith, string(way))
}

// MayApprove returns why who cannot approve r, or nil.
func (r *Record) MayApprove(who Answerer) error {
	for _, origin := range r.Origins {
		if slices.ContainsFunc(who.Lines, origin.started) {
			return errOwnCall
		}
	}
	objections := who.Objections
	if who.Caller == nil {
		objections = r.Barred
	}
	switch {
	case objections != nil && who.Caller == nil && r.Caller != nil:
		return fmt.Errorf("the policy in mcphost.approval does not let this machine's user approve it (%s); answer with --at URL, as someone who may", strings.Join(objections, "; "))
	case objections != nil:
		return fmt.Errorf("the policy in mcphost.approval does not let you approve this: %s", strings.Join(objections, "; "))
	case r.Accepts(who.Way):
		return nil
	case len(r.ApproveWith) == 0:
		return errors.New(`the user's and the project's "approve_with" have nothing in common, so nothing can be approved; ask the user to correct that`)
	}
	return fmt.Errorf(`"approve_with" in the config takes no approval from a %s; ask the user to answer by %s`, who.Way, strings.Join(r.ApproveWith, " or "))
}

// Decide answers a pending record, and notes that in the audit log of the mcphost that
// asked. The first answer stands, except that Reject revokes an approval.
func (s *Store) Decide(id string, d Decision, who Answerer) error {
	return s.update(func(i *index) error {
		r := i.named(id)
		if r == nil {
			return s.refuseLate(i, id, d, who)
		}
		if err := s.checkAnswer(r, d, who); err != nil {
			return errors.Join(err, s.audit(r, who, audit.VerdictRefused, err.Error()))
		}
		verdict := string(d)
		if d == Reject && r.Approved() {
			verdict = audit.VerdictRevoked
		} else if d == Reject {
			verdict = audit.VerdictRejected
		}
		err := s.audit(r, who, verdict, r.Reasons...)
		if err != nil && d != Reject {
			return fmt.Errorf("nothing was approved: %w", err)
		} else if err != nil {
			s.log.Warn(err.Error())
		}
		i.Sessions = slices.DeleteFunc(i.Sessions, func(grant *Record) bool { return grant == r })
		r.Approver = who.Caller
		r.Decision, r.By, r.Lines, r.Expires = d, who.Way, who.Lines, time.Now().Add(Lifetime)
		if r.Kind == Launch && d == Once {
			r.Expires = time.Time{}
		}
		return nil
	})
}

func (s *Store) checkAnswer(r *Record, d Decision, who Answerer) error {
	switch {
	case d == Reject && r.Decision != Reject:
		return nil
	case r.Decision != Undecided:
		return fmt.Errorf("request %s has already been answered: %s", r.ID, r.Decision)
	case d != Once && (d != Session || r.Kind == Launch):
		return fmt.Errorf("%q is no answer to a %s", d, r.Kind)
	case who.Way != ByClient && !s.hasDetails(r.ID): // a prompt has its own copy
		return fmt.Errorf("request %s: %w", r.ID, ErrUnreadable)
	}
	return r.MayApprove(who)
}

// Screen is MayApprove for use before a person is asked to confirm. It records a refusal.
func (s *Store) Screen(id string, who Answerer) error {
	r, err := s.Find(id)
	if errors.Is(err, ErrGone) {
		return s.update(func(i *index) error { return s.refuseLate(i, id, Once, who) })
	} else if err != nil {
		return err
	}
	if err := s.checkAnswer(&r, Once, who); err != nil {
		return errors.Join(err, s.audit(&r, who, audit.VerdictRefused, err.Error()))
	}
	return nil
}

// audit records an answer as it is given, since no call may be there to take it. As
// everywhere, only a log that the user has named must be writable.
func (s *Store) audit(r *Record, who Answerer, verdict string, reasons ...string) error {
	path := r.Audit
	if s.shared != nil {
		path = s.ownAudit
	}
	if path == "off" || who.Way == ByClient { // the mcphost that prompted records the reply
		return nil
	}
	record := audit.Record{Event: audit.EventAnswer, Verdict: verdict, Tool: r.Tool, By: string(who.Way), ApprovalID: r.ID, Reasons: reasons}
	if r.Caller != nil {
		record.Caller, record.Issuer = r.Caller.Subject, r.Caller.Issuer
	}
	if who.Caller != nil {
		record.Approver, record.ApproverIssuer = who.Caller.Subject, who.Caller.Issuer
	}
	err := audit.Append(audit.Options{Path: path, Server: r.Server, Release: who.Release, Log: s.log}, record)
	if err != nil && path == "" {
		s.log.Warn(err.Error())
		return nil
	}
	return err
}
