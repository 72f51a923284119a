package journal_test

import (
	"fmt"

	"github.com/reins/reins/journal"
)

func ExampleCheck() {
	record := journal.Link("run-1", journal.Head{}, []byte(`{"type":"started"}`), []byte(`{"text":"Refund order 1042"}`))
	fmt.Println(journal.Check("run-1", journal.Head{}, record))

	record.Content = []byte(`{"text":"Refund order 1043"}`)
	fmt.Println(journal.Check("run-1", journal.Head{}, record))

	record.Content, record.Salt = nil, nil
	fmt.Println(journal.Check("run-1", journal.Head{}, record), record.Erased())
	// Output:
	// <nil>
	// its content does not match its digest
	// <nil> true
}
