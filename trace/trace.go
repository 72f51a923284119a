// Package trace shows runs as OpenTelemetry traces.
//
// [FromEnv] makes a [Tracer] that exports over OTLP, and [New] one for your own
// exporter. Put it in the engine's Config, and call [Tracer.Shutdown] before the
// program ends. It sets no globals.
//
// Spans are a function of the journal's envelopes, which hold no content, and
// their ids derive from the run's id and record numbers. So a run is one trace,
// whichever processes worked on it.
package trace

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/reins/reins/journal"
)

const scope = "github.com/reins/reins"

// queueSize is how many spans can wait for the exporter. Beyond it spans are
// dropped, since a collector must never slow a run.
const queueSize = 1 << 16

// Tracer sends the spans of runs to an exporter. It is safe for concurrent use.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   oteltrace.Tracer
	exporter *watchedExporter
}

// New returns a tracer that sends to exporter in the background, and shuts it
// down with itself. The resource and the sampler come from the OTEL_ variables.
func New(exporter sdktrace.SpanExporter) *Tracer {
	// A malformed OTEL_RESOURCE_ATTRIBUTES still gives the rest of the resource.
	res, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "reins")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	t := &Tracer{exporter: &watchedExporter{SpanExporter: exporter}}
	t.provider = sdktrace.NewTracerProvider(
		sdktrace.WithResource(res), sdktrace.WithIDGenerator(givenIDs{}),
		sdktrace.WithBatcher(t.exporter, sdktrace.WithMaxQueueSize(queueSize)),
	)
	t.tracer = t.provider.Tracer(scope)
	return t
}

// Follow implements the engine's Tracer.
func (t *Tracer) Follow(run string) journal.Follower { return newFollower(t, run) }

// Shutdown sends the spans that are left, for as long as ctx allows. It returns
// an error if any export has failed.
func (t *Tracer) Shutdown(ctx context.Context) error {
	err := t.provider.Shutdown(ctx)
	if failure := t.exporter.firstFailure(); failure != nil {
		return failure
	}
	return err
}

// watchedExporter keeps an exporter's errors from the SDK, which would hand each
// to the program's global error handler.
type watchedExporter struct {
	sdktrace.SpanExporter
	mu      sync.Mutex
	failure error
}

func (w *watchedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := w.SpanExporter.ExportSpans(ctx, spans)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		w.failure = err
	}
	return nil
}

func (w *watchedExporter) firstFailure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}
