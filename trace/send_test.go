package trace_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/tool"
	"github.com/reins/reins/trace"
)

// flaky is an exporter that can be taken down.
type flaky struct {
	*tracetest.InMemoryExporter
	down atomic.Bool
}

var errDown = errors.New("it is down")

func (e *flaky) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if e.down.Load() {
		return errDown
	}
	return e.InMemoryExporter.ExportSpans(ctx, spans)
}

func TestAnOutageIsLoggedOnceAndCanBeMadeUpFor(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "2") // which Send must not depend on
	synctest.Test(t, func(t *testing.T) {
		var logs bytes.Buffer
		ctx, store, spans := t.Context(), new(journal.Memory), &flaky{InMemoryExporter: tracetest.NewInMemoryExporter()}
		tracer := must(trace.New(trace.Config{Exporter: spans, Logger: slog.New(slog.NewTextHandler(&logs, nil))}))
		e := talkative(store, tracer)
		spans.down.Store(true)
		lost := drive(ctx, e).RunID
		time.Sleep(time.Second)
		if err := tracer.Send(ctx, lost, store.Read(ctx, lost, 0)); !errors.Is(err, errDown) {
			t.Errorf("Send during the outage: %v", err)
		}

		spans.down.Store(false)
		if err := tracer.Send(ctx, lost, store.Read(ctx, lost, 0)); err != nil {
			t.Errorf("Send after the outage: %v", err)
		}
		if diff := cmp.Diff(rebuilt(t, store, false, lost), describe(spans.GetSpans())); diff != "" {
			t.Errorf("(-want +sent):\n%s", diff)
		}
		drive(ctx, e)
		if err := tracer.Shutdown(ctx); !errors.Is(err, errDown) {
			t.Errorf("Shutdown: %v", err)
		}
		if text := logs.String(); strings.Count(text, `export_failing error="it is down"`) != 1 || strings.Count(text, "export_recovered") != 1 {
			t.Errorf("want one line each for the outage and its end:\n%s", text)
		}
	})
}

func TestSendRejectsWhatIsNoRun(t *testing.T) {
	tracer := must(trace.New(trace.Config{Exporter: tracetest.NewNoopExporter()}))
	headless := journal.Link("r", journal.Head{}, []byte(`{"type":"stopped"}`), nil)
	for want, records := range map[string][]journal.Record{"not found": nil, "names no trace": {headless}} {
		err := tracer.Send(t.Context(), "r", func(yield func(journal.Record, error) bool) {
			_ = len(records) == 0 || yield(records[0], nil)
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(0, tracer.Shutdown(t.Context()))
}

func TestAResumeSendsWhatSubAgentsLost(t *testing.T) {
	replies := func(name, arguments string) model.Model {
		return script.New(script.Script{Replies: []script.Reply{
			{Reply: model.Reply{Calls: []model.Call{{Name: name, Arguments: arguments}}}}, {Reply: model.Reply{Text: "Done."}},
		}})
	}
	rules := must(policy.Load(policy.Config{Paths: []string{"r.rego"}, Timeout: time.Minute, FS: fstest.MapFS{"r.rego": {Data: []byte(`package reins.rules.mine
before_tool contains {"decision": "ask_user", "reason": "unsure"} if input.call.arguments.say == "ask"`)}}}))
	for _, say := range []string{"hello", "ask"} {
		t.Run(say, func(t *testing.T) {
			ctx, store, spans := t.Context(), new(journal.Memory), tracetest.NewInMemoryExporter()
			process := func(exporter sdktrace.SpanExporter, work func(*engine.Engine)) {
				tracer := must(trace.New(trace.Config{Exporter: exporter, Runs: store}))
				intern := engine.Agent{Name: "intern", Description: "d", Model: replies("echo", `{"say": "`+say+`"}`), Tools: []tool.Tool{echo}}
				clerk := engine.Agent{Name: "clerk", Description: "d", Model: replies("intern", `{"task": "t"}`), Agents: []engine.Agent{intern}}
				work(must(engine.New(engine.Config{
					Store: store, Tracer: tracer, Policy: rules, Model: replies("clerk", `{"task": "t"}`), Agents: []engine.Agent{clerk},
				})))
				must(0, tracer.Shutdown(ctx))
			}
			task := engine.Task{ID: "r", Goal: "g", Labels: map[string]string{"ticket": "T-7"}}
			if say == "ask" {
				process(spans, func(e *engine.Engine) { must(must(e.Start(ctx, task)).Drive(ctx)) })
			}
			// This process dies after its sub-agents have finished, with nothing sent.
			process(tracetest.NewNoopExporter(), func(e *engine.Engine) {
				run, err := e.Open(ctx, "r")
				if err != nil {
					run = must(e.Start(ctx, task))
				} else {
					must(0, run.Send(ctx, engine.Input{Kind: engine.Approve, Question: run.Result().Question.ID}))
				}
				for w := (engine.Work{}); w.Kind != engine.Internal; {
					w = must(run.Next(ctx))[0]
					must(0, run.Report(ctx, w.ID, run.Perform(ctx, w)))
				}
				must(0, run.Close())
			})
			process(spans, func(e *engine.Engine) { must(must(e.Open(ctx, "r")).Drive(ctx)) })

			var runs []string
			for _, entry := range must(store.List(ctx, journal.Filter{})) {
				runs = append(runs, entry.Run)
			}
			if diff := cmp.Diff(rebuilt(t, store, false, runs...), slices.Compact(describe(spans.GetSpans()))); diff != "" || len(runs) != 3 {
				t.Errorf("spans of %v (-rebuilt +live):\n%s", runs, diff)
			}
			for _, s := range spans.GetSpans() {
				if labelled := slices.Contains(s.Attributes, attribute.String("reins.run.label.ticket", "T-7")); labelled != strings.HasPrefix(s.Name, "invoke_agent") {
					t.Errorf("%s has the run's label: %t", s.Name, labelled)
				}
			}
		})
	}
}
