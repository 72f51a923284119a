package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal/postgres"
)

// This leaves a run to the workers of whichever "reins serve" shares the database.
func Example() {
	if err := enqueue(context.Background(), "Refund order 1042"); err != nil {
		log.Fatal(err)
	}
}

func enqueue(ctx context.Context, goal string) error {
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer store.Close()
	eng, err := engine.New(engine.Config{Name: "support", Store: store, Background: true})
	if err != nil {
		return err
	}
	run, err := eng.Start(ctx, engine.Task{Goal: goal})
	if err != nil {
		return err
	}
	return run.Close()
}
