package telemetry

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// settings are what the standard OTEL_ variables say.
type settings struct {
	traces, metrics *endpoint // nil if that signal is off
	resource        map[string]string

	ratio       float64 // of the traces that are sampled
	parentBased bool    // unless the parent has decided
	propagates  bool

	queueSize, batchSize      int // in spans
	spanDelay, metricInterval time.Duration
	delta                     bool
}

// An endpoint takes one signal.
type endpoint struct {
	signal, url string
	header      http.Header
	timeout     time.Duration
	gzip        bool
}

// A settingsReader warns of a value that it cannot use, and takes the default, as the standard asks.
type settingsReader struct{ Options }

func readSettings(o Options) settings {
	r := settingsReader{o}
	if r.word("OTEL_SDK_DISABLED") == "true" {
		return settings{}
	}
	s := settings{
		traces: r.endpoint("traces"), metrics: r.endpoint("metrics"), resource: r.pairs("OTEL_RESOURCE_ATTRIBUTES"),
		propagates:     strings.Contains(cmp.Or(r.word("OTEL_PROPAGATORS"), "tracecontext"), "tracecontext"),
		queueSize:      r.count("OTEL_BSP_MAX_QUEUE_SIZE", 2048),
		spanDelay:      r.duration("OTEL_BSP_SCHEDULE_DELAY", 5*time.Second),
		metricInterval: r.duration("OTEL_METRIC_EXPORT_INTERVAL", time.Minute),
	}
	s.batchSize = min(s.queueSize, r.count("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512))
	if name := r.text("OTEL_SERVICE_NAME"); name != "" {
		s.resource["service.name"] = name
	}
	const temporality = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"
	switch r.word(temporality) {
	case "delta", "lowmemory":
		s.delta = true
	case "cumulative", "":
	default:
		r.ignore(temporality, "cumulative or delta")
	}
	s.ratio, s.parentBased = r.sampler()
	return s
}

func (r settingsReader) text(name string) string { return strings.TrimSpace(r.Getenv(name)) }

func (r settingsReader) word(name string) string { return strings.ToLower(r.text(name)) }

// ignore never quotes the value, which may be a secret.
func (r settingsReader) ignore(name, wanted string) {
	r.Log.Warn(fmt.Sprintf("%s is ignored; it must be %s", name, wanted))
}

func (r settingsReader) count(name string, otherwise int) int {
	n, err := strconv.ParseInt(cmp.Or(r.text(name), strconv.Itoa(otherwise)), 10, 32)
	if err != nil || n < 1 {
		r.ignore(name, "a whole number above 0")
		return otherwise
	}
	return int(n)
}

func (r settingsReader) duration(name string, otherwise time.Duration) time.Duration {
	return time.Duration(r.count(name, int(otherwise.Milliseconds()))) * time.Millisecond
}

func (r settingsReader) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(r.text(name), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		key = strings.TrimSpace(key)
		if !found || key == "" || err != nil {
			r.ignore(name, "of the form KEY=VALUE,KEY=VALUE, with each % and comma in a value percent-encoded")
			return map[string]string{}
		}
		pairs[key] = value
	}
	return pairs
}

func (r settingsReader) sampler() (ratio float64, parentBased bool) {
	name, parentBased := strings.CutPrefix(cmp.Or(r.word("OTEL_TRACES_SAMPLER"), "parentbased_always_on"), "parentbased_")
	switch name {
	case "always_on":
		return 1, parentBased
	case "always_off":
		return 0, parentBased
	case "traceidratio":
		ratio, err := strconv.ParseFloat(cmp.Or(r.text("OTEL_TRACES_SAMPLER_ARG"), "1"), 64)
		if err == nil && ratio >= 0 && ratio <= 1 {
			return ratio, parentBased
		}
		r.ignore("OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1")
		return 1, parentBased
	}
	r.ignore("OTEL_TRACES_SAMPLER", "always_on, always_off or traceidratio, with or without parentbased_ before it")
	return 1, true
}

func (r settingsReader) endpoint(signal string) *endpoint {
	upper := strings.ToUpper(signal)
	if r.word("OTEL_"+upper+"_EXPORTER") == "none" {
		return nil
	}
	// variable returns the name of the signal's own variable if that is set, and else of the shared one.
	variable := func(suffix string) string {
		if own := "OTEL_EXPORTER_OTLP_" + upper + "_" + suffix; r.text(own) != "" {
			return own
		}
		return "OTEL_EXPORTER_OTLP_" + suffix
	}
	base, _ := url.Parse(r.URL) // the config has checked it
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1/traces"), "/v1/metrics"), ""
	e := &endpoint{
		signal: signal, url: base.JoinPath("v1", signal).String(), header: http.Header{},
		timeout: r.duration(variable("TIMEOUT"), 10*time.Second), gzip: r.word(variable("COMPRESSION")) == "gzip",
	}
	// A client's variables reach its servers, and its headers may hold the key of another collector.
	headers, target := variable("HEADERS"), variable("ENDPOINT")
	meant, err := url.Parse(cmp.Or(r.text(target), r.URL))
	if r.text(headers) != "" && (err != nil || !strings.EqualFold(meant.Hostname(), base.Hostname())) {
		r.Log.Warn(fmt.Sprintf(`%s is not sent with the %s, since %s names another host than "otlp"`, headers, signal, target))
		return e
	}
	for name, value := range r.pairs(headers) {
		e.header.Set(name, value)
	}
	return e
}
