// Package trace shows runs as OpenTelemetry traces and metrics, and as log lines.
//
// [FromEnv] makes a [Tracer] that exports over OTLP, and [New] one for your own
// exporter and meter provider. Put it in the engine's Config, and call
// [Tracer.Shutdown] before the program ends. It sets no globals.
//
// Spans are a function of the journal's envelopes, which hold no content, and
// their ids derive from the run's id and record numbers. So a run is one trace,
// whichever processes worked on it, and [Tracer.Send] gives the same spans later.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/journal"
)

const scope = "github.com/reins/reins"

// Config says where a tracer sends what. Every field may be left out.
type Config struct {
	// Exporter gets the spans, in the background. It stays yours to shut down.
	Exporter sdktrace.SpanExporter
	// Resource defaults to the service "reins", with what the OTEL_ variables add.
	Resource      *resource.Resource
	MeterProvider metric.MeterProvider
	// Runs, usually the store, is asked for the number of open questions.
	Runs journal.Lister
	// Logger gets a line for each stop, verdict and failure, and at the debug level
	// for every record.
	Logger *slog.Logger
	// CaptureContent puts goals, replies, arguments and results on spans, cut short,
	// and never what a rule has withheld.
	CaptureContent bool
	// NoPropagation keeps the trace's context from models and tools, and the
	// caller's from runs.
	NoPropagation bool
}

// Tracer reports on runs. It is safe for concurrent use.
type Tracer struct {
	config Config
	// spans and meters are nil where there is nowhere to send them.
	spans  *pipeline
	meters *meters
	// owned shuts down what FromEnv has made.
	owned []func(context.Context) error
}

// New returns a tracer for c. The sampler, and the limits of spans and of their
// queue, come from the OTEL_ variables.
func New(c Config) (*Tracer, error) {
	t := &Tracer{config: c}
	if c.MeterProvider != nil {
		var err error
		if t.meters, err = newMeters(c.MeterProvider.Meter(scope), c.Runs); err != nil {
			return nil, err
		}
	}
	if c.Exporter != nil {
		t.spans = newPipeline(c)
	}
	return t, nil
}

func (c Config) resource() *resource.Resource {
	if c.Resource != nil {
		return c.Resource
	}
	// A malformed OTEL_RESOURCE_ATTRIBUTES still gives the rest of the resource.
	res, _ := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "reins")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	return res
}

// Exports reports whether the tracer has somewhere to send spans.
func (t *Tracer) Exports() bool { return t.spans != nil }

// Follow implements the engine's Tracer.
func (t *Tracer) Follow(run string) journal.Follower { return newFollower(t, run) }

// Caller implements the engine's Tracer.
func (t *Tracer) Caller(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	if !t.config.NoPropagation {
		propagation.TraceContext{}.Inject(ctx, carrier)
	}
	return carrier.Get("traceparent")
}

// Send sends the spans of a recorded run, whatever the sampler says, and waits for
// the exporter as it goes. The spans that a crash left open end at the last record.
// Child runs are sent by calls of their own.
func (t *Tracer) Send(ctx context.Context, run string, records iter.Seq2[journal.Record, error]) error {
	if t.spans == nil {
		return errors.New("the tracer has no exporter")
	}
	f := newFollower(t, run)
	f.later = true
	var head journal.Head
	for r, err := range records {
		if err == nil {
			_, err = event.Decode(r.Envelope, nil)
		}
		if err = cmp.Or(err, journal.Check(run, head, r)); err != nil {
			return fmt.Errorf("run %s: record %d: %w", run, head.Seq+1, err)
		}
		f.Record(r, false)
		if head = r.Head(); r.Seq%batchSize == 0 {
			if err := t.spans.flush(ctx); err != nil {
				return err
			}
		}
	}
	f.interrupt()
	return t.spans.flush(ctx)
}

// Shutdown sends what is left, for as long as ctx allows. It returns an error if
// any span has not been delivered.
func (t *Tracer) Shutdown(ctx context.Context) error {
	steps := t.owned
	if t.spans != nil {
		steps = append([]func(context.Context) error{t.spans.shutdown}, steps...)
	}
	// Side by side, so that a collector that hangs on one signal costs no other.
	errs := make([]error, len(steps))
	var wg sync.WaitGroup
	for i, step := range steps {
		wg.Go(func() { errs[i] = step(ctx) })
	}
	wg.Wait()
	if t.meters != nil {
		t.meters.stop()
	}
	return cmp.Or(errs...)
}
