package config

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/mcphost/mcphost/internal/config/dialect"
)

// OTLP names the OpenTelemetry collector that gets traces and metrics.
type OTLP struct {
	URL     string
	Env     map[string]string // OTEL_ variables, which come before those of the process
	Managed bool              // it is the administrator's, so those of the process do not count
}

// Getenv returns one of the OTEL_ variables.
func (o *OTLP) Getenv(name string) string {
	switch {
	case !o.Managed:
		return cmp.Or(o.Env[name], os.Getenv(name))
	case name == "OTEL_TRACES_SAMPLER": // or a user's client could say that no trace is sampled
		return cmp.Or(o.Env[name], "always_on")
	}
	return o.Env[name]
}

func (r *reader) otlp(n dialect.Node) *OTLP {
	o := &OTLP{Env: map[string]string{}, Managed: r.layer.managed}
	secure := func(address string) (string, error) {
		_, err := SecureURL(address)
		return address, err
	}
	if n.Kind() != '{' {
		o.URL = r.checked(n, secure)
		return o
	}
	for _, m := range r.known(n, "otlp", []string{"url", "env"}) {
		if m.Name == "url" {
			o.URL = r.checked(m.Value, secure)
			continue
		}
		for _, variable := range r.object(m.Value) {
			if !strings.HasPrefix(variable.Name, "OTEL_") {
				r.mistake(variable.Key, "only variables that start with OTEL_ tune the telemetry; remove %q", variable.Name)
			}
			o.Env[variable.Name] = r.scalar(variable.Value).text
		}
	}
	if !n.Get("url").IsSet() {
		r.mistake(n, `this needs "url", the address under which the collector has /v1/traces`)
	}
	return o
}

func (f *Flags) checkOTLP() error {
	if _, err := SecureURL(f.OTLP); err != nil && f.OTLP != "" {
		return fmt.Errorf("--otlp: %w", err)
	}
	return nil
}
