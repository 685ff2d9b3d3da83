package relay

import (
	"crypto/rand"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/mcphost/mcphost/internal/guard"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/wire"
)

// A request is one that has not been answered yet. The relay's lock guards it
// until it is closed; whoever closes it owns it, and answers it.
type request struct {
	exchange  *guard.Exchange
	operation *telemetry.Operation // nil without telemetry, and for mcphost's own requests
	id        wire.ID              // as the asker knows it
	sentAs    wire.ID              // as the answerer knows it; invalid until forwarded
	size      int                  // of its message, which a call keeps for judging its result
	closed    bool
	// wantsTask is set if its asker expects a task or an error, and would reject a plain result.
	wantsTask bool

	// Of the client's requests but for calls: as forwarded, and as the client sent it.
	message, original *wire.Message

	ended    bool // the server has cancelled this subscription, and may still answer it
	accepted bool // the server has acknowledged this subscription

	afterInput bool // it was sent after an answer of the client, such as its roots

	timer   *time.Timer
	excused time.Duration // waiting for a person that the timer has allowed for

	withdraw func() // set while it waits for a person

	verdict chan<- guard.Verdict // on its response, if the request is mcphost's own
}

func newRequest(x *guard.Exchange, m *wire.Message, operation *telemetry.Operation) *request {
	return &request{exchange: x, operation: operation, id: m.ID, size: m.Stats.Bytes, wantsTask: m.Params.Get("task").IsObject() && wire.Revision(m) == ""}
}

// newOwnRequest returns a request that mcphost makes in the place of one side, and
// the channel that gets the verdict on its response.
func newOwnRequest(from wire.Side, method string) (*request, <-chan guard.Verdict) {
	verdict := make(chan guard.Verdict, 1)
	return &request{exchange: &guard.Exchange{From: from, Method: method, Own: true}, verdict: verdict}, verdict
}

func (req *request) from() wire.Side { return req.exchange.From }

func (req *request) method() string { return req.exchange.Method }

func (req *request) isOwn() bool { return req.exchange.Own }

func (req *request) asksPerson() bool {
	return req.from() == wire.FromServer && req.method() == wire.MethodElicit
}

// lostOutcome is the outcome of a request whose answer will never come.
func (req *request) lostOutcome() wire.Outcome {
	if req.sentAs.Valid() {
		return wire.Unknown
	}
	return wire.NotRun
}

// reply returns the text of a response under the id that the asker knows.
func (req *request) reply(response *wire.Message) []byte {
	if req.sentAs.Key() != req.id.Key() {
		return response.WithID(req.id)
	}
	return response.Raw()
}

// A table holds the open requests of one direction.
type table struct {
	byID   map[wire.Key]*request
	bySent map[wire.Key]*request
	bytes  int // the sizes of the requests
	// abandoned holds ids that may still get an answer, though nobody waits
	// for it. A request that reuses one is sent under another id, so that it
	// cannot be given the old answer.
	abandoned wire.Recent[uint64, struct{}]
	seed      maphash.Seed
	idPrefix  string
	idCount   int
}

func newTable() *table {
	return &table{
		byID:      map[wire.Key]*request{},
		bySent:    map[wire.Key]*request{},
		abandoned: wire.Recent[uint64, struct{}]{Capacity: 16_384},
		seed:      maphash.MakeSeed(),
		idPrefix:  wire.Namespace + rand.Text()[:12] + "/",
	}
}

// reservedID returns an id that no peer uses.
func (t *table) reservedID() wire.ID {
	t.idCount++
	return wire.StringID(t.idPrefix + strconv.Itoa(t.idCount))
}

func (t *table) hash(id wire.ID) uint64 { return maphash.String(t.seed, string(id.Key())) }

// addOwn notes that a request of mcphost's own is being sent, and gives it an id.
func (t *table) addOwn(req *request) {
	req.sentAs = t.reservedID()
	t.bySent[req.sentAs.Key()] = req
}

// forward notes that req is being sent, and returns the text to send, with the edits made.
func (t *table) forward(req *request, m *wire.Message, edits []wire.Edit) []byte {
	req.sentAs = req.id
	_, abandoned := t.abandoned.Get(t.hash(req.id))
	taken := abandoned || t.bySent[req.id.Key()] != nil
	if taken && req.method() != wire.MethodListen { // a subscription's id tags all its notifications
		req.sentAs = t.reservedID()
		edits = append(edits, m.Root.Get("id").Replace(req.sentAs.JSON()))
	}
	t.bySent[req.sentAs.Key()] = req
	return m.EditedText(edits...)
}

// remove takes req out of the table.
func (t *table) remove(req *request) {
	req.closed = true
	t.bytes -= req.size
	if !req.ended {
		delete(t.byID, req.id.Key())
	}
	delete(t.bySent, req.sentAs.Key())
	if req.timer != nil {
		req.timer.Stop()
	}
	if req.withdraw != nil {
		req.withdraw()
	}
}
