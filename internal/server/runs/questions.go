package runs

import (
	"context"
	"slices"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// WaitingRun is a run that waits for a person.
type WaitingRun struct {
	journal.Entry
	store journal.Store
}

// Result reads the run.
func (w WaitingRun) Result(ctx context.Context) (engine.Result, error) {
	return engine.Peek(ctx, w.store, w.Entry)
}

// Questions lists, for the server's own use, the runs that have begun to wait since a
// time, the oldest first.
func (s *Service) Questions(ctx context.Context, since time.Time) (waiting []WaitingRun, err error) {
	entries, err := s.store.List(ctx, journal.Filter{Status: string(taskstate.WaitingUser), Roots: true, Since: since})
	for _, e := range slices.Backward(entries) {
		waiting = append(waiting, WaitingRun{e, s.store})
	}
	return waiting, err
}

// WatchQuestions returns a function that waits until a run may have begun to wait for
// a person, or for the interval, and one that ends the watch.
func (s *Service) WatchQuestions(interval time.Duration) (wait func(context.Context) error, stop func()) {
	return s.changes.watch(anyQuestion, interval)
}
