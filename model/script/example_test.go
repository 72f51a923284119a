package script_test

import (
	"context"
	"fmt"

	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
)

func ExampleNew() {
	m := script.New(script.Script{Replies: []script.Reply{{
		Reply: model.Reply{Text: "It is refunded."},
		Cases: []script.Case{{When: "[not run]", Reply: script.Reply{Reply: model.Reply{Text: "I may not refund it."}}}},
	}}})
	for _, result := range []string{"done", "[not run] Too large."} {
		reply, err := m.Generate(context.Background(), model.Request{Messages: []model.Message{{Role: model.RoleTool, Text: result}}})
		fmt.Println(reply.Text, err)
	}
	// Output:
	// It is refunded. <nil>
	// I may not refund it. <nil>
}
