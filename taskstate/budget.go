package taskstate

import (
	"math"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
)

// The limits that can be exhausted, as rules see them.
const (
	limitSteps    = "steps"
	limitTokens   = "tokens"
	limitCost     = "cost"
	limitDuration = "duration"
)

// spending is what a run has used, and how many times a person has granted
// each limit again.
type spending struct {
	turnSpending
	totals                  event.Totals
	tokenGrants, costGrants int
}

type turnSpending struct {
	steps, windows int
	// windowSteps counts the steps of the current window.
	windowSteps                int
	elapsed                    time.Duration
	stepGrants, durationGrants int
}

func (s *State) budget() facts.Budget {
	l, sp := s.limits, s.spent
	meter := func(limit float64, grants int, used float64) facts.Meter {
		return facts.Meter{Limit: limit * float64(1+grants), Used: used}
	}
	steps := meter(float64(l.MaxSteps), sp.stepGrants, float64(sp.steps))
	steps.Limit = max(1, steps.Limit-float64(s.facts.ChildSteps))
	return facts.Budget{
		Steps:    steps,
		Windows:  facts.Meter{Limit: math.Ceil(steps.Limit / float64(l.WindowSteps)), Used: float64(sp.windows)},
		Tokens:   meter(float64(l.MaxTokens), sp.tokenGrants, float64(sp.totals.Usage.TotalTokens)),
		Cost:     meter(l.MaxCost, sp.costGrants, sp.totals.Cost),
		Duration: meter(float64(l.MaxDurationMS)/1000, sp.durationGrants, sp.elapsed.Seconds()),
	}
}

// exhausted names a limit that has been reached, or none. The calls of a step
// belong to it, so only tokens and cost can hold them back; but a sub-agent takes
// steps and time of its own.
func (s *State) exhausted() string {
	next := s.first(facts.Pending)
	stepsAhead := s.phase != phaseTools || next != nil && next.Tool != nil && next.Tool.Agent
	switch b := s.bindingBudget(); {
	case stepsAhead && b.Steps.Spent():
		return limitSteps
	case b.Tokens.Spent():
		return limitTokens
	case b.Cost.Spent():
		return limitCost
	case stepsAhead && b.Duration.Spent():
		return limitDuration
	}
	return ""
}

func (sp *spending) grant(limit string) {
	switch limit {
	case limitSteps:
		sp.stepGrants++
	case limitTokens:
		sp.tokenGrants++
	case limitCost:
		sp.costGrants++
	case limitDuration:
		sp.durationGrants++
	}
}
