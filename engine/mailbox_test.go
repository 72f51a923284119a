package engine_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// elsewhere sends an input as another process would.
func elsewhere(t *testing.T, c engine.Config, id string, in engine.Input) {
	if err := must(must(engine.New(c)).Open(t.Context(), id)).Send(t.Context(), in); !errors.Is(err, engine.ErrPosted) {
		t.Errorf("%s: %v", in.Kind, err)
	}
}

func TestACancelReachesTheHolderInALongCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b bench
		c := engine.Config{Model: plays(t, calls("hang", "", "pay", ""), says("done")), Tools: b.tools(), Store: new(journal.Memory), Policy: builtin()}
		run, began := start(t, c), time.Now()
		b.before = func(context.Context, string) {
			elsewhere(t, c, run.ID(), engine.Input{Kind: engine.Cancel, Text: "why"})
		}
		if r := must(run.Drive(t.Context())); r.Status != taskstate.Cancelled || r.Message != "why" || len(b.ran) != 1 || time.Since(began) > time.Second {
			t.Errorf("%+v, ran %v", r, b.ran)
		}
		// The request is spent, and does not cancel the run again.
		if err := run.Send(t.Context(), engine.Input{Kind: engine.Resume}); err != nil || must(run.Drive(t.Context())).Status != taskstate.WaitingUser {
			t.Errorf("%v, %+v", err, run.Result())
		}
	})
}

func TestRequestsComeBeforeTheNextCall(t *testing.T) {
	var b bench
	m := plays(t, calls("ok", ""), calls("pay", "", "pay", ""))
	c := engine.Config{Model: m, Tools: b.tools(), Store: new(journal.Memory), Policy: builtin()}
	run := start(t, c)
	b.before = func(_ context.Context, name string) {
		elsewhere(t, c, run.ID(), map[string]engine.Input{"ok": {Kind: engine.Steer, Text: "Hurry."}, "pay": {Kind: engine.Cancel}}[name])
	}
	r := must(run.Drive(t.Context()))
	if heard := m.requests[1].Messages[3].Text; r.Status != taskstate.Cancelled || len(b.ran) != 2 || heard != "Hurry." {
		t.Errorf("%+v, ran %v, the model heard %q", r, b.ran, heard)
	}
}

func TestACancelOutlivesItsHolder(t *testing.T) {
	c := engine.Config{Model: plays(t, says("done")), Store: new(journal.Memory), Policy: builtin()}
	run := start(t, c)
	elsewhere(t, c, run.ID(), engine.Input{Kind: engine.Cancel})
	if r := must(must(must(engine.New(c)).Open(t.Context(), must(run.ID(), run.Close()))).Drive(t.Context())); r.Status != taskstate.Cancelled || r.Steps > 0 {
		t.Errorf("got %+v", r)
	}
}
