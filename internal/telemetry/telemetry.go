// Package telemetry sends traces and metrics to an OpenTelemetry collector, by the semantic
// conventions for MCP. docs/reference/telemetry.md lists all that it sends.
//
// It speaks OTLP itself, because the stock exporters link gRPC and protobuf, whose
// initialisers every start of mcphost would pay for. Every method does nothing on a nil receiver.
package telemetry

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// closeTime is how long a collector that works may hold up the exit.
const closeTime = 500 * time.Millisecond

// Options say where telemetry goes. All are required.
type Options struct {
	URL       string                   // of the collector, without /v1/traces
	Getenv    func(name string) string // gives the OTEL_ variables
	Version   string                   // mcphost's
	Transport func() *http.Transport
	Log       *slog.Logger
}

// An Exporter gathers one process's spans and metrics, and sends them in the background.
type Exporter struct {
	settings settings
	version  string
	resource []byte     // encoded
	spans    *spanQueue // nil if traces are off
	meter    *meter     // nil if metrics are off
	senders  []*sender

	closing chan struct{}
	running sync.WaitGroup
}

// Start returns nil if the variables switch everything off. It does no I/O.
func Start(o Options) *Exporter {
	s := readSettings(o)
	if s.traces == nil && s.metrics == nil {
		return nil
	}
	e := &Exporter{settings: s, version: o.Version, resource: encodeResource(resourceOf(s, o.Version)), closing: make(chan struct{})}
	transport := sync.OnceValue(o.Transport)
	if s.metrics != nil {
		e.meter = newMeter(s.delta)
		to := e.newSender(*s.metrics, transport, o.Log)
		e.running.Go(func() { e.exportMetrics(to) })
	}
	if s.traces != nil {
		e.spans = newSpanQueue(s.queueSize, s.batchSize)
		to := e.newSender(*s.traces, transport, o.Log)
		e.running.Go(func() { e.exportSpans(to) })
	}
	return e
}

func resourceOf(s settings, version string) map[string]string {
	host, _ := os.Hostname()
	// Without an id of its own, each process would overwrite the others' metrics.
	resource := map[string]string{"service.name": "mcphost", "service.version": version, "service.instance.id": strings.ToLower(rand.Text()), "host.name": host}
	maps.Copy(resource, s.resource)
	return resource
}

// Close sends what is left. It does not wait for a collector that is known to be down or slow.
func (e *Exporter) Close() {
	if e == nil {
		return
	}
	for _, to := range e.senders {
		to.endWithin(closeTime)
	}
	close(e.closing)
	e.running.Wait()
	for _, to := range e.senders {
		to.close()
	}
}

// A Transport is how a peer is reached. The zero value is stdio.
type Transport struct {
	protocol, address string
	port              int
}

// HTTP is the transport of the clients of mcphost serve.
func HTTP() Transport { return Transport{protocol: "http"} }

// Remote returns the transport to a server's URL, of which it keeps the host and the port.
func Remote(address string) Transport {
	t := Transport{protocol: "http", port: 80}
	u, err := url.Parse(address)
	if err != nil {
		return HTTP()
	}
	if u.Scheme == "ws" || u.Scheme == "wss" {
		t.protocol = "websocket"
	}
	if port, err := strconv.Atoi(u.Port()); err == nil {
		t.port = port
	} else if u.Scheme == "https" || u.Scheme == "wss" {
		t.port = 443
	}
	t.address = u.Hostname()
	return t
}

// Session starts the timing of a client's connection, and returns the function that ends it.
func (e *Exporter) Session(client Transport) (end func(failed bool)) {
	if e == nil {
		return func(bool) {}
	}
	return e.timeSession(serverSessions, attributes{networked: true, transport: client})
}

func (e *Exporter) timeSession(i instrument, a attributes) (end func(failed bool)) {
	began := time.Now()
	return func(failed bool) {
		if failed {
			a.errorType = other
		}
		e.meter.observe(i, &a, time.Since(began))
	}
}

// A Server reports on one configured server.
type Server struct {
	exporter  *Exporter
	name      string
	transport Transport
}

// Server returns the reporter for a server.
func (e *Exporter) Server(name string, t Transport) *Server {
	if e == nil {
		return nil
	}
	return &Server{e, name, t}
}

// Run starts the timing of one run of the server, and returns the function that ends it.
func (s *Server) Run() (end func(failed bool)) {
	if s == nil {
		return func(bool) {}
	}
	endSession := s.exporter.timeSession(clientSessions, attributes{server: s.name, networked: true, transport: s.transport})
	if s.transport != (Transport{}) {
		return endSession
	}
	s.exporter.meter.add(processes, &attributes{server: s.name}, 1)
	return func(failed bool) {
		s.exporter.meter.add(processes, &attributes{server: s.name}, -1)
		endSession(failed)
	}
}

// Masked counts the values that each rule has masked in a message.
func (s *Server) Masked(byRule map[string]int) {
	if s == nil {
		return
	}
	for rule, n := range byRule {
		s.exporter.meter.add(masks, &attributes{server: s.name, rule: rule}, n)
	}
}

// A Comparison is what became of messages that were to go before a shadow policy.
type Comparison struct {
	Layer, Outcome      string
	Tool                string // if the server lists it
	Enforced, Candidate string // the actions, if the verdicts differ
}

// Shadowed counts n such messages.
func (s *Server) Shadowed(c Comparison, n int) {
	if s != nil && n > 0 {
		s.exporter.meter.add(shadowed, &attributes{server: s.name, tool: c.Tool, layer: c.Layer, outcome: c.Outcome, enforced: c.Enforced, candidate: c.Candidate}, n)
	}
}

// wait reports false if the exporter is closing, and otherwise true at a tick or a signal.
func (e *Exporter) wait(ticks <-chan time.Time, signal <-chan struct{}) bool {
	select {
	case <-e.closing:
		return false
	case <-ticks:
	case <-signal:
	}
	return true
}

func (e *Exporter) newSender(to endpoint, transport func() *http.Transport, log *slog.Logger) *sender {
	s := &sender{endpoint: to, agent: "mcphost/" + e.version, transport: transport, log: log}
	s.life, s.end = context.WithCancel(context.Background())
	e.senders = append(e.senders, s)
	return s
}
