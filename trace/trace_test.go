package trace_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/tool"
	"github.com/reins/reins/trace"
)

const marker = "MARKER"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// tree returns spans as indented lines, with the attributes that tell the story.
func tree(spans tracetest.SpanStubs, parent oteltrace.SpanID, indent string) (lines []string) {
	for _, s := range spans {
		if s.Parent.SpanID() != parent {
			continue
		}
		line := indent + s.Name
		for _, a := range s.Attributes {
			switch a.Key {
			case "reins.run.status", "reins.policy.decision", "reins.policy.rule", "reins.policy.reason", "reins.policy.mode":
				line += " " + a.Value.AsString()
			}
		}
		if s.Status.Code == codes.Error {
			line += " !" + s.Status.Description
		}
		lines = append(append(lines, line), tree(spans, s.SpanContext.SpanID(), indent+"  ")...)
	}
	return lines
}

func TestOneTraceAcrossProcesses(t *testing.T) {
	ctx, spans, store := t.Context(), tracetest.NewInMemoryExporter(), new(journal.Memory)
	rules := must(policy.Load(policy.Config{Paths: []string{"r.rego"}, Timeout: time.Minute, FS: fstest.MapFS{"r.rego": {Data: []byte(`package reins.rules.money
before_tool contains {"decision": "refuse", "reason": "big", "message": input.call.arguments.note} if input.call.index == 0
before_tool contains {"decision": "ask_user", "reason": "small", "message": input.call.arguments.note}`)}}}))
	var toolParent string
	pay := tool.Func(tool.Spec{Name: "pay"}, func(ctx context.Context, _ map[string]string) (string, error) {
		toolParent = tool.CallFrom(ctx).TraceParent
		return "", errors.New(marker)
	})
	call := model.Call{ID: "call " + marker, Name: "pay", Arguments: `{"note": "` + marker + `"}`}
	process := func(work func(*engine.Engine) *engine.Run) engine.Result {
		tracer := must(trace.New(trace.Config{Exporter: spans}))
		e := must(engine.New(engine.Config{
			Name: "clerk", Policy: rules, Store: store, Tracer: tracer, Tools: []tool.Tool{pay}, Limits: engine.Limits{MaxSteps: 1},
			Model: script.New(script.Script{Replies: []script.Reply{{Reply: model.Reply{Text: marker, Calls: []model.Call{call, call, {Name: marker}}}}}}),
		}))
		result := must(work(e).Drive(ctx))
		if err := tracer.Shutdown(ctx); err != nil {
			t.Fatal(err)
		}
		return result
	}
	paused := process(func(e *engine.Engine) *engine.Run { return must(e.Start(ctx, engine.Task{Goal: marker})) })
	process(func(e *engine.Engine) *engine.Run {
		run := must(e.Open(ctx, paused.RunID))
		return must(run, run.Send(ctx, engine.Input{Kind: engine.Approve, Question: "q1", Text: marker}))
	})

	want := []string{
		"invoke_agent clerk waiting_user",
		"  chat script",
		"  policy before_tool refuse money big enforce",
		"  policy before_tool ask_user money small enforce",
		"  wait_user",
		"  invoke_agent clerk completed",
		"    policy before_tool continue money approved enforce",
		"    execute_tool pay !tool_error",
		"    policy tool_error continue tool_errors tool_result_errors enforce",
		"    policy budget finalize budget execution_budget_exhausted enforce",
		"    finalizer",
		"      chat script",
	}
	got := spans.GetSpans()
	if diff := cmp.Diff(want, tree(got, oteltrace.SpanID{}, "")); diff != "" || len(got) != len(want) {
		t.Errorf("%d spans (-want +got):\n%s", len(got), diff)
	}
	for _, s := range got {
		if text := fmt.Sprintf("%+v", s); strings.Contains(text, marker) || s.SpanContext.TraceID().String() != paused.TraceID {
			t.Errorf("a span has content, or another trace id: %s", text)
		}
		if own := fmt.Sprintf("00-%s-%s-01", paused.TraceID, s.SpanContext.SpanID()); s.Name == "execute_tool pay" && own != toolParent {
			t.Errorf("the tool got %s, and its span is %s", toolParent, own)
		}
	}
}

func TestRetriesAndWindowsAreEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spans := tracetest.NewInMemoryExporter()
		tracer := must(trace.New(trace.Config{Exporter: spans}))
		drive(t.Context(), must(engine.New(engine.Config{
			Tracer: tracer, Tools: []tool.Tool{echo}, Limits: engine.Limits{WindowSteps: 1},
			Model: script.New(script.Script{Replies: []script.Reply{
				{Err: &model.Error{Kind: model.RateLimit, Status: 429}}, calling("{}"), {Reply: model.Reply{Text: "Done."}},
			}}),
		})))
		must(0, tracer.Shutdown(t.Context()))
		var got []string
		for _, s := range spans.GetSpans() {
			for _, e := range s.Events {
				if attributes := attribute.NewSet(e.Attributes...); e.Name == "retry" || e.Name == "window" {
					got = append(got, fmt.Sprint(s.Name, ": ", e.Name, " ", attributes.Encoded(attribute.DefaultEncoder())))
				}
			}
		}
		want := []string{
			"chat script: retry error.type=rate_limit,http.response.status_code=429,reins.attempt=1",
			"invoke_agent: window reins.step=1,reins.window=1",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestWhatACallerDecides(t *testing.T) {
	const callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for _, c := range []struct {
		flags, propagators string
		joined, sent       bool
		passedOn           string
	}{
		{flags: "01", joined: true, sent: true, passedOn: "01"},
		{flags: "00", joined: true, passedOn: "00"},
		{flags: "00", propagators: "none", sent: true},
	} {
		t.Setenv("OTEL_PROPAGATORS", c.propagators)
		t.Setenv("OTEL_METRICS_EXPORTER", "none")
		ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": "00-" + callersTrace + "-00f067aa0ba902b7-" + c.flags})
		spans := tracetest.NewInMemoryExporter()
		tracer := must(trace.FromEnv(ctx, trace.Config{Exporter: spans}))
		run := must(talkative(nil, tracer).Start(ctx, engine.Task{Goal: "g"}))
		header := must(run.Next(ctx))[0].Request.TraceParent
		result := must(run.Drive(ctx))
		must(0, tracer.Shutdown(ctx))
		if (result.TraceID == callersTrace) != c.joined || (len(spans.GetSpans()) > 0) != c.sent || header[max(0, len(header)-2):] != c.passedOn {
			t.Errorf("%+v: %d spans in trace %s, and the model got %q", c, len(spans.GetSpans()), result.TraceID, header)
		}
	}
}

func TestFromEnv(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for env, want := range map[string]string{
		"":                                       "off",
		endpoint:                                 "on",
		endpoint + "OTEL_SDK_DISABLED=TRUE":      "off",
		endpoint + "OTEL_TRACES_EXPORTER=none":   "off",
		"OTEL_TRACES_EXPORTER=otlp":              "error",
		endpoint + "OTEL_TRACES_EXPORTER=zipkin": "error",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":   "on",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=thrift": "error",
		"OTEL_EXPORTER_OTLP_ENDPOINT=localhost:4318":    "error",
	} {
		t.Run(env, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
			t.Setenv("OTEL_METRICS_EXPORTER", "none")
			for pair := range strings.FieldsSeq(env) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			got := "off"
			if tracer, err := trace.FromEnv(t.Context(), trace.Config{}); err != nil {
				got = "error"
			} else if tracer.Shutdown(t.Context()) == nil && tracer.Exports() {
				got = "on"
			}
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
