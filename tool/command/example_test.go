package command_test

import (
	"fmt"
	"log"

	"github.com/reins/reins/tool"
	"github.com/reins/reins/tool/command"
)

func ExampleNew() {
	// The program gets the arguments as JSON on stdin, and its stdout is the result.
	version, err := command.New(command.Config{
		Spec: tool.Spec{Name: "go_version", Description: "Name the installed Go.", Effect: tool.Read},
		Run:  []string{"go", "version"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(version.Spec().Name, version.Spec().Effect)
	// Output: go_version read
}
