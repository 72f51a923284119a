package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reins/reins/taskstate"
)

// driver is a call of Drive in progress.
type driver struct {
	stop context.CancelFunc
	// cancel is a request that Send has left for Drive to record.
	cancel *Input
}

func (d *driver) request(cancel Input) {
	d.cancel = &cancel
	d.stop()
}

// Drive works on the run until it stops, and returns how it stopped. The error
// is for a malfunction, such as a store that cannot be written.
//
// When ctx ends, the run is cancelled: finished work is kept, a call that was cut
// off stays open for the recovery point, and [Resume] takes it up again.
func (r *Run) Drive(ctx context.Context) (Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := r.beginDriving(stop); err != nil {
		return r.Result(), err
	}
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { r.watchMailbox(watching) })
	var err error
	for err == nil && ctx.Err() == nil {
		var work []Work
		if work, err = r.Next(ctx); len(work) == 0 {
			break
		}
		err = r.performAll(ctx, work)
	}
	stopWatching()
	watcher.Wait()
	return r.endDriving(ctx, err)
}

func (r *Run) beginDriving(stop context.CancelFunc) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.engine.config.Model == nil:
		return errors.New("the engine has no model; set Config.Model, or use Next and Report")
	case r.driver != nil:
		return fmt.Errorf("run %s is being driven already", r.id)
	}
	r.driver = &driver{stop: stop}
	return nil
}

var errUnreported = errors.New("the outcome of another call could not be recorded")

// performAll reports each piece as soon as it is done, and stops the rest if one
// cannot be reported.
func (r *Run) performAll(ctx context.Context, work []Work) error {
	if len(work) == 1 {
		o := r.Perform(ctx, work[0])
		if o.Err != nil && errors.Is(context.Cause(ctx), errUnreported) {
			return nil // a failure of our own making; the call stays open for recovery
		}
		return r.Report(context.WithoutCancel(ctx), work[0].ID, o)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	errs := make([]error, len(work))
	var wg sync.WaitGroup
	for i, w := range work {
		wg.Go(func() {
			if errs[i] = r.performAll(ctx, []Work{w}); errs[i] != nil {
				stop(errUnreported)
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func (r *Run) endDriving(ctx context.Context, err error) (Result, error) {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil
	}
	var result Result
	err = cmp.Or(err, r.locked(func() error {
		cancel, status := r.driver.cancel, r.state.Status()
		r.driver = nil
		if cancel == nil && ctx.Err() != nil && !status.Stopped() {
			cancel = &Input{Kind: Cancel}
		}
		var cancelErr error
		if err == nil && cancel != nil && (!status.Stopped() || status == taskstate.WaitingUser || status == taskstate.Blocked) {
			cancelErr = r.send(context.WithoutCancel(ctx), *cancel)
		}
		result = r.result(r.id)
		return errors.Join(cancelErr, r.release())
	}))
	if err != nil {
		result = r.Result() // without what was applied and could not be stored
		result.Status, result.Message = taskstate.Errored, err.Error()
	}
	if cleanup := r.engine.config.Cleanup; cleanup != nil {
		defer cleanup(result)
	}
	r.events.emit(Event{Kind: Summary, RunID: r.id, Time: time.Now().UTC(), Result: &result})
	return result, err
}
