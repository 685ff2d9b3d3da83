package host

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcphost/mcphost/internal/session"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// drainTime is how long replies may take once the client has closed its input.
	drainTime = 5 * time.Second
	// lastWriteTime is how long a peer gets to read what is queued at a stop.
	lastWriteTime = 100 * time.Millisecond
)

// A relay joins one client to one server, across the server's restarts. Each
// direction has its own reader, which examines a message and queues it.
type relay struct {
	*setup
	ctx          context.Context // ends to stop at once
	clientConn   wire.Conn
	clientHungUp func() bool
	toClient     *outbox
	fromClient   *backlog
	session      *session.Session
	serverInput  []byte                 // input.server
	clientInput  atomic.Pointer[[]byte] // input.client
	meters       *meters
	stopping     chan struct{} // closed when the server is to stop for good
	settled      chan struct{} // signalled when a request closes

	workers sync.WaitGroup // parked calls, and the watch on pins

	// lane is held while a message of the client is examined, so that held
	// messages and new ones keep their order. It is taken before mu.
	lane sync.Mutex

	// mu guards the rest. It is never held while a policy runs or a peer is waited for.
	mu             sync.Mutex
	link           *link // the latest; set before the client is read
	clientRequests *table
	serverRequests *table
	held           []*held
	clientDone     bool // the client can send nothing more
	everHeard      bool // some run of the server has sent a message
	personTime     stopwatch
	handshake      handshake
	tools          *listing     // the latest list, or nil
	clientListing  *listing     // the one that the client is paging through
	toolsAge       int          // grows whenever the tools may have changed
	hiddenTools    []wire.Value // definitions that wait for "pins accept"
	callCount      int
	canPrompt      bool                 // the client declared form elicitation in its handshake
	prompts        map[string]*question // those sent as input_required, by requestState
	sessionGrants  map[grant]bool
	tasks          recent[string, *call]
	retries        recent[retryKey, []attempts]
}

func newRelay(ctx context.Context, s *setup, conn wire.Conn) *relay {
	r := &relay{
		setup:          s,
		ctx:            ctx,
		clientConn:     conn,
		clientHungUp:   func() bool { return false },
		fromClient:     newBacklog(),
		session:        new(session.Session),
		serverInput:    s.describeServer(),
		meters:         newMeters(s),
		stopping:       make(chan struct{}),
		settled:        make(chan struct{}, 1),
		clientRequests: newTable(),
		serverRequests: newTable(),
		prompts:        map[string]*question{},
		sessionGrants:  map[grant]bool{},
		tasks:          recent[string, *call]{capacity: 4096},
		retries:        recent[retryKey, []attempts]{capacity: 4096},
	}
	r.noteClient(wire.Value{})
	return r
}

// run serves the client until the session is over and the server is gone.
func (r *relay) run(dial dialer) error {
	conn, err := dial()
	refused, isRefused := errors.AsType[*launchRefusal](err)
	if err != nil && (!isRefused || r.ctx.Err() != nil) {
		return cmp.Or(context.Cause(r.ctx), err)
	}
	r.toClient = newOutbox(r.clientConn)
	if isRefused {
		r.explainToClient(refused.refusal)
		return err
	}
	if r.Pins == "enforce" {
		r.workers.Go(r.watchPins)
	}
	first := r.connect(conn)
	first.setReady()

	var failure error
	serverDone, clientDone := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(serverDone)
		failure = r.supervise(first, dial)
	}()
	go func() {
		defer close(clientDone)
		r.readClient()
	}()

	select {
	case <-clientDone:
		r.drain(serverDone)
	case <-serverDone:
	case <-r.toClient.done:
	case <-r.ctx.Done():
	}
	close(r.stopping)
	<-serverDone
	if refused, ok := errors.AsType[*launchRefusal](failure); ok {
		r.finish(refused.refusal)
	} else {
		r.finish(errSessionEnded())
	}
	if failure == nil && !isClosed(clientDone) {
		return context.Cause(r.ctx)
	}
	return failure
}

// drain lets the requests of a client that has closed its input finish. The
// server's input stays open meanwhile, as many servers exit when it closes.
func (r *relay) drain(serverDone <-chan struct{}) {
	r.mu.Lock()
	r.clientDone = true
	for _, req := range r.serverRequests.byID {
		r.close(req)
		r.link.out.send(r.answer(req, errClientGone(), req.lostOutcome()), nil)
	}
	for _, req := range r.clientRequests.byID {
		if req.withdraw != nil { // nobody is left to act on an approval
			r.close(req)
			r.toClient.send(r.answer(req, errClientGone(), notRun), nil)
		}
	}
	r.mu.Unlock()

	deadline := time.After(drainTime)
	for r.awaitsReplies() {
		select {
		case <-r.settled:
			continue
		case <-deadline:
			r.logf("the client closed its input %s ago, and requests are still pending; stopping the server", drainTime)
		case <-serverDone:
		case <-r.toClient.done:
		case <-r.ctx.Done():
		}
		return
	}
}

func errClientGone() *refusal {
	return refuse(codeUnavailable, "the client has closed the connection")
}

func (r *relay) awaitsReplies() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, req := range r.clientRequests.byID {
		if req.method != wire.MethodListen {
			return true
		}
	}
	return false
}

// finish answers what is still open, and lets the client read it.
func (r *relay) finish(f *refusal) {
	r.mu.Lock()
	r.clientDone = true
	for _, req := range r.clientRequests.byID {
		r.close(req)
		r.toClient.send(r.answer(req, f, req.lostOutcome()), nil)
	}
	r.mu.Unlock()
	r.workers.Wait()
	r.withdrawPrompts()
	r.meters.reportDrops()

	r.toClient.close()
	select {
	case <-r.toClient.done:
	case <-r.ctx.Done():
		r.toClient.wait(lastWriteTime)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A step is what comes of examining one message. Either line may be nil.
type step struct {
	forward []byte // for the other side
	reply   []byte // for the sender
}

// route examines each message of a packet and queues the results. What passes
// of a batch goes on as a batch, and so do the refusals.
func route(p wire.Packet, examine func(*wire.Message) step, onward, back *outbox, cause *backlog) {
	if !p.Batch {
		examine(p.Messages[0]).send(onward, back, cause)
		return
	}
	var forwards, replies [][]byte
	for _, m := range p.Messages {
		s := examine(m)
		forwards = append(forwards, s.forward)
		if s.reply != nil {
			replies = append(replies, s.reply)
		}
	}
	onward.send(p.Rebatch(forwards), cause)
	if replies != nil {
		back.send(wire.Array(replies), cause)
	}
}

func (s step) send(onward, back *outbox, cause *backlog) {
	onward.send(s.forward, cause)
	back.send(s.reply, cause)
}
