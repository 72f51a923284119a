package sqlite_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/journal/sqlite"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
)

func Example() {
	dir, err := os.MkdirTemp("", "reins")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	fmt.Println(runAndList(context.Background(), filepath.Join(dir, "reins.db")))
	// Output:
	// ticket-881 completed Hello.
	// <nil>
}

func runAndList(ctx context.Context, path string) error {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer store.Close()
	hello := script.New(script.Script{Replies: []script.Reply{{Reply: model.Reply{Text: "Hello."}}}})
	eng, err := engine.New(engine.Config{Model: hello, Store: store})
	if err != nil {
		return err
	}
	run, err := eng.Start(ctx, engine.Task{ID: "ticket-881", Goal: "Say hello"})
	if err != nil {
		return err
	}
	if _, err := run.Drive(ctx); err != nil {
		return err
	}
	entries, err := store.List(ctx, journal.Filter{Status: "completed"})
	for _, entry := range entries {
		res, err := engine.Peek(ctx, store, entry)
		if err != nil {
			return err
		}
		fmt.Println(res.RunID, res.Status, res.Answer)
	}
	return err
}
