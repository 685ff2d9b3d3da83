package telemetry

import (
	"errors"
	"sync"
	"time"
)

// The kinds of span, as OTLP numbers them.
const (
	kindServer = 2
	kindClient = 3
)

// typicalSpan is about how many bytes one takes in a request.
const typicalSpan = 384

// A span is a finished one.
type span struct {
	attributes
	kind         uint64
	trace        traceID
	id, parent   spanID
	began, ended time.Time

	requestID, caller, session string
}

// A spanQueue holds spans until they have been sent.
type spanQueue struct {
	size, batchSize int
	full            chan struct{} // signalled when there is a whole batch

	mu      sync.Mutex
	waiting []*span
}

func newSpanQueue(size, batchSize int) *spanQueue {
	return &spanQueue{size: size, batchSize: batchSize, full: make(chan struct{}, 1)}
}

// add reports false if there is no room. It never waits for the collector.
func (q *spanQueue) add(s *span) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= q.size {
		return false
	}
	q.waiting = append(q.waiting, s)
	if len(q.waiting) == q.batchSize {
		select {
		case q.full <- struct{}{}:
		default:
		}
	}
	return true
}

// first returns the next batch, and leaves it in the queue.
func (q *spanQueue) first() []*span {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting[:min(len(q.waiting), q.batchSize)]
}

// remove takes the first n spans out, and returns how many are left.
func (q *spanQueue) remove(n int) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.waiting[:n])
	q.waiting = q.waiting[n:]
	return len(q.waiting)
}

func (e *Exporter) addSpan(s *span) {
	if queued := e.spans.add(s); !queued {
		e.meter.add(droppedSpans, &attributes{}, 1)
	}
}

// exportSpans tries a collector that is down only at each tick, however full the queue is.
func (e *Exporter) exportSpans(to *sender) {
	ticker := time.NewTicker(e.settings.spanDelay)
	defer ticker.Stop()
	for open, full := true, e.spans.full; open; {
		open, full = e.wait(ticker.C, full), e.spans.full
		if reached := e.sendSpans(to, !open); !reached {
			full = nil
		}
	}
}

// sendSpans sends one batch, and then any that are whole, or with all set any at all.
func (e *Exporter) sendSpans(to *sender, all bool) (reached bool) {
	for {
		batch := e.spans.first()
		if len(batch) == 0 {
			return true
		}
		err := to.send(e.request(len(batch)*typicalSpan, func(w *encoder) {
			for _, s := range batch {
				s.encode(w)
			}
		}))
		if errors.Is(err, errRejected) {
			e.meter.add(droppedSpans, &attributes{}, len(batch))
		} else if err != nil {
			return false
		}
		if left := e.spans.remove(len(batch)); left < e.spans.batchSize && !all {
			return true
		}
	}
}

func (s *span) encode(w *encoder) {
	const attribute, statusError = 9, 2
	start := w.begin(2)
	w.bytes(1, s.trace[:])
	w.bytes(2, s.id[:])
	if s.parent != (spanID{}) {
		w.bytes(4, s.parent[:])
	}
	name := s.method
	if s.tool != "" {
		name += " " + s.tool
	}
	w.text(5, name)
	w.integer(6, s.kind)
	w.time(7, s.began)
	w.time(8, s.ended)
	s.attributes.encode(w, attribute)
	w.attribute(attribute, "jsonrpc.request.id", s.requestID)
	w.attribute(attribute, "enduser.id", s.caller)
	w.attribute(attribute, "mcphost.session", s.session)
	if s.errorType != "" { // the error's message is left out, since it may quote the call
		status := w.begin(15)
		w.integer(3, statusError)
		w.end(status)
	}
	w.end(start)
}
