package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/tool"
)

func ExampleRun_Relay() {
	ctx := context.Background()
	eng, err := engine.New(engine.Config{Model: scripted})
	if err != nil {
		log.Fatal(err)
	}
	// A chat client sends all of this with each request.
	client := engine.Client{
		Tools:    []tool.Spec{{Name: "refund"}},
		Messages: []model.Message{{Role: model.RoleUser, Text: "Refund order 1042"}},
	}
	run, err := eng.Start(ctx, engine.Task{Client: &client})
	if err != nil {
		log.Fatal(err)
	}
	for {
		reply, res, err := run.Relay(ctx, client)
		if err != nil {
			log.Fatal(err)
		}
		if len(reply.Calls) == 0 {
			fmt.Println(res.Status, reply.Text)
			break
		}
		client.Messages = append(client.Messages, model.Message{Role: model.RoleAssistant, Calls: reply.Calls})
		for _, call := range reply.Calls {
			fmt.Println("the client runs", call.Name, call.Arguments)
			client.Messages = append(client.Messages, model.Message{Role: model.RoleTool, CallID: call.ID, Text: "done"})
		}
	}
	// Output:
	// the client runs refund {"amount":640,"order":1042}
	// completed Order 1042 is refunded.
}

func ExampleRun_Suspend() {
	ctx := context.Background()
	var run *engine.Run
	eng, err := engine.New(engine.Config{Model: scripted, Tools: []tool.Tool{refund}, Observer: func(e engine.Event) {
		if e.Kind == engine.CallStarted {
			run.Suspend() // as at SIGTERM: the call still finishes
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	if run, err = eng.Start(ctx, engine.Task{Goal: "Refund order 1042"}); err != nil {
		log.Fatal(err)
	}
	res, err := run.Drive(ctx)
	fmt.Println(res.Status, err)

	// Any process with the same store can do this.
	again, err := eng.Open(ctx, res.RunID)
	if err != nil {
		log.Fatal(err)
	}
	res, err = again.Drive(ctx)
	fmt.Println(res.Status, err)
	// Output:
	// refunding 640
	// running <nil>
	// completed <nil>
}

func ExampleReader() {
	ctx, store := context.Background(), new(journal.Memory)
	eng, err := engine.New(engine.Config{Model: scripted, Tools: []tool.Tool{refund}, Store: store})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Refund order 1042"})
	if err != nil {
		log.Fatal(err)
	}
	reader := engine.NewReader(store, run.ID(), func(e engine.Event) {
		if e.Kind == engine.Started || e.Kind == engine.CallEnded || e.Kind == engine.Stopped {
			fmt.Println(e.Kind, e.Text)
		}
	})
	if _, err := reader.Read(ctx); err != nil {
		log.Fatal(err)
	}
	if _, err := run.Drive(ctx); err != nil {
		log.Fatal(err)
	}
	if _, err := reader.Read(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// started Refund order 1042
	// refunding 640
	// call_ended done
	// stopped Order 1042 is refunded.
}
