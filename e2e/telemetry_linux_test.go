//go:build interop

package e2e

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcphost/mcphost/internal/mcptest"
)

// These types read OTLP's JSON, as the collector writes it.

type otlpAttributes []struct {
	Key   string
	Value struct{ StringValue, IntValue string }
}

func (all otlpAttributes) String() string {
	var pairs []string
	for _, a := range all {
		pairs = append(pairs, a.Key+"="+a.Value.StringValue+a.Value.IntValue)
	}
	return " " + strings.Join(pairs, " ") + " "
}

func (all otlpAttributes) has(pairs string) bool {
	return !slices.ContainsFunc(strings.Fields(pairs), func(pair string) bool { return !strings.Contains(all.String(), " "+pair+" ") })
}

type otlpSpan struct {
	TraceID, SpanID, ParentSpanID, Name string
	Kind                                int
	StartTimeUnixNano, EndTimeUnixNano  string
	Attributes                          otlpAttributes
	Status                              struct{ Code int }
}

type otlpPoints struct {
	DataPoints []struct {
		Attributes     otlpAttributes
		AsInt, Count   string
		BucketCounts   []string
		ExplicitBounds []float64
	}
	IsMonotonic bool
}

type otlpMetric struct {
	Name, Unit     string
	Sum, Histogram otlpPoints
}

// collected is all that a collector has taken.
type collected struct {
	t       *testing.T
	text    string
	spans   []otlpSpan
	metrics []otlpMetric
}

// startCollector runs the real collector's receiver. stop returns what it has taken.
func startCollector(t *testing.T) (url string, stop func() collected) {
	binary := filepath.Join(t.TempDir(), "collector")
	if out, err := exec.Command("go", "build", "-C", "collector", "-buildvcs=false", "-ldflags=-w", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	p := start(t, command{args: []string{binary, free.Addr().String()}})
	p.wantLine("{}")
	printed := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(p.out)
		printed <- text
	}()
	return "http://" + free.Addr().String(), func() collected {
		p.hangUp()
		all := collected{t: t, text: string(await(t, "the collector's end", func() []byte { return <-printed }))}
		for line := range strings.Lines(all.text) {
			request := decode[struct {
				ResourceSpans   []struct{ ScopeSpans []struct{ Spans []otlpSpan } }
				ResourceMetrics []struct {
					ScopeMetrics []struct{ Metrics []otlpMetric }
				}
			}](t, line)
			for _, resource := range request.ResourceSpans {
				all.spans = append(all.spans, resource.ScopeSpans[0].Spans...)
			}
			for _, resource := range request.ResourceMetrics {
				all.metrics = append(all.metrics, resource.ScopeMetrics[0].Metrics...)
			}
		}
		return all
	}
}

func (c collected) children(parent string) []otlpSpan {
	return slices.DeleteFunc(slices.Clone(c.spans), func(s otlpSpan) bool { return s.ParentSpanID != parent })
}

const clientsTrace = "4bf92f3577b34da6a3ce929d0e0e4736"

// wantChain checks that each span is the only child of the one before, and the last has none.
// Each is given as its kind and some of its attributes.
func (c collected) wantChain(parent, name string, chain ...string) {
	c.t.Helper()
	for _, want := range chain {
		kind, attributes, _ := strings.Cut(want, " ")
		children := c.children(parent)
		if len(children) != 1 {
			c.t.Fatalf("want one %s below %s, got %+v", want, parent, children)
		}
		s := children[0]
		failed := strings.Contains(attributes, "error.type")
		if s.TraceID != clientsTrace || s.Name != name || s.Kind != map[string]int{"server": 2, "client": 3}[kind] || !s.Attributes.has(attributes) ||
			(s.Status.Code == 2) != failed || s.EndTimeUnixNano < s.StartTimeUnixNano {
			c.t.Errorf("want %s as %s, got %+v", name, want, s)
		}
		parent = s.SpanID
	}
	if children := c.children(parent); len(children) > 0 {
		c.t.Errorf("%s has further spans: %+v", name, children)
	}
}

// wantPoint looks for a sum's value, or a histogram's count.
func (c collected) wantPoint(name, attributes, want string) {
	c.t.Helper()
	var got []string
	for _, metric := range c.metrics {
		for _, point := range slices.Concat(metric.Sum.DataPoints, metric.Histogram.DataPoints) {
			wellFormed := point.Count == "" || len(point.BucketCounts) == len(point.ExplicitBounds)+1 && metric.Unit == "s"
			if metric.Name == name && point.Attributes.has(attributes) && wellFormed {
				got = append(got, point.AsInt+point.Count)
			}
		}
	}
	if !slices.Contains(got, want) {
		c.t.Errorf("%s with %s is %q, want %s", name, attributes, got, want)
	}
}

// wantQueriesToFit checks that the documented queries name only what has been sent.
func (c collected) wantQueriesToFit() {
	sent := map[string]bool{}
	for _, metric := range c.metrics {
		name := strings.ReplaceAll(metric.Name, ".", "_")
		sent[name+"_total"] = metric.Sum.IsMonotonic
		for _, point := range slices.Concat(metric.Sum.DataPoints, metric.Histogram.DataPoints) {
			for _, suffix := range []string{"bucket", "sum", "count"} {
				sent[name+"_seconds_"+suffix] = point.Count != ""
			}
			for _, a := range point.Attributes {
				sent[strings.ReplaceAll(a.Key, ".", "_")] = true
			}
		}
	}
	page, err := os.ReadFile("../docs/reference/telemetry.md")
	check(c.t, err)
	queries := regexp.MustCompile("(?s)```promql.*?```").Find(page)
	for _, name := range regexp.MustCompile(`\b(mcp|mcphost|gen_ai)_\w+`).FindAll(queries, -1) {
		if !sent[string(name)] {
			c.t.Errorf("a query has %s, which is not among %v", name, slices.Sorted(maps.Keys(sent)))
		}
	}
}

// A laptop's mcphost stands before a gateway, so the gateway's spans show what a server is sent.
// It is not parallel, since an exit waits only half a second for the collector.
func TestCollectorTakesSpansAndMetrics(t *testing.T) {
	url, stop := startCollector(t)
	denies := func(tool string) string {
		return policyFlag(t, fmt.Sprintf("package mcphost.call\ndeny contains \"a private reason\" if input.tool.name == %q", tool))
	}
	gateway := start(t, command{
		args: []string{
			binaries.mcphost, "serve", "--listen=127.0.0.1:0", "--no-auth", "--name=gateway", "--otlp=" + url,
			strings.Replace(denies("read_note"), "--policy", "--shadow", 1), "--", binaries.plain, "demo-server",
		},
		env: []string{"OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_METRIC_EXPORT_INTERVAL=50", "OTEL_BSP_SCHEDULE_DELAY=50"},
	})
	var endpoint string
	for endpoint == "" {
		endpoint = regexp.MustCompile(`http://\S+/mcp`).FindString(gateway.readLine())
	}
	token := mcptest.Token(1)
	c := negotiate(t, command{
		args: []string{binaries.mcphost, "--url=" + endpoint, "--name=laptop", "--otlp=" + url, denies("delete_note")},
		env:  []string{"OTEL_METRIC_EXPORT_INTERVAL=50", "OTEL_BSP_SCHEDULE_DELAY=50"},
	}, handshakeEra)
	_, err := c.ListTools(patiently(t), nil)
	check(t, err)
	call := func(parent, tool, note string) {
		meta := mcp.Meta{"traceparent": "00-" + clientsTrace + "-" + parent + "-01"}
		_, _ = c.CallTool(patiently(t), &mcp.CallToolParams{Meta: meta, Name: tool, Arguments: object{"name": note}}) // the spans say how it went
	}
	const read, failed, refused, unlisted = "1111111111111111", "2222222222222222", "3333333333333333", "4444444444444444"
	call(read, "read_note", "groceries")
	call(failed, "read_note", token)
	call(refused, "delete_note", "groceries")
	call(unlisted, "private_name", "groceries")
	c.finish()
	check(t, gateway.cmd.Process.Signal(syscall.SIGTERM))
	await(t, "the gateway's end", func() struct{} { return <-gateway.exited })

	all := stop()
	all.wantChain(read, "tools/call read_note",
		"server mcphost.server=laptop network.transport=pipe mcphost.verdict=allowed gen_ai.tool.name=read_note gen_ai.operation.name=execute_tool mcp.protocol.version="+string(handshakeEra),
		"client mcphost.server=laptop network.transport=tcp network.protocol.name=http server.address=127.0.0.1",
		"server mcphost.server=gateway network.protocol.name=http mcp.method.name=tools/call",
		"client mcphost.server=gateway network.transport=pipe")
	all.wantChain(failed, "tools/call read_note", "server error.type=tool_error", "client error.type=tool_error", "server error.type=tool_error", "client error.type=tool_error")
	all.wantChain(refused, "tools/call delete_note", "server error.type=denied mcphost.verdict=refused")
	all.wantChain(unlisted, "tools/call", "server rpc.response.status_code=-32602", "client error.type=-32602", "server rpc.response.status_code=-32602", "client error.type=-32602")

	all.wantPoint("mcp.server.operation.duration", "mcphost.server=laptop gen_ai.tool.name=delete_note error.type=denied", "1")
	all.wantPoint("mcp.client.operation.duration", "mcphost.server=gateway gen_ai.tool.name=read_note error.type=tool_error", "1")
	all.wantPoint("mcp.server.session.duration", "network.transport=pipe", "1")
	all.wantPoint("mcp.server.session.duration", "network.transport=tcp", "1")
	all.wantPoint("mcp.client.session.duration", "mcphost.server=laptop", "1")
	all.wantPoint("mcphost.decisions", "mcphost.server=laptop gen_ai.tool.name=read_note mcphost.verdict=allowed", "2")
	all.wantPoint("mcphost.decisions", "mcphost.server=laptop mcphost.verdict=refused mcphost.refusal.code=denied", "1")
	all.wantPoint("mcphost.masks", "mcphost.server=gateway mcphost.mask.rule=github-pat", "1")
	all.wantPoint("mcphost.processes", "mcphost.server=gateway", "0")
	all.wantPoint("mcphost.shadow.messages", "gen_ai.tool.name=read_note mcphost.shadow.enforced=allow mcphost.shadow.candidate=deny", "2")
	all.wantQueriesToFit()
	for _, content := range []string{token, "groceries", "private"} {
		if strings.Contains(all.text, content) {
			t.Errorf("the collector has %q", content)
		}
	}
}

func TestUsersCannotRedirectManagedTelemetry(t *testing.T) {
	t.Parallel()
	var traced, measured, elsewhere atomic.Bool
	managed := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Tenant") == "fleet" {
			map[string]*atomic.Bool{"/v1/traces": &traced, "/v1/metrics": &measured}[r.URL.Path].Store(true)
		}
	}))
	defer managed.Close()
	own := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { elsewhere.Store(true) }))
	defer own.Close()
	system := newManagedSystem(t)
	system.write("managed.jsonc", fmt.Sprintf(`{"mcphost": {"otlp": {"url": %q, "env":
		{"OTEL_EXPORTER_OTLP_HEADERS": "tenant=fleet", "OTEL_BSP_SCHEDULE_DELAY": 20, "OTEL_METRIC_EXPORT_INTERVAL": 20}}}}`, managed.URL))
	c := negotiate(t, system.runs(command{
		args: []string{binaries.plain, "--otlp=" + own.URL, "--", binaries.plain, "demo-server"},
		env: []string{
			"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none", "OTEL_METRICS_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_off",
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + own.URL, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + own.URL, "OTEL_EXPORTER_OTLP_TRACES_HEADERS=tenant=mine",
		},
	}), handshakeEra)
	eventually(t, "the administrator's telemetry", func() bool { return traced.Load() && measured.Load() })
	c.awaitLog(`another "otlp" does not apply`)
	c.finish()
	if elsewhere.Load() {
		t.Error("the user's collector was sent something")
	}
}
