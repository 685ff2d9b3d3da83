package guard

import (
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/state/approval"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file asks a person about a connection. Programs open several at once, and try again
// by themselves, so one question and its answer stand for all to the same host and port.

const (
	// maxUnanswered keeps a server that tries host after host from flooding the person.
	maxUnanswered = 32
	// rejectionTime keeps a program's own retries from asking again.
	rejectionTime = time.Minute
)

// A destination is a host and port that a person has been asked about.
type destination struct {
	// turn is held by the one connection that is using question and rejection.
	turn      chan struct{}
	question  *Question
	rejection *wire.Refusal
	rejected  time.Time

	// The sandbox's lock guards the rest.
	approved approval.Record // it lasts for the session if its Expires is zero
	asked    time.Time
}

// isApproved reports whether an approval of the target for these reasons still stands.
func (g *Guard) isApproved(target string, reasons []string) bool {
	var approved approval.Record
	g.sandbox.mu.Lock()
	if d := g.sandbox.destinations[target]; d != nil {
		approved = d.approved
	}
	g.sandbox.mu.Unlock()
	switch {
	case !approved.Approved() || !approval.Covers(approved.Reasons, reasons):
		return false
	case approved.Expires.IsZero():
		return g.rules.approvals.Stands(approved.ID)
	}
	return time.Now().Before(approved.Expires)
}

// destination returns nil if too many others are unanswered.
func (s *sandboxState) destination(target string) *destination {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.destinations[target] == nil {
		unanswered := 0
		maps.DeleteFunc(s.destinations, func(_ string, d *destination) bool {
			lapsed := time.Since(d.asked) > approval.Lifetime
			if !d.approved.Approved() && !lapsed {
				unanswered++
			}
			return lapsed && !d.approved.Approved()
		})
		if unanswered >= maxUnanswered {
			return nil
		}
		s.destinations[target] = &destination{turn: make(chan struct{}, 1)}
	}
	d := s.destinations[target]
	d.asked = time.Now()
	return d
}

// awaitApproval returns nil if a person approves the connection. It waits for that only
// while someone is watching.
func (g *Guard) awaitApproval(ctx context.Context, c Connection, asked *wire.Refusal) *wire.Refusal {
	deadline := time.Now().Add(HoldTime)
	d := g.sandbox.destination(c.target())
	if d == nil {
		return g.askAboutConnection(c, asked).Conclude(CrowdedOut)
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return wire.SessionEnded()
	}
	switch {
	case g.isApproved(c.target(), asked.Reasons):
		return nil
	case time.Since(d.rejected) < rejectionTime:
		return d.rejection
	case d.question == nil || !slices.Equal(d.question.asked.Reasons, asked.Reasons):
		d.question = g.askAboutConnection(c, asked)
	}

	q := d.question
	standing := q.hold(ctx, deadline)
	refusal := q.Conclude(standing)
	q.wanted.HeldUntil = time.Time{}
	switch standing {
	case Granted:
		d.question = nil
		g.keepApproval(d, q)
	case Rejected:
		d.question, d.rejection, d.rejected = nil, refusal, time.Now()
	default: // the next try takes up the same question
	}
	return refusal
}

// hold submits a question that may have been submitted before, and waits for its answer.
func (q *Question) hold(ctx context.Context, deadline time.Time) Standing {
	standing, watched := q.Poll(), q.Watched()
	if standing == Waiting && (q.id == "" || watched) {
		standing = q.Submit(watched)
	}
	if standing == Waiting && q.id != "" && watched {
		// The program may give up first, and its call then fails for this reason.
		q.guard.Denied(Denial{Action: "connect to", Target: q.wanted.Tool, Reason: q.howToApprove(), Routine: true})
	}
	for standing == Waiting && q.id != "" && time.Now().Before(deadline) && q.Watched() {
		select {
		case <-ctx.Done():
			return Waiting
		case <-time.After(PollInterval):
		}
		standing = q.Poll()
	}
	return standing
}

func (g *Guard) keepApproval(d *destination, q *Question) {
	approved := q.answer
	approved.Expires = time.Now().Add(approval.Lifetime)
	g.sandbox.mu.Lock()
	defer g.sandbox.mu.Unlock()
	if approved.Decision == approval.Session && approved.Run == q.wanted.Run {
		approved.Expires = time.Time{}
		g.sandbox.hasSessionGrant = true
	}
	d.approved = approved
}

func (s *sandboxState) grantsForSession() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasSessionGrant
}

func (g *Guard) askAboutConnection(c Connection, asked *wire.Refusal) *Question {
	folder, _ := os.Getwd() // a removed folder has no name, which binds just as well
	return &Question{
		guard: g, asked: asked,
		wanted: g.stamp(approval.Record{
			Kind: approval.Connect, Server: g.rules.identity, Folder: folder, Tool: Shorten(g.Mask(c.target()), maxLabel),
			Reasons: asked.Reasons, Binding: state.Digest(c.target()), Run: g.id,
		}),
		details: wire.Object(
			wire.Member{Name: "host", JSON: wire.Quote(c.Host)},
			wire.Member{Name: "port", JSON: strconv.AppendUint(nil, uint64(c.Port), 10)},
			wire.Member{Name: "during", JSON: wire.Strings(toolsOf(g.sandbox.inFlight()))},
		),
	}
}
