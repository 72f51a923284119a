package taskstate

import (
	"cmp"
	"errors"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/internal/opaque"
)

// shadow follows a run for a policy that does not govern it, as in a backtest.
// The run goes on as it was recorded, and the shadow says what that policy's
// verdicts would have come to. No event makes a shadow or reaches one.
type shadow struct {
	run *State
	// own holds the tally of the shadowing policy's verdicts in the turn.
	own  State
	turn int
	view facts.State

	// limits replace the run's own where they are set, and overrun belongs to them.
	limits  *event.Limits
	overrun []overrun
}

// Shadow is for Reins' own backtest.
func (s *State) Shadow() opaque.Value[shadow] { return opaque.Wrap(&shadow{run: s}) }

// Limit has the shadow judge by other limits than the run's. Zero leaves one as it is.
// A budget decision can then be due for the shadow and not for the run, or the reverse.
func (sh *shadow) Limit(steps, tokens int, cost float64, duration time.Duration) {
	sh.limits = &event.Limits{MaxSteps: steps, MaxTokens: tokens, MaxCost: cost, MaxDurationMS: duration.Milliseconds()}
}

// subject returns the run as it stands under the shadow's limits, only to be read.
func (sh *shadow) subject() *State {
	if sh.limits == nil {
		return sh.run
	}
	s := *sh.run
	l, other := &s.limits, sh.limits
	l.MaxSteps, l.MaxTokens = cmp.Or(other.MaxSteps, l.MaxSteps), cmp.Or(other.MaxTokens, l.MaxTokens)
	l.MaxCost, l.MaxDurationMS = cmp.Or(other.MaxCost, l.MaxCost), cmp.Or(other.MaxDurationMS, l.MaxDurationMS)
	s.overrun = sh.overrun
	return &s
}

// Input is [State.Input], with the shadowing policy's earlier verdicts in place of
// those that were enforced.
func (sh *shadow) Input() Input {
	in := opaque.Open(sh.subject().Input())
	if sh.turn != in.State.Turn {
		sh.turn, sh.own.facts.Turnwise = in.State.Turn, facts.Turnwise{}
	}
	sh.view = *in.State
	sh.view.Enforced, sh.view.Decision = sh.own.facts.Enforced, sh.own.facts.Decision
	in.State = &sh.view
	return opaque.Wrap(in)
}

// Judge merges verdicts on Input, with the point's default and the
// approvals that the run really got. It returns what would be enforced, and the
// strictest of what holds however a person replies. The run does not change.
func (sh *shadow) Judge(verdicts []Verdict) (enforced, regardless Verdict) {
	var binding []Verdict
	for _, v := range verdicts {
		if v.Mode == Enforce {
			binding = append(binding, v)
		}
	}
	s := sh.subject()
	if binding = s.effective(s.due(), binding); len(binding) == 0 {
		return Verdict{Decision: Continue}, Verdict{Decision: Continue}
	}
	o := merge(binding)
	sh.own.tally(o)
	sh.own.notes = nil
	return o.label(), o.rest
}

// GoOn takes the run past the decision that is due, as if nothing had stood in its
// way. A spent limit is not granted again: it stays spent, and stops binding.
func (sh *shadow) GoOn(now time.Time) error {
	s := sh.subject()
	switch s.due().point {
	case AtBudget:
		s.overrun = append(s.overrun, overrun{s.exhausted(), s.facts.Turn})
		sh.overrun = s.overrun
		return nil
	case AtModelError, AtRecovery:
		return errors.New("the run cannot go on from here without a verdict")
	}
	return sh.run.Advance(Decided(nil), now)
}

// overrun is a limit that a recording went past, and the turn in which it did.
type overrun struct {
	limit string
	turn  int
}

// bindingBudget returns the budget without the limits that have been overrun.
func (s *State) bindingBudget() facts.Budget {
	b := s.budget()
	for _, o := range s.overrun {
		switch {
		case o.limit == limitTokens:
			b.Tokens.Limit = 0
		case o.limit == limitCost:
			b.Cost.Limit = 0
		case o.turn != s.facts.Turn:
		case o.limit == limitSteps:
			b.Steps.Limit = 0
		case o.limit == limitDuration:
			b.Duration.Limit = 0
		}
	}
	return b
}
