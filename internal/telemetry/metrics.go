package telemetry

import (
	"errors"
	"math"
	"slices"
	"sync"
	"time"
)

// maxSeries bounds each metric, as the standard's default does.
const maxSeries = 2000

type instrument int

const (
	serverOperations instrument = iota
	clientOperations
	serverSessions
	clientSessions
	decisions
	masks
	shadowed
	droppedSpans
	processes
)

var instruments = [...]struct{ name, unit, description string }{
	serverOperations: {"mcp.server.operation.duration", "s", "Time from a request's arrival to its answer."},
	clientOperations: {"mcp.client.operation.duration", "s", "Time from forwarding a request to its response."},
	serverSessions:   {"mcp.server.session.duration", "s", "Length of a client's connection."},
	clientSessions:   {"mcp.client.session.duration", "s", "Length of a run of a server, or of a connection to it."},
	decisions:        {"mcphost.decisions", "{decision}", "Requests by what became of them, and refused notifications."},
	masks:            {"mcphost.masks", "{value}", "Values that were masked."},
	shadowed:         {"mcphost.shadow.messages", "{message}", "Messages that were to go before a shadow policy."},
	droppedSpans:     {"mcphost.spans.dropped", "{span}", "Spans that did not reach the collector."},
	processes:        {"mcphost.processes", "{process}", "Local servers that are running."},
}

func (i instrument) isHistogram() bool { return i <= clientSessions }

// bounds are the buckets that the conventions advise, in seconds.
var bounds = [...]float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}

// A series is a sum, or a histogram with that count.
type series struct {
	count   int64
	seconds float64
	buckets [len(bounds) + 1]uint64
}

type measurements [len(instruments)]map[attributes]*series

// A meter adds up measurements. A nil one does nothing.
type meter struct {
	delta   bool
	created time.Time

	mu      sync.Mutex
	current measurements
	since   time.Time // of a delta
}

func newMeter(delta bool) *meter {
	now := time.Now()
	return &meter{delta: delta, created: now, since: now}
}

// find returns a series, which it makes if need be. The caller holds m.mu.
func (m *meter) find(i instrument, a *attributes) *series {
	if s := m.current[i][*a]; s != nil {
		return s
	}
	if len(m.current[i]) >= maxSeries-1 && !a.overflow {
		return m.find(i, &attributes{overflow: true})
	}
	if m.current[i] == nil {
		m.current[i] = map[attributes]*series{}
	}
	s := new(series)
	m.current[i][*a] = s
	return s
}

func (m *meter) add(i instrument, a *attributes, n int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.find(i, a).count += int64(n)
}

func (m *meter) observe(i instrument, a *attributes, d time.Duration) {
	if m == nil {
		return
	}
	bucket, _ := slices.BinarySearch(bounds[:], d.Seconds())
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.find(i, a)
	s.count++
	s.seconds += d.Seconds()
	s.buckets[bucket]++
}

// isDelta follows the standard, under which a sum that can fall is always cumulative.
func (m *meter) isDelta(i instrument) bool { return m.delta && i != processes }

// A reading is a copy of the measurements.
type reading struct {
	measurements
	since, at time.Time
}

// read returns nil if nothing has been measured. Deltas start again from zero.
func (m *meter) read() *reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, total := &reading{since: m.since, at: time.Now()}, 0
	for i, all := range m.current {
		total += len(all)
		if m.isDelta(instrument(i)) {
			r.measurements[i], m.current[i] = all, nil
			continue
		}
		r.measurements[i] = make(map[attributes]*series, len(all))
		for a, s := range all {
			r.measurements[i][a] = new(*s)
		}
	}
	m.since = r.at
	if total == 0 {
		return nil
	}
	return r
}

// putBack keeps the deltas that could not be sent for the next reading.
func (m *meter) putBack(r *reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since = r.since
	for i, all := range r.measurements {
		if !m.isDelta(instrument(i)) {
			continue
		}
		for a, unsent := range all {
			s := m.find(instrument(i), &a)
			s.count, s.seconds = s.count+unsent.count, s.seconds+unsent.seconds
			for bucket, n := range unsent.buckets {
				s.buckets[bucket] += n
			}
		}
	}
}

func (e *Exporter) exportMetrics(to *sender) {
	ticker := time.NewTicker(e.settings.metricInterval)
	defer ticker.Stop()
	for open := true; open; {
		open = e.wait(ticker.C, nil)
		r := e.meter.read()
		if r == nil {
			continue
		}
		err := to.send(e.request(0, func(w *encoder) { e.meter.encode(w, r) }))
		if err != nil && !errors.Is(err, errRejected) {
			e.meter.putBack(r)
		}
	}
}

func (m *meter) encode(w *encoder, r *reading) {
	const delta, cumulative = 1, 2
	for index, all := range r.measurements {
		if len(all) == 0 {
			continue
		}
		i := instrument(index)
		since, temporality := m.created, uint64(cumulative)
		if m.isDelta(i) {
			since, temporality = r.since, delta
		}
		metric := w.begin(2)
		w.text(1, instruments[i].name)
		w.text(2, instruments[i].description)
		w.text(3, instruments[i].unit)
		kind, encodePoint := byte(7), (*series).encodeSum
		if i.isHistogram() {
			kind, encodePoint = 9, (*series).encodeHistogram
		}
		data := w.begin(kind)
		for a, s := range all {
			point := w.begin(1)
			w.time(2, since)
			w.time(3, r.at)
			encodePoint(s, w, &a)
			w.end(point)
		}
		w.integer(2, temporality)
		if !i.isHistogram() && i != processes {
			w.integer(3, 1) // is_monotonic
		}
		w.end(data)
		w.end(metric)
	}
}

// encodeSum writes the rest of a NumberDataPoint.
func (s *series) encodeSum(w *encoder, a *attributes) {
	w.fixed(6, uint64(s.count)) // as_int
	a.encode(w, 7)
}

// encodeHistogram writes the rest of a HistogramDataPoint.
func (s *series) encodeHistogram(w *encoder, a *attributes) {
	w.fixed(4, uint64(s.count))
	w.float(5, s.seconds)
	list := w.begin(6) // bucket_counts
	for _, n := range s.buckets {
		w.element(n)
	}
	w.end(list)
	list = w.begin(7) // explicit_bounds
	for _, bound := range bounds {
		w.element(math.Float64bits(bound))
	}
	w.end(list)
	a.encode(w, 9)
}
