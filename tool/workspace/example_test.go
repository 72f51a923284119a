package workspace_test

import (
	"fmt"
	"log"

	"github.com/reins/reins/tool/workspace"
)

func ExampleNew() {
	tools, err := workspace.New(workspace.Config{Root: ".", Write: true, Protect: []string{"policy", ".env"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range tools {
		fmt.Println(t.Spec().Name, t.Spec().Effect)
	}
	// Output:
	// read_file read
	// list_files read
	// search_files read
	// write_file write
	// edit_file write
}
