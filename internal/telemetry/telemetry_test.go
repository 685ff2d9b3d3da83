package telemetry

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/wire"
)

// The e2e package checks the encoding, with the collector's own receiver.

const (
	someTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	someParent = "00-" + someTrace + "-00f067aa0ba902b7-01"
)

func parse(t *testing.T, line string) *wire.Message {
	t.Helper()
	m := wire.Parse([]byte(line), wire.Stats{}).Messages[0]
	if m.Fault != nil {
		t.Fatalf("%s: %v", line, m.Fault)
	}
	return m
}

func options(address string, log io.Writer, variables ...string) Options {
	getenv := func(name string) string {
		for _, variable := range variables {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value
			}
		}
		return ""
	}
	return Options{URL: address, Getenv: getenv, Transport: func() *http.Transport { return new(http.Transport) }, Log: slog.New(slog.NewTextHandler(log, nil))}
}

// A collector answers each request with the next status, and with 200 after those. 0 is no answer.
type collector struct {
	mu       sync.Mutex
	statuses []int
	taken    bytes.Buffer
}

func startWith(t *testing.T, c *collector, variables ...string) *Exporter {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		status := http.StatusOK
		if len(c.statuses) > 0 {
			status, c.statuses = c.statuses[0], c.statuses[1:]
		} else {
			c.taken.Write(body)
		}
		c.mu.Unlock()
		if status == 0 {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return Start(options(server.URL, io.Discard, variables...))
}

func (c *collector) await(t *testing.T, text string, count int) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		c.mu.Lock()
		got := strings.Count(c.taken.String(), text)
		c.mu.Unlock()
		if got == count {
			return
		}
		if got > count || time.Now().After(deadline) {
			t.Fatalf("the collector has %q %d times, want %d", text, got, count)
		}
	}
}

// ping forwards a request with these members after its method, and returns what is sent.
func ping(t *testing.T, e *Exporter, members string) *wire.Message {
	request := parse(t, `{"jsonrpc":"2.0","id":1,"method":"ping"`+members+`}`)
	o := e.Server("s", Transport{}).Tracer(Transport{}, "", "").Begin(wire.FromClient, request)
	sent := parse(t, string(request.EditedText(o.Forward(request)...)))
	o.End("", Allowed, "")
	return sent
}

func TestOnlyTheTraceparentChanges(t *testing.T) {
	e := startWith(t, new(collector))
	defer e.Close()
	for members, want := range map[string]string{
		``:                            `{"_meta":{"traceparent":NEW}}`,
		`,"params":{ }`:               `{"_meta":{"traceparent":NEW}}`,
		`,"params":{"a": 1.0}`:        `{"a": 1.0,"_meta":{"traceparent":NEW}}`,
		`,"params":{"_meta":{}}`:      `{"_meta":{"traceparent":NEW}}`,
		`,"params":{"_meta":{"x":1}}`: `{"_meta":{"x":1,"traceparent":NEW}}`,
		`,"params":{"_meta":null}`:    `{"_meta":null}`,
		`,"params":[1]`:               `[1]`,
		`,"params":{"_meta":{"traceparent":7,"tracestate":"a=b"}}`:                    `{"_meta":{"traceparent":NEW}}`,
		`,"params":{"_meta":{"traceparent":"` + someParent + `","tracestate":"a=b"}}`: `{"_meta":{"traceparent":NEW,"tracestate":"a=b"}}`,
	} {
		params := ping(t, e, members).Params
		parent := params.Get("_meta").Get(keyParent)
		if want = strings.Replace(want, "NEW", string(parent.Raw()), 1); string(params.Raw()) != want {
			t.Errorf("%s: got %s, want %s", members, params.Raw(), want)
		}
		_, valid := parseTraceparent(parent.Text())
		if parent.Exists() && !valid || parent.Text() == someParent || strings.Contains(members, someTrace) != strings.Contains(parent.Text(), someTrace) {
			t.Errorf("%s: the parent is %s", members, parent.Raw())
		}
	}
}

func TestTraceparentSyntax(t *testing.T) {
	for text, want := range map[string]bool{
		someParent:                      true,
		"01" + someParent[2:] + "-more": true,
		someParent + "-more":            false,
		"ff" + someParent[2:]:           false,
		someParent[:54]:                 false,
		someParent[:53] + "zz":          false,
		strings.ToUpper(someParent):     false,
		strings.Replace(someParent, someTrace, strings.Repeat("0", 32), 1): false,
		someParent[:36] + "0000000000000000-01":                            false,
	} {
		if _, ok := parseTraceparent(text); ok != want {
			t.Errorf("%s: got %v", text, ok)
		}
	}
}

func TestSampling(t *testing.T) {
	withParent := func(flags string) string {
		return `,"params":{"_meta":{"traceparent":"` + someParent[:53] + flags + `"}}`
	}
	for _, test := range []struct{ sampler, ratio, members, want string }{
		{"", "", "", "-01"},
		{"", "", withParent("00"), "-00"},
		{"always_on", "", withParent("00"), "-01"},
		{"always_off", "", withParent("01"), "-00"},
		{"parentbased_traceidratio", "0", "", "-00"},
		{"parentbased_traceidratio", "0", withParent("01"), "-01"},
		{"traceidratio", "0.7", withParent("00"), "-01"}, // this trace is at 0.64
		{"traceidratio", "0.6", withParent("01"), "-00"},
	} {
		e := startWith(t, new(collector), "OTEL_TRACES_SAMPLER="+test.sampler, "OTEL_TRACES_SAMPLER_ARG="+test.ratio)
		parent := ping(t, e, test.members).Params.Get("_meta").Get(keyParent).Text()
		if queued := len(e.spans.first()) > 0; !strings.HasSuffix(parent, test.want) || queued != (test.want == "-01") {
			t.Errorf("%+v: the parent is %s, and queued is %v", test, parent, queued)
		}
		e.Close()
	}
}

func TestSilentCollectorFillsTheQueueAndNoMore(t *testing.T) {
	e := startWith(t, &collector{statuses: []int{0, 0, 0}}, "OTEL_BSP_MAX_QUEUE_SIZE=10", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000")
	for range 50 {
		ping(t, e, "")
	}
	if dropped := e.meter.read().measurements[droppedSpans][attributes{}].count; dropped != 90 {
		t.Errorf("dropped %d of 100", dropped)
	}
	e.Close() // does not wait for the timeout
}

func TestWhatIsSentAgain(t *testing.T) {
	spans := &collector{statuses: []int{503, 429}}
	e := startWith(t, spans, "OTEL_METRICS_EXPORTER=none", "OTEL_BSP_SCHEDULE_DELAY=1")
	ping(t, e, "")
	spans.await(t, "mcp.method.name", 2)
	e.Close()

	deltas := &collector{statuses: []int{503}}
	e = startWith(t, deltas, "OTEL_TRACES_EXPORTER=none", "OTEL_METRIC_EXPORT_INTERVAL=1", "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta")
	if sent := ping(t, e, ""); sent.Params.Exists() {
		t.Errorf("without traces, sent %s", sent.Raw())
	}
	deltas.await(t, "mcphost.decisions", 1)
	e.Close()
	deltas.await(t, "mcphost.decisions", 1)
}

func TestSeriesAreBounded(t *testing.T) {
	m := newMeter(false)
	for i := range 2 * maxSeries {
		m.add(masks, &attributes{rule: fmt.Sprint(i)}, 1)
	}
	if all := m.read().measurements[masks]; len(all) != maxSeries || all[attributes{overflow: true}].count != maxSeries+1 {
		t.Errorf("there are %d series", len(all))
	}
}

func TestSettings(t *testing.T) {
	const key = "OTEL_EXPORTER_OTLP_HEADERS= api-key = a%20b+c= ,"
	for _, test := range []struct {
		address   string
		variables []string
		want, log string
	}{
		{"https://c.example", nil, "https://c.example/v1/metrics map[]", ""},
		{"https://c.example/otlp/v1/traces/?k=1", []string{key}, "https://c.example/otlp/v1/metrics?k=1 map[Api-Key:[a b+c=]]", ""},
		{"https://c.example", []string{key, "OTEL_EXPORTER_OTLP_METRICS_HEADERS=a=b"}, "https://c.example/v1/metrics map[A:[b]]", ""},
		{"https://c.example", []string{key, "OTEL_EXPORTER_OTLP_ENDPOINT=https://other.example"}, "https://c.example/v1/metrics map[]", "names another host"},
		{"https://c.example", []string{"OTEL_EXPORTER_OTLP_HEADERS=api-key"}, "https://c.example/v1/metrics map[]", "KEY=VALUE"},
		{"https://c.example", []string{"OTEL_BSP_SCHEDULE_DELAY=0"}, "https://c.example/v1/metrics map[]", "above 0"},
	} {
		var log strings.Builder
		to := readSettings(options(test.address, &log, test.variables...)).metrics
		if got := fmt.Sprint(to.url, " ", to.header); got != test.want || !strings.Contains(log.String(), test.log) || strings.Contains(log.String(), "api-key") {
			t.Errorf("%+v: got %s, and the log %s", test, got, &log)
		}
	}
	if Start(options("https://c.example", io.Discard, "OTEL_SDK_DISABLED=TRUE")) != nil {
		t.Error("it is not disabled")
	}
}
