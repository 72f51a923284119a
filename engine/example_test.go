package engine_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/tool"
)

type refundInput struct {
	Order  int     `json:"order"`
	Amount float64 `json:"amount" jsonschema:"how much to pay back"`
}

var refund = tool.Func(tool.Spec{Name: "refund", Description: "Pay an order back."},
	func(_ context.Context, in refundInput) (string, error) {
		fmt.Println("refunding", in.Amount)
		return "done", nil
	})

// scripted stands in for a real model, such as one from openai.New.
var scripted = script.New(script.Script{Replies: []script.Reply{
	{Reply: model.Reply{Calls: []model.Call{{Name: "refund", Arguments: `{"order": 1042, "amount": 640}`}}}},
	{Reply: model.Reply{Text: "Order 1042 is refunded."}},
}})

func Example() {
	ctx := context.Background()
	eng, err := engine.New(engine.Config{Model: scripted, Tools: []tool.Tool{refund}})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Refund order 1042"})
	if err != nil {
		log.Fatal(err)
	}
	res, err := run.Drive(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Status, res.Answer)
	// Output:
	// refunding 640
	// completed Order 1042 is refunded.
}

func Example_approval() {
	ctx := context.Background()
	// Rules usually come from a folder, or from an embed.FS.
	rules, err := policy.Load(policy.Config{Paths: []string{"."}, FS: fstest.MapFS{"limit.rego": {Data: []byte(`
		package reins.rules.refund_limit

		before_tool contains {"decision": "ask_user", "reason": "large_refund", "message": "Refund this much?"} if {
			input.call.arguments.amount > 500
		}`)}}})
	if err != nil {
		log.Fatal(err)
	}
	eng, err := engine.New(engine.Config{Model: scripted, Tools: []tool.Tool{refund}, Policy: rules})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Refund order 1042"})
	if err != nil {
		log.Fatal(err)
	}
	for {
		res, err := run.Drive(ctx)
		if err != nil {
			log.Fatal(err)
		}
		if res.Question == nil {
			fmt.Println(res.Answer)
			return
		}
		fmt.Printf("%s %s\n", res.Question.Text, res.Question.Call.Arguments)
		if err := run.Send(ctx, engine.Input{Kind: engine.Approve, Question: res.Question.ID, By: "u-17"}); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// Refund this much? {"amount":640,"order":1042}
	// refunding 640
	// Order 1042 is refunded.
}

func Example_ownLoop() {
	ctx := context.Background()
	eng, err := engine.New(engine.Config{Tools: []tool.Tool{refund}})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Refund order 1042"})
	if err != nil {
		log.Fatal(err)
	}
	for !run.Result().Status.Stopped() {
		work, err := run.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		for _, w := range work {
			var outcome engine.Outcome
			if w.Kind == engine.CallModel {
				outcome.Reply, outcome.Err = scripted.Generate(ctx, w.Request) // your own client
			} else {
				outcome = run.Perform(ctx, w)
			}
			if err := run.Report(ctx, w.ID, outcome); err != nil {
				log.Fatal(err)
			}
		}
	}
	fmt.Println(run.Result().Answer)
	// Output:
	// refunding 640
	// Order 1042 is refunded.
}

// A program makes the first call itself, through the same rules, and then leaves
// the work to the model.
func Example_program() {
	ctx := context.Background()
	eng, err := engine.New(engine.Config{
		Model: script.New(script.Script{Replies: []script.Reply{{Reply: model.Reply{Text: "The fee is back."}}}}),
		Tools: []tool.Tool{refund},
		Program: func(_ context.Context, v engine.View) (engine.Move, error) {
			if len(v.Observations) == 0 {
				return engine.Move{Calls: []engine.Call{{Name: "refund", Arguments: []byte(`{"order": 1042, "amount": 5}`)}}}, nil
			}
			return engine.Move{Prompt: "Tell the customer.", Tools: []string{}}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{Goal: "Refund the shipping fee"})
	if err != nil {
		log.Fatal(err)
	}
	res, err := run.Drive(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Steps, res.Answer)
	// Output:
	// refunding 5
	// 2 The fee is back.
}

func Example_subAgent() {
	ctx := context.Background()
	eng, err := engine.New(engine.Config{
		Model: script.New(script.Script{Replies: []script.Reply{
			{Reply: model.Reply{Calls: []model.Call{{Name: "cashier", Arguments: `{"task": "Refund order 1042"}`}}}},
			{Reply: model.Reply{Text: "The cashier has seen to it."}},
		}}),
		Agents: []engine.Agent{{Name: "cashier", Description: "Handles payments.", Model: scripted, Tools: []tool.Tool{refund}}},
		Observer: func(e engine.Event) {
			if e.Kind == engine.Stopped {
				fmt.Println(e.RunID, e.Text)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err := eng.Start(ctx, engine.Task{ID: "case-7", Goal: "Help this customer"})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := run.Drive(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// refunding 640
	// case-7.c1 Order 1042 is refunded.
	// case-7 The cashier has seen to it.
}
