package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	oteltrace "go.opentelemetry.io/otel/trace"
)

const (
	// queueSize is how many spans can wait for the exporter. Beyond it they are
	// dropped, since a collector must never slow a run.
	queueSize = 1 << 17
	// A batch must stay under the 4 MiB that gRPC collectors take.
	batchSize        = 1024
	contentBatchSize = 128
	// batchDelay is short, so that a stop is seen at once and a crash loses little.
	batchDelay = 200 * time.Millisecond
)

// pipeline takes ended spans to an exporter, and keeps count of those that arrive.
type pipeline struct {
	provider *sdktrace.TracerProvider
	// tracer records every span; sampler only says whether a trace is wanted.
	tracer, sampler oteltrace.Tracer
	exporter        sdktrace.SpanExporter
	// owned says that the exporter is shut down with the pipeline.
	owned bool

	queued, delivered atomic.Int64
	failure           atomic.Pointer[error]
}

func newPipeline(c Config) *pipeline {
	p, size := &pipeline{exporter: c.Exporter}, batchSize
	if c.CaptureContent {
		size = contentBatchSize
	}
	var options []sdktrace.BatchSpanProcessorOption
	for name, option := range map[string]sdktrace.BatchSpanProcessorOption{
		"OTEL_BSP_MAX_QUEUE_SIZE": sdktrace.WithMaxQueueSize(queueSize), "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": sdktrace.WithMaxExportBatchSize(size),
		"OTEL_BSP_SCHEDULE_DELAY": sdktrace.WithBatchTimeout(batchDelay),
	} {
		if variable(name) == "" {
			options = append(options, option)
		}
	}
	p.provider = sdktrace.NewTracerProvider(sdktrace.WithResource(c.resource()), sdktrace.WithIDGenerator(givenIDs{}),
		sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithBatcher(p, options...))
	p.tracer, p.sampler = p.provider.Tracer(scope), sdktrace.NewTracerProvider(sdktrace.WithIDGenerator(givenIDs{})).Tracer(scope)
	return p
}

// ExportSpans keeps an exporter's errors from the SDK, which would hand each to the
// program's global error handler.
func (p *pipeline) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := p.exporter.ExportSpans(ctx, spans); err != nil {
		p.failure.CompareAndSwap(nil, &err)
	} else {
		p.delivered.Add(int64(len(spans)))
	}
	return nil
}

// Shutdown is called by the SDK once the queue is empty.
func (p *pipeline) Shutdown(ctx context.Context) error {
	if p.owned {
		_ = p.exporter.Shutdown(ctx) // nothing is left to lose
	}
	return nil
}

func (p *pipeline) flush(ctx context.Context) error {
	queued := p.queued.Load()
	return p.shortfall(queued, p.provider.ForceFlush(ctx))
}

func (p *pipeline) shutdown(ctx context.Context) error {
	return p.shortfall(p.queued.Load(), p.provider.Shutdown(ctx))
}

// shortfall returns an error if fewer spans have arrived than were queued.
func (p *pipeline) shortfall(queued int64, err error) error {
	missing := queued - p.delivered.Load()
	if missing <= 0 {
		return nil
	}
	if failure := p.failure.Load(); failure != nil {
		err = *failure
	}
	return fmt.Errorf("%d of %d spans were not delivered: %w", missing, queued, cmp.Or(err, errors.New("the queue was full")))
}
