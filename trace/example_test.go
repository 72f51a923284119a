package trace_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/trace"
)

func Example() {
	ctx, exporter := context.Background(), tracetest.NewInMemoryExporter()
	tracer, err := trace.New(trace.Config{Exporter: exporter}) // or trace.FromEnv, for OTLP
	if err != nil {
		log.Fatal(err)
	}
	hello := script.New(script.Script{Replies: []script.Reply{{Reply: model.Reply{Text: "Hello."}}}})
	eng, err := engine.New(engine.Config{Name: "greeter", Model: hello, Tracer: tracer})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Say hello"})
	if err == nil {
		_, err = run.Drive(ctx)
	}
	if err == nil {
		err = tracer.Shutdown(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name)
	}
	// Output:
	// chat script
	// invoke_agent greeter
}
