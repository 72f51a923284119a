package tool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins/tool"
)

func ExampleFunc() {
	type query struct {
		Order int `json:"order" jsonschema:"The order's number."`
	}
	type order struct {
		Number int    `json:"number"`
		Status string `json:"status"`
	}
	lookup := tool.Func(
		tool.Spec{Name: "lookup_order", Description: "Look up an order.", Effect: tool.Read},
		func(_ context.Context, q query) (order, error) {
			return order{Number: q.Order, Status: "shipped"}, nil
		},
	)

	result, err := lookup.Run(context.Background(), []byte(`{"order": 1042}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
	// Output: {"number":1042,"status":"shipped"}
}
