// Command collector runs the OpenTelemetry Collector's own OTLP receiver on the loopback address
// that it is given, and prints each request that it takes as a line of OTLP's JSON. It is a module
// of its own, so that mcphost does not depend on it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// run ends with its standard input.
func run(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = address
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}

	printTraces, _ := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		return printLine(new(ptrace.JSONMarshaler).MarshalTraces(traces))
	})
	printMetrics, _ := consumer.NewMetrics(func(_ context.Context, metrics pmetric.Metrics) error {
		return printLine(new(pmetric.JSONMarshaler).MarshalMetrics(metrics))
	})
	otlp, tracesErr := factory.CreateTraces(ctx, settings, config, printTraces)
	_, metricsErr := factory.CreateMetrics(ctx, settings, config, printMetrics) // the same receiver takes both
	if err := errors.Join(tracesErr, metricsErr); err != nil {
		return err
	}
	if err := otlp.Start(ctx, componenttest.NewNopHost()); err != nil {
		return err
	}
	fmt.Println("{}") // it is listening
	_, _ = io.Copy(io.Discard, os.Stdin)
	return otlp.Shutdown(ctx)
}

func printLine(line []byte, err error) error {
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}
