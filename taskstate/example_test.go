package taskstate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/taskstate"
)

// Folding a stored run shows each point at which it asked its policy.
func ExampleState() {
	ctx, store := context.Background(), new(journal.Memory)
	hello := script.New(script.Script{Replies: []script.Reply{{Reply: model.Reply{Text: "Hello."}}}})
	eng, err := engine.New(engine.Config{Model: hello, Store: store})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Say hello"})
	if err == nil {
		_, err = run.Drive(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}

	var state taskstate.State
	for record, err := range store.Read(ctx, run.ID(), 0) {
		if err != nil {
			log.Fatal(err)
		}
		event, err := taskstate.Decode(record.Envelope, record.Content)
		if err == nil {
			err = state.Apply(event)
		}
		if err != nil {
			log.Fatal(err)
		}
		if next := state.Next(); len(next) > 0 && next[0].Kind == taskstate.Decide {
			fmt.Println(next[0].Point)
		}
	}
	fmt.Println(state.Status())
	// Output:
	// before_step
	// before_answer
	// completed
}
