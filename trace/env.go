package trace

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
)

// FromEnv returns a tracer that exports over OTLP as the standard OTEL_ variables
// say: over HTTP, unless OTEL_EXPORTER_OTLP_PROTOCOL is grpc. It returns nil if no
// endpoint is set or tracing is turned off. It does not wait for the collector.
func FromEnv(ctx context.Context) (*Tracer, error) {
	endpoint := otlpVariable("ENDPOINT")
	if endpoint == "" || strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || variable("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	// Given anything else, the exporters fall back to their default without a word.
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")
	}
	var client otlptrace.Client
	switch protocol := otlpVariable("PROTOCOL"); protocol {
	case "", "http/protobuf", "http/json":
		client = otlptracehttp.NewClient()
	case "grpc":
		client = otlptracegrpc.NewClient()
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf, http/json or grpc", protocol)
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("OTLP exporter: %w", err)
	}
	return New(exporter), nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func otlpVariable(suffix string) string {
	return cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_"+suffix), variable("OTEL_EXPORTER_OTLP_"+suffix))
}
