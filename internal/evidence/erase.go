package evidence

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// Family returns the id of a run, and those of all the runs below it.
func Family(ctx context.Context, store journal.Store, run string) (ids []string, err error) {
	err = walk(ctx, store, run, func(run string, _ journal.Record, _ *event.Event) error {
		if len(ids) == 0 || ids[len(ids)-1] != run {
			ids = append(ids, run)
		}
		return nil
	})
	return ids, err
}

// Eraser removes the content of runs for good.
type Eraser struct {
	Store journal.Store
	// By says who erases, unauthenticated.
	By string
	// Key, if set, seals the record of each erasure.
	Key crypto.Signer
}

// Erase erases a run and its children, and returns their ids. It fails with
// [journal.ErrBusy] for a run that is at work. Erasing again changes nothing, and
// finishes an erasure that was cut short. Call a store's Purge afterwards.
func (e Eraser) Erase(ctx context.Context, run string) ([]string, error) {
	// Holding the parent keeps any new child from being started.
	lease, err := e.Store.Acquire(ctx, run)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", run, err)
	}
	defer lease.Release()
	ids, err := Family(ctx, e.Store, run)
	if err != nil {
		return nil, err
	}
	// The parent goes first: once it is erased, nothing can resume the others.
	err = e.erase(ctx, lease, run)
	for i := 1; i < len(ids) && err == nil; i++ {
		var child journal.Lease
		if child, err = e.Store.Acquire(ctx, ids[i]); err == nil {
			err = errors.Join(e.erase(ctx, child, ids[i]), child.Release())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("erasing run %s: %w", run, err)
	}
	return ids, nil
}

func (e Eraser) erase(ctx context.Context, lease journal.Lease, run string) (err error) {
	erasure := &event.Event{Envelope: event.Envelope{Type: event.Erased, Time: time.Now().UTC().Truncate(time.Microsecond), Person: &event.Person{By: e.By}}}
	b := journal.Batch{Erase: true, Entry: journal.Entry{Run: run, Updated: erasure.Time}}
	last := new(event.Event)
	for r, err := range e.Store.Read(ctx, run, 0) {
		if err != nil {
			return err
		}
		b.After = r.Head()
		if read, err := event.Decode(r.Envelope, nil); err == nil {
			if last = read; read.Run != nil {
				b.Entry.Parent, b.Entry.Started = read.Run.Parent, read.Time
			}
		}
	}
	if last.Type == event.Erased {
		return nil
	}
	// A run that was still expected to go on now never will.
	if erasure.Status = last.Status; slices.Contains([]taskstate.Status{"", taskstate.WaitingUser}, taskstate.Status(last.Status)) {
		erasure.Status = string(taskstate.Cancelled)
	}
	if erasure.Key, err = event.KeyOf(e.Key); err != nil {
		return err
	}
	envelope, _, err := erasure.Encode()
	record := journal.Link(run, b.After, envelope, nil)
	if err == nil && e.Key != nil {
		record.Seal, err = journal.Seal(e.Key, run, record)
	}
	if err != nil {
		return err
	}
	b.Records, b.Entry.Status = []journal.Record{record}, erasure.Status
	return lease.Append(ctx, b)
}
