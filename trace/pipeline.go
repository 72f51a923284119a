package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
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
	// tracer queues every span; sampler only says whether a trace is wanted.
	tracer, sampler oteltrace.Tracer
	resource        *resource.Resource
	batchSize       int
	logger          *slog.Logger

	exporter sdktrace.SpanExporter
	// turn is held during an export, since an exporter need not take two at once.
	turn chan struct{}
	// owned says that the exporter is shut down with the pipeline.
	owned bool

	queued    spanCounter
	delivered atomic.Int64
	// failure is the queue's latest, and failing says that nothing has arrived since.
	failure atomic.Pointer[error]
	failing atomic.Bool
}

func newPipeline(c Config) *pipeline {
	p := &pipeline{exporter: c.Exporter, turn: make(chan struct{}, 1), resource: c.resource(), batchSize: batchSize, logger: c.Logger}
	if c.CaptureContent {
		p.batchSize = contentBatchSize
	}
	p.batchSize = positiveVariable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", p.batchSize)
	queue := positiveVariable("OTEL_BSP_MAX_QUEUE_SIZE", queueSize)
	delay := positiveVariable("OTEL_BSP_SCHEDULE_DELAY", int(batchDelay.Milliseconds()))
	p.provider = p.newProvider(sdktrace.WithSpanProcessor(&p.queued), sdktrace.WithBatcher(p, sdktrace.WithMaxQueueSize(queue),
		sdktrace.WithMaxExportBatchSize(min(p.batchSize, queue)), sdktrace.WithBatchTimeout(time.Duration(delay)*time.Millisecond)))
	p.tracer, p.sampler = p.provider.Tracer(scope), sdktrace.NewTracerProvider(sdktrace.WithIDGenerator(givenIDs{})).Tracer(scope)
	return p
}

func positiveVariable(name string, otherwise int) int {
	if n, err := strconv.Atoi(variable(name)); err == nil && n > 0 {
		return n
	}
	return otherwise
}

func (p *pipeline) newProvider(options ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(append(options,
		sdktrace.WithResource(p.resource), sdktrace.WithIDGenerator(givenIDs{}), sdktrace.WithSampler(sdktrace.AlwaysSample()))...)
}

func (p *pipeline) export(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		return p.exporter.ExportSpans(ctx, spans)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ExportSpans takes a batch from the queue. It keeps errors from the SDK, which would
// hand each to the program's global error handler.
func (p *pipeline) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := p.export(ctx, spans)
	if err == nil {
		p.delivered.Add(int64(len(spans)))
	} else {
		p.failure.Store(&err)
	}
	switch wasFailing := p.failing.Swap(err != nil); {
	case p.logger == nil:
	case err != nil && !wasFailing:
		p.logger.Warn("export_failing", "error", err)
	case err == nil && wasFailing:
		p.logger.Warn("export_recovered")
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

// drain empties the queue, and returns an error if fewer spans have arrived than
// were put in.
func (p *pipeline) drain(ctx context.Context) error {
	queued := p.queued.Load()
	err := p.provider.Shutdown(ctx)
	missing := queued - p.delivered.Load()
	if missing <= 0 {
		return nil
	}
	if failure := p.failure.Load(); failure != nil {
		err = *failure
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the collector is down or slow: %w", err)
	}
	return fmt.Errorf("%d of %d spans were not delivered: %w", missing, queued, cmp.Or(err, errors.New("the queue was full")))
}

// spanCounter is a span processor that counts.
type spanCounter struct {
	idleProcessor
	atomic.Int64
}

func (c *spanCounter) OnEnd(sdktrace.ReadOnlySpan) { c.Add(1) }

// idleProcessor has the methods of a span processor but OnEnd.
type idleProcessor struct{}

func (idleProcessor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (idleProcessor) ForceFlush(context.Context) error                { return nil }
func (idleProcessor) Shutdown(context.Context) error                  { return nil }
