package relay

import (
	"bytes"
	"context"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// This file does the waiting that a verdict calls for: for the server's tool list, or
// for a person. The call then goes before the guard again.

const maxPages = 100

// awaitTools holds a call until the tools have been listed. The caller holds r.ordering.
func (r *Relay) awaitTools(ctx context.Context, l *link, h *held) output {
	r.mu.Lock()
	if l.lost || h.request.closed { // while the guard was at work
		r.mu.Unlock()
		return r.dispatch(ctx, l, h)
	}
	h.needsTools = true
	r.startListing(l, wire.EraMeta(h.message))
	refusal := r.hold(h)
	r.mu.Unlock()
	return r.refuseHeld(h, refusal)
}

// startListing lists the tools in the background, unless that is under way, and
// then resumes the held calls. The caller holds r.mu.
func (r *Relay) startListing(l *link, meta []byte) {
	if l.listing {
		return
	}
	l.listing = true
	list := r.guard.NewListing()
	l.workers.Go(func() {
		failure := r.readPages(l, list, meta)
		r.resume(l, func() {
			l.listing = false
			var waiting []*guard.Exchange
			for _, h := range r.held {
				if h.needsTools {
					waiting = append(waiting, h.exchange)
				}
			}
			r.guard.FinishListing(list, failure, waiting)
		})
	})
}

func (r *Relay) readPages(l *link, list *guard.Listing, meta []byte) *wire.Refusal {
	var cursor wire.Value
	var firstPage []byte
	seen := map[string]bool{}
	for range maxPages {
		params := wire.Object(wire.Member{Name: "cursor", JSON: cursor.Raw()}, wire.Member{Name: "_meta", JSON: meta})
		verdict := r.ask(l, wire.MethodListTools, func(id wire.ID) []byte { return wire.NewRequest(id, wire.MethodListTools, params) })
		page := verdict.Message
		switch {
		case verdict.Action != guard.Pass:
			return verdict.Why()
		case page.ErrorCode() == wire.CodeMethodNotFound:
			return nil
		case cursor.IsString() && cursor.Text() == "" && (page.Error.Exists() || bytes.Equal(page.Result.Get("tools").Raw(), firstPage)):
			return nil // the server meant that there is no further page
		case page.Error.Exists():
			r.log.Warn("could not list the tools", "error", string(page.Error.Raw()))
			return wire.Refuse(wire.Unavailable, "policies need the tool's definition, but the server refused to list its tools; mcphost's log has its answer")
		}
		if refusal := r.guard.AddPage(list, page); refusal != nil {
			return refusal
		}
		if firstPage == nil {
			firstPage = page.Result.Get("tools").Raw()
		}
		cursor = list.Next()
		if !cursor.Exists() || seen[cursor.Text()] {
			return nil
		}
		seen[cursor.Text()] = true
	}
	return wire.Refuse(wire.Unavailable, "policies need the tool's definition, but it is not in the first %d pages of the server's tool list", maxPages)
}

// offersForms reads a client's capabilities. An empty elicitation means forms.
func offersForms(capabilities wire.Value) bool {
	elicitation := capabilities.Get("elicitation")
	return elicitation.IsObject() && (elicitation.Get("form").IsSet() || !elicitation.Get("url").IsSet())
}

// caller returns the era of the client that made a call, which behind a mux need not
// be the call's, and whether it can be prompted. The caller holds r.ordering.
func (r *Relay) caller(call *wire.Message) (modern, forms bool) {
	switch {
	case r.options.Mux != nil:
		modern, capabilities := r.options.Mux.Caller(call.ID)
		return modern, offersForms(capabilities)
	case wire.Revision(call) != "":
		return true, offersForms(call.Params.Get("_meta").Get(wire.MetaCapabilities))
	}
	return false, r.canPrompt
}

// seekApproval puts a question to a person, in the best way that the client allows. The
// caller holds r.ordering.
func (r *Relay) seekApproval(ctx context.Context, l *link, h *held, q *guard.Question) output {
	if standing, replied := q.TakeReply(); replied {
		return r.proceed(ctx, l, h, q, standing)
	}
	modern, forms := r.caller(h.message)
	forms = forms && q.MayPrompt()
	byResult, byRequest := modern && forms, !modern && forms
	waits := !byResult && (byRequest || q.Watched())
	standing := q.Submit(byResult || waits)
	if standing == guard.Waiting && byResult {
		return r.promptByResult(h, q)
	}
	if standing == guard.Waiting && waits {
		if parked := r.park(l, h, q, byRequest); parked {
			return output{}
		}
	}
	return r.proceed(ctx, l, h, q, standing)
}

// proceed dispatches an approved call again, and refuses any other. The caller holds r.ordering.
func (r *Relay) proceed(ctx context.Context, l *link, h *held, q *guard.Question, standing guard.Standing) output {
	if refusal := q.Conclude(standing); refusal != nil {
		return r.reject(h.request, refusal)
	}
	return r.dispatch(ctx, l, h)
}

// promptByResult answers a call with input_required. The client's retry brings the answer.
func (r *Relay) promptByResult(h *held, q *guard.Question) output {
	if wasOpen := r.take(h.request); !wasOpen {
		return output{}
	}
	result := q.Suspend(h.message)
	if result == nil {
		return output{reply: r.answer(h.request, q.Conclude(guard.Waiting), wire.NotRun)}
	}
	r.endSpans(h.request, telemetry.Asked, "")
	return output{reply: wire.NewResult(h.request.id, result)}
}

// park has a call wait for an answer while other messages pass, and reports false if it
// cannot. If byRequest is set, the client is sent an elicitation.
func (r *Relay) park(l *link, h *held, q *guard.Question, byRequest bool) (parked bool) {
	var params []byte
	if byRequest {
		params = q.Prompt()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	unanswerable := !byRequest && q.ID() == ""
	if h.request.closed || r.clientDone || unanswerable || r.parkedBytes > maxHeldBytes {
		return false
	}
	r.parkedBytes += h.message.Stats.Bytes
	wanted, withdraw := context.WithCancel(context.Background())
	h.request.withdraw = withdraw
	var prompt *request
	var answered <-chan guard.Verdict
	if byRequest {
		prompt, answered = newOwnRequest(wire.FromServer, guard.PromptName)
		r.serverRequests.addOwn(prompt)
		r.toClient.send(wire.NewRequest(prompt.sentAs, wire.MethodElicit, params), nil)
	}
	r.workers.Go(func() {
		defer withdraw()
		standing := awaitAnswer(wanted, q, answered)
		r.unpark(l.session, h, q, prompt, standing)
	})
	return true
}

// awaitAnswer takes the first answer: the prompt's, if there is one, or one given elsewhere.
func awaitAnswer(ctx context.Context, q *guard.Question, prompt <-chan guard.Verdict) guard.Standing {
	deadline := time.After(guard.HoldTime)
	due, stop := q.Due(prompt == nil)
	defer func() { stop() }()
	for {
		select {
		case <-ctx.Done():
			return guard.Waiting
		case <-deadline:
			return q.Expire()
		case verdict := <-prompt:
			if verdict.Action == guard.Pass && verdict.Message.Result.Exists() {
				return q.Answer(verdict.Message.Result)
			}
			prompt = nil // the client could not show it
		case <-due:
		}
		standing := q.Poll()
		if standing != guard.Waiting || prompt == nil && !q.Watched() {
			return standing
		}
		stop()
		due, stop = q.Due(prompt == nil)
	}
}

// unpark ends the wait of a call, and takes back its prompt if that is still open.
func (r *Relay) unpark(ctx context.Context, h *held, q *guard.Question, prompt *request, standing guard.Standing) {
	r.ordering.Lock()
	defer r.ordering.Unlock()
	r.refusing.Lock() // a refusal of the call goes out before the end of its prompt
	r.mu.Lock()
	req, l := h.request, r.link
	if prompt != nil && !prompt.closed {
		r.abandon(prompt)
		r.takenBack.Put(prompt.sentAs.Key(), q.LateAnswer())
		r.toClient.send(wire.NewCancel(prompt.sentAs, "mcphost: this no longer needs an answer"), nil)
	}
	r.parkedBytes -= h.message.Stats.Bytes
	req.withdraw = nil
	closed := req.closed
	if !closed && req.timer != nil {
		req.excused = r.personTime.total()
		req.timer.Reset(r.options.Limits.Duration(limits.CallTimeout))
	}
	h.needsTools = false
	r.mu.Unlock()
	r.refusing.Unlock()

	q.Waited()
	if !closed {
		r.clientLane.run(ctx, func(ctx context.Context, w *runner) {
			if w.successor {
				r.ordering.Unlock()
				return
			}
			h.runner = w
			r.proceed(ctx, l, h, q, standing).send(l.out, r.toClient, r.fromClient)
		})
	} else if standing == guard.Waiting {
		q.Withdraw()
	}
}

// noteLateAnswer records a response if it is to a prompt that was taken back.
func (r *Relay) noteLateAnswer(response *wire.Message) {
	r.mu.Lock()
	record, isPrompt := r.takenBack.Get(response.ID.Key())
	r.takenBack.Delete(response.ID.Key())
	r.mu.Unlock()
	if isPrompt {
		record(response.Result)
	}
}
