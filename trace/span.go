package trace

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	oteltrace "go.opentelemetry.io/otel/trace"
)

// span is a span as the journal gives it. It reaches the SDK only when it has
// ended, which may be in another process than the one it began in.
type span struct {
	name       string
	kind       oteltrace.SpanKind
	id, parent oteltrace.SpanID
	start      time.Time
	attributes []attribute.KeyValue
	events     []spanEvent
	// child says that a child run does the work.
	child bool
	// failure is the error.type of a span that failed.
	failure string
}

type spanEvent struct {
	name       string
	time       time.Time
	attributes []attribute.KeyValue
}

// roleWork is the role of a span that a child run can hang under.
const roleWork = "execute_tool"

// set adds attributes, but for empty strings.
func (s *span) set(attributes ...attribute.KeyValue) {
	s.attributes = appendSet(s.attributes, attributes)
}

func (s *span) note(name string, at time.Time, attributes ...attribute.KeyValue) {
	s.events = append(s.events, spanEvent{name, at, appendSet(nil, attributes)})
}

func appendSet(to, attributes []attribute.KeyValue) []attribute.KeyValue {
	for _, a := range attributes {
		if a.Value.Type() != attribute.STRING || a.Value.AsString() != "" {
			to = append(to, a)
		}
	}
	return to
}

// export hands a span of a sampled trace to the SDK.
func (t *Tracer) export(traceID oteltrace.TraceID, s *span, end time.Time) {
	ctx := context.WithValue(context.Background(), idsKey{}, ids{traceID, s.id})
	if s.parent.IsValid() {
		ctx = oteltrace.ContextWithSpanContext(ctx, oteltrace.NewSpanContext(oteltrace.SpanContextConfig{
			TraceID: traceID, SpanID: s.parent, TraceFlags: oteltrace.FlagsSampled,
		}))
	}
	_, out := t.tracer.Start(ctx, s.name,
		oteltrace.WithTimestamp(s.start), oteltrace.WithSpanKind(s.kind), oteltrace.WithAttributes(s.attributes...))
	for _, e := range s.events {
		out.AddEvent(e.name, oteltrace.WithTimestamp(e.time), oteltrace.WithAttributes(e.attributes...))
	}
	if s.failure != "" {
		out.SetAttributes(errorType.String(s.failure))
		out.SetStatus(codes.Error, s.failure)
	}
	if end.Before(s.start) {
		end = s.start
	}
	out.End(oteltrace.WithTimestamp(end))
}

// samples asks the sampler about a trace, with a span that is never ended.
func (t *Tracer) samples(traceID oteltrace.TraceID) bool {
	_, probe := t.tracer.Start(context.WithValue(context.Background(), idsKey{}, ids{traceID, oteltrace.SpanID{1}}), "")
	return probe.SpanContext().IsSampled()
}

// givenIDs makes the SDK use the ids in the context in place of random ones.
type givenIDs struct{}

type idsKey struct{}

type ids struct {
	trace oteltrace.TraceID
	span  oteltrace.SpanID
}

func (givenIDs) NewIDs(ctx context.Context) (oteltrace.TraceID, oteltrace.SpanID) {
	given, _ := ctx.Value(idsKey{}).(ids)
	return given.trace, given.span
}

func (g givenIDs) NewSpanID(ctx context.Context, _ oteltrace.TraceID) oteltrace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
