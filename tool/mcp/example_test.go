package mcp_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reins/reins/tool"
	"github.com/reins/reins/tool/mcp"
)

func ExampleConnect() {
	server, err := mcp.Connect(context.Background(), mcp.Config{
		Name: "crm", Run: []string{"crm-server"},
		Tools: map[string]mcp.Traits{"find_customer": {Effect: tool.Read, Labels: []string{"private"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	for _, t := range server.Tools() { // for engine.Config.Tools
		fmt.Println(t.Spec().Name)
	}
}
