// Package relay moves messages between one client and one server, across the server's
// restarts. It keeps the ids, queues and timeouts, and decides nothing: every message
// goes before a [guard.Guard].
//
// Each direction has its own reader, which has a message judged and queues the result.
package relay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/mcphost/mcphost/internal/config/limits"
	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/state/status"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/transport/local"
	"github.com/mcphost/mcphost/internal/wire"
)

const (
	// drainTime is how long replies may take once the client has closed its input.
	drainTime = 5 * time.Second
	// lastWriteTime is how long a peer gets to read what is queued at a stop.
	lastWriteTime = 100 * time.Millisecond
)

// Dial starts one run of the server, or connects to it. Its errors are [*ExitError].
type Dial func(context.Context) (wire.Server, error)

// Options describe the server, and say where the relay reports.
type Options struct {
	Name           string
	Limits         *limits.Set
	HealthInterval time.Duration // zero turns health checks off
	MaxRestarts    int           // in a row
	NoRestart      bool
	SearchPath     string // the PATH of a local server, for the log

	Remote Remote        // nil for a local server
	Mux    Mux           // nil unless the server is merged with others
	Memory *local.Memory // nil unless the server is lazy

	// Pool is nil unless many callers share the endpoint. The server then has a Memory, even if it is Eager.
	Pool   *Pool
	Caller string // whom the pool counts the server against
	Eager  bool   // it starts with the session

	// ClientGone reports whether the client has hung up, even if its input is still unread.
	ClientGone func() bool

	Log    *oplog.Log
	Status *status.Reporter
	Sizes  Sizes
	Tracer *telemetry.Tracer // nil if telemetry is off
	// Trace, if set, is told what became of each message that was read.
	Trace func(from wire.Side, m *wire.Message, forwardedBytes int, answered bool)
}

// Remote is what a relay needs to know of a server that it reaches over the network.
type Remote interface {
	// HasNewToken reports whether the user has signed in since a request lacked credentials.
	HasNewToken() bool
}

// Mux is the relay's client in a merged endpoint, which outlives a failed server.
type Mux interface {
	// Started is called when the server is worth greeting again.
	Started()
	// Changed is given the notification that says which list has changed.
	Changed(notification string)
	// Caller returns the era and the capabilities of the real client behind a request.
	Caller(request wire.ID) (modern bool, capabilities wire.Value)
}

// Sizes is told the size of each message as it is read, examined and written.
type Sizes interface {
	Read(size int)
	Examined(size int)
	Wrote(size int)
}

// A Relay joins one client to one server.
type Relay struct {
	options    Options
	guard      *guard.Guard
	dial       Dial
	log        *slog.Logger
	client     wire.Conn
	toClient   *outbox
	fromClient *backlog
	meter      *meter

	clientLane, serverLane lane
	seat                   *seat // in the pool, while the server runs; only its supervisor uses it

	stopping chan struct{}  // closed when the server is to stop for good
	woken    chan struct{}  // signalled to start the server now
	settled  chan struct{}  // signalled when a request closes
	workers  sync.WaitGroup // calls that wait for a person, and the watch on pins

	// ordering is held while a message of the client is judged, until it is passed, so that
	// held messages and new ones keep their order. It is taken before mu.
	ordering  sync.Mutex
	canPrompt bool // the client declared form elicitation in its handshake; guarded by ordering

	// refusing is held from the closing of requests in refuseEach until their answers are
	// queued. It is taken after ordering and before mu.
	refusing sync.Mutex

	// mu guards the rest. It is never held while the guard judges or audits, or while
	// a peer is waited for.
	mu             sync.Mutex
	link           *link // the latest; set before the client is read
	clientRequests *table
	serverRequests *table
	held           []*held
	parkedBytes    int // of the calls that wait for a person

	// takenBack has, for each of mcphost's prompts that was cancelled, what records a late answer.
	takenBack wire.Recent[wire.Key, func(result wire.Value)]

	clientDone bool          // the client can send nothing more
	everHeard  bool          // some run of the server has sent a message
	down       *wire.Refusal // set while a merged server is given up on
	handshake  wire.Handshake
	usedAt     time.Time // when the client's last request closed, in a pool
	eraMeta    []byte    // the _meta for health checks, where there is no handshake
	personTime stopwatch // runs while the server waits for a person's answer
}

// New returns a relay that has yet to be run.
func New(g *guard.Guard, client wire.Conn, dial Dial, o Options) *Relay {
	log := oplog.ForServer(o.Log.Logger(), o.Name)
	return &Relay{
		options:        o,
		guard:          g,
		dial:           dial,
		log:            log,
		client:         client,
		toClient:       newOutbox(client, o.Sizes.Wrote),
		fromClient:     newBacklog(),
		meter:          newMeter(o.Limits, g, log),
		stopping:       make(chan struct{}),
		woken:          make(chan struct{}, 1),
		settled:        make(chan struct{}, 1),
		clientRequests: newTable(),
		serverRequests: newTable(),
		takenBack:      wire.Recent[wire.Key, func(wire.Value)]{Capacity: 256},
	}
}

// Stopping returns a channel that is closed when the server is to stop for good.
func (r *Relay) Stopping() <-chan struct{} { return r.stopping }

// Run serves the client until the session is over and the server is gone. The error is
// nil if the client ended the session, ctx's cause if ctx did, and otherwise an [*ExitError].
func (r *Relay) Run(ctx context.Context) error {
	defer r.toClient.close()
	defer r.leaveSeat()
	first, err := r.start(ctx)
	if err != nil && r.options.Mux == nil {
		r.options.Status.Enter(status.Failed)
		if refused, ok := errors.AsType[*LaunchRefusal](err); ok && ctx.Err() == nil {
			r.explainToClient(ctx, refused.Refusal)
		}
		return cmp.Or(context.Cause(ctx), err)
	}
	if r.guard.EnforcesPins() {
		r.workers.Go(r.watchPins)
	}

	var failure error
	serverDone := inBackground(func() { failure = r.keepServer(ctx, first, err) })
	clientDone := inBackground(func() { r.readClient(ctx) })
	select {
	case <-clientDone:
		r.drain(ctx, serverDone)
	case <-serverDone:
	case <-r.toClient.done:
	case <-ctx.Done():
	}
	close(r.stopping)
	<-serverDone

	why := wire.SessionEnded()
	if refused, ok := errors.AsType[*LaunchRefusal](failure); ok {
		why = refused.Refusal
	}
	r.finish(ctx, why)
	if failure == nil && !isClosed(clientDone) {
		return context.Cause(ctx)
	}
	return failure
}

// start makes the first link. If that fails, the relay's link is one that takes nothing.
func (r *Relay) start(ctx context.Context) (*link, error) {
	if r.options.Memory != nil && !r.options.Eager {
		return r.sleep(ctx), nil
	}
	if taken := r.takeSeat(); !taken {
		return r.sleep(ctx), nil
	}
	r.options.Status.Enter(status.Starting)
	conn, err := r.dial(ctx)
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.link = &link{out: newOutbox(nil, r.options.Sizes.Wrote)}
		r.link.out.close()
		return nil, err
	}
	l := r.connect(ctx, conn, false)
	r.resume(l, l.setReady)
	return l, nil
}

// drain lets the requests of a client that has closed its input finish. The
// server's input stays open meanwhile, as many servers exit when it closes.
func (r *Relay) drain(ctx context.Context, serverDone <-chan struct{}) {
	r.refuseEach(func(refuse refuseFunc) {
		r.clientDone = true
		for _, req := range r.serverRequests.byID {
			refuse(req, clientGone(), req.lostOutcome())
		}
		for _, req := range r.clientRequests.byID {
			if req.withdraw != nil { // nobody is left to act on an approval
				refuse(req, clientGone(), wire.NotRun)
			}
		}
	})

	deadline := time.After(drainTime)
	for r.awaitsReplies() {
		select {
		case <-r.settled:
			continue
		case <-deadline:
			r.log.Warn("the client closed its input " + drainTime.String() + " ago, and requests are still pending; stopping the server")
		case <-serverDone:
		case <-r.toClient.done:
		case <-ctx.Done():
		}
		return
	}
}

func clientGone() *wire.Refusal {
	return wire.Refuse(wire.Unavailable, "the client has closed the connection")
}

func (r *Relay) awaitsReplies() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, req := range r.clientRequests.byID {
		// In a merged endpoint, the handshake is the mux's and no client waits for it.
		muxGreeting := r.options.Mux != nil && wire.IsGreeting(req.method())
		if req.method() != wire.MethodListen && !muxGreeting {
			return true
		}
	}
	return false
}

// finish answers what is still open, and lets the client read it.
func (r *Relay) finish(ctx context.Context, why *wire.Refusal) {
	r.refuseEach(func(refuse refuseFunc) {
		r.clientDone = true
		for _, req := range r.clientRequests.byID {
			refuse(req, why, req.lostOutcome())
		}
	})
	r.workers.Wait()
	r.guard.WithdrawSuspended()
	r.meter.reportDrops()

	r.toClient.close()
	select {
	case <-r.toClient.done:
	case <-ctx.Done():
		r.toClient.wait(lastWriteTime)
	}
}

// explainToClient gives a client's first requests the reason why no server runs,
// since few clients show a server's stderr.
func (r *Relay) explainToClient(ctx context.Context, why *wire.Refusal) {
	clientDone := inBackground(func() { r.readClient(ctx) })
	deadline := time.Now().Add(time.Second)
	for time.Now().Before(deadline) && !isClosed(clientDone) && ctx.Err() == nil && !r.awaitsReplies() {
		time.Sleep(10 * time.Millisecond)
	}
	close(r.stopping)
	r.finish(ctx, why)
}

// An output is what comes of one message. Either line may be nil.
type output struct {
	forward []byte // for the other side
	reply   []byte // for the sender
}

func (o output) send(onward, back *outbox, cause *backlog) {
	onward.send(o.forward, cause)
	back.send(o.reply, cause)
}

// route handles each message of a packet and queues the outputs. What passes
// of a batch goes on as a batch, and so do the refusals.
func route(p wire.Packet, handle func(*wire.Message) output, onward, back *outbox, cause *backlog) {
	if !p.Batch {
		handle(p.Messages[0]).send(onward, back, cause)
		return
	}
	var forwards, replies [][]byte
	for _, m := range p.Messages {
		out := handle(m)
		forwards = append(forwards, out.forward)
		if out.reply != nil {
			replies = append(replies, out.reply)
		}
	}
	onward.send(p.Rebatch(forwards), cause)
	if replies != nil {
		back.send(wire.Array(replies), cause)
	}
}

// judge puts a message through all of the guard's steps after the first.
func (r *Relay) judge(ctx context.Context, x *guard.Exchange, m *wire.Message) guard.Verdict {
	return r.guard.Commit(ctx, r.guard.Examine(ctx, x, m))
}

func (r *Relay) trace(from wire.Side, m *wire.Message, out output) output {
	if r.options.Trace != nil {
		r.options.Trace(from, m, len(out.forward), out.reply != nil)
	}
	return out
}

// inBackground returns a channel that is closed when work has returned.
func inBackground(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
