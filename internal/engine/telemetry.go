package engine

import (
	"cmp"

	"github.com/mcphost/mcphost/internal/config"
	"github.com/mcphost/mcphost/internal/telemetry"
	"github.com/mcphost/mcphost/internal/transport/remote"
	"github.com/mcphost/mcphost/internal/wire"
)

func (e *Engine) startTelemetry() {
	otlp := e.plan.OTLP
	if otlp == nil {
		return
	}
	e.telemetry = telemetry.Start(telemetry.Options{
		URL: otlp.URL, Getenv: otlp.Getenv, Version: e.options.Version, Transport: remote.Transport, Log: e.notices,
	})
}

// telemetryFor names a server as the administrator does, if there is one, so that a fleet's figures add up.
func (e *Engine) telemetryFor(server *config.Server) *telemetry.Server {
	var transport telemetry.Transport
	if server.Remote != nil && e.telemetry != nil {
		transport = telemetry.Remote(server.Remote.URL)
	}
	return e.telemetry.Server(cmp.Or(server.ManagedName, server.Name), transport)
}

func (e *Engine) clientTransport() telemetry.Transport {
	if e.plan.Serve != nil {
		return telemetry.HTTP()
	}
	return telemetry.Transport{}
}

func (e *Engine) newTracer(server *config.Server, session string, who wire.Caller) *telemetry.Tracer {
	return e.telemetryFor(server).Tracer(e.clientTransport(), session, who.Subject)
}
