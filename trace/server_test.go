package trace_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/google/go-cmp/cmp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/trace"
)

// describe returns a line for each span, repeats included, in a fixed order.
func describe(spans tracetest.SpanStubs) (lines []string) {
	for _, s := range spans {
		lines = append(lines, fmt.Sprint(s.Name, s.SpanContext.TraceID(), s.SpanContext.SpanID(), s.Parent.SpanID(),
			s.StartTime, s.EndTime, s.Status, s.Links, s.Events, s.Attributes))
	}
	slices.Sort(lines)
	return lines
}

// rebuilt describes the spans that the journal gives for the runs.
func rebuilt(t *testing.T, store journal.Store, capture bool, runs ...string) []string {
	spans := tracetest.NewInMemoryExporter()
	tracer := must(trace.New(trace.Config{Exporter: spans, CaptureContent: capture}))
	for _, run := range runs {
		must(0, tracer.Send(t.Context(), run, store.Read(t.Context(), run, 0)))
	}
	must(0, tracer.Shutdown(t.Context()))
	return describe(spans.GetSpans())
}

// counts returns the sum of each counter, and the number of values in each histogram.
func counts(t *testing.T, reader sdkmetric.Reader) map[string]int64 {
	var collected metricdata.ResourceMetrics
	must(0, reader.Collect(t.Context(), &collected))
	all := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				all[m.Name] += p.Value
			}
		case metricdata.Histogram[int64]:
			for _, p := range data.DataPoints {
				all[m.Name] += p.Sum
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				all[m.Name] += int64(p.Count)
			}
		}
	}
	return all
}

// serve takes a run to its next stop as servers would: each outcome is reported to a
// Run that is opened for it, by the engine whose turn it is.
func serve(ctx context.Context, run *engine.Run, engines ...*engine.Engine) {
	work := must(run.Next(ctx))
	for turn := 0; len(work) > 0; turn++ {
		w := work[0]
		outcome := run.Perform(ctx, w)
		must(0, run.Close())
		e := engines[turn%len(engines)]
		must(e.Open(ctx, run.ID())) // a request that only reads
		run = must(e.Open(ctx, run.ID()))
		must(0, run.Report(ctx, w.ID, outcome))
		must(0, run.Report(ctx, w.ID, outcome)) // a client's repeat
		if work = work[1:]; len(work) == 0 {
			work = must(run.Next(ctx))
		}
	}
}

func TestRunsThatAreOpenedForEachRequest(t *testing.T) {
	for _, capture := range []bool{false, true} {
		// play returns the metrics of some runs, worked on side by side by two processes.
		play := func(work func(*engine.Run, ...*engine.Engine)) map[string]int64 {
			ctx, store, spans, reader := t.Context(), new(journal.Memory), tracetest.NewInMemoryExporter(), sdkmetric.NewManualReader()
			config := trace.Config{Exporter: spans, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), Runs: store, CaptureContent: capture}
			one, other := must(trace.New(config)), must(trace.New(config))
			engines, runs := []*engine.Engine{talkative(store, one), talkative(store, other)}, []string{"a", "b", "c"}
			var wg sync.WaitGroup
			for _, id := range runs {
				wg.Go(func() {
					work(must(engines[1].Start(ctx, engine.Task{ID: id, Goal: "g"})), engines...)
					run := must(engines[0].Open(ctx, id))
					must(0, run.Send(ctx, engine.Input{Kind: engine.Approve, Question: "q1"}))
					work(run, engines...)
				})
			}
			wg.Wait()
			must(0, errors.Join(one.Shutdown(ctx), other.Shutdown(ctx)))
			live := describe(spans.GetSpans())
			if diff := cmp.Diff(rebuilt(t, store, capture, runs...), live); diff != "" || strings.Contains(strings.Join(live, ""), "interrupted") {
				t.Errorf("capture %t: a span was interrupted, or (-rebuilt +live):\n%s", capture, diff)
			}
			return counts(t, reader)
		}
		driven := play(func(run *engine.Run, _ ...*engine.Engine) { must(run.Drive(t.Context())) })
		served := play(func(run *engine.Run, engines ...*engine.Engine) { serve(t.Context(), run, engines...) })
		if diff := cmp.Diff(driven, served); diff != "" || served["reins.runs"] != 6 || served["gen_ai.execute_tool.duration"] < 12 {
			t.Errorf("capture %t: metrics %v (-driven +served):\n%s", capture, served, diff)
		}
	}
}

// watchful notes whether the followers of a tracer are still in memory.
type watchful struct {
	*trace.Tracer
	followers []weak.Pointer[byte]
}

func (w *watchful) Follow(run string) journal.Follower {
	f := w.Tracer.Follow(run)
	w.followers = append(w.followers, weak.Make((*byte)(reflect.ValueOf(f).UnsafePointer())))
	return f
}

func TestNothingIsKeptOfADroppedRun(t *testing.T) {
	ctx, store := t.Context(), new(journal.Memory)
	tracer := &watchful{Tracer: must(trace.New(trace.Config{
		Exporter: tracetest.NewNoopExporter(), MeterProvider: sdkmetric.NewMeterProvider(), Runs: store, CaptureContent: true,
	}))}
	e := talkative(store, tracer)
	for steps := range 6 {
		run := must(e.Start(ctx, engine.Task{Goal: "g"}))
		for range steps {
			w := must(run.Next(ctx))[0]
			must(0, run.Report(ctx, w.ID, run.Perform(ctx, w)))
		}
		must(run.Next(ctx))
		must(0, run.Close())
		must(e.Open(ctx, run.ID()))
	}
	// The goroutines of the last calls may take a moment to end.
	kept := func(f weak.Pointer[byte]) bool { return f.Value() != nil }
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(tracer.followers, kept); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("a follower has outlived its Run")
		}
	}
	if err := tracer.Shutdown(ctx); err != nil || len(tracer.followers) != 12 {
		t.Errorf("%d followers: %v", len(tracer.followers), err)
	}
}
