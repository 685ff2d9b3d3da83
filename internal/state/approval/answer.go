package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcphost/mcphost/internal/state/audit"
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
	Lines   [][]Process
	Release string // mcphost's version, for the audit log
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
	switch {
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
	if r.Audit == "off" || who.Way == ByClient { // the mcphost that prompted records the reply
		return nil
	}
	err := audit.Append(audit.Options{Path: r.Audit, Server: r.Server, Release: who.Release, Log: s.log},
		audit.Record{Event: audit.EventAnswer, Verdict: verdict, Tool: r.Tool, By: string(who.Way), ApprovalID: r.ID, Reasons: reasons})
	if err != nil && r.Audit == "" {
		s.log.Warn(err.Error())
		return nil
	}
	return err
}
