package taskstate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/opaque"
	"github.com/reins/reins/model"
)

// ActionKind says what an [Action] asks for.
type ActionKind int

// The kinds of action.
const (
	// Decide asks for the policy's verdicts on [State.Input].
	Decide ActionKind = iota + 1
	// Record asks for Event to be recorded, no sooner than NotBefore.
	Record
	// Close asks for the closing answer of the run.
	Close
	// CallModel and RunTool are work whose intent is recorded and whose outcome
	// is awaited.
	CallModel
	RunTool
)

// Action is something that a run needs done.
type Action struct {
	Kind ActionKind

	Point Point

	Event     Event
	NotBefore time.Time

	// Work identifies the attempt, for its outcome to name.
	Work string
	// Request is complete for a step. For another purpose it has no messages:
	// those are for the finalizer or the controller to write.
	Request model.Request

	CallID    string
	Tool      string
	Arguments json.RawMessage
}

// Next returns what is due, and nothing for a stopped run. It returns several
// actions only for tools that may run side by side. It changes nothing.
func (s *State) Next() []Action {
	switch d := s.due(); d.event {
	case "":
		return nil
	case event.Decided:
		return []Action{{Kind: Decide, Point: d.point}}
	case event.Finalized:
		return []Action{{Kind: Close}}
	case event.ModelReplied:
		return []Action{{Kind: CallModel, Work: s.model.work, Request: s.request()}}
	case event.ToolFinished:
		var actions []Action
		for _, c := range s.running() {
			actions = append(actions, Action{Kind: RunTool, Work: c.work, CallID: c.ID, Tool: c.Name, Arguments: c.Canonical})
		}
		return actions
	default:
		draft := &event.Event{Envelope: event.Envelope{Type: d.event}}
		return []Action{{Kind: Record, Event: opaque.Wrap(draft), NotBefore: d.notBefore}}
	}
}

// duty is the event that a run needs next. Of the outcomes that awaited work
// can have, it names the good one.
type duty struct {
	event     event.Type
	point     Point
	call      *call
	purpose   model.Purpose
	notBefore time.Time
}

func decide(p Point) duty { return duty{event: event.Decided, point: p} }

// due is the control flow of a run.
func (s *State) due() duty {
	switch {
	case s.stop != nil:
		return duty{event: event.Stopped}
	case s.reply != nil:
		return decide(AtUserReply)
	case s.facts.Configured == nil || s.status.Stopped():
		return duty{}
	case s.model != nil:
		return duty{event: event.ModelReplied}
	}
	// What has started is seen through, even when the run is ending.
	if d, ok := s.dueInFlight(); ok {
		return d
	}
	if s.ending != nil {
		return s.ending.due()
	}
	switch s.phase {
	case phaseGate:
		return s.dueAtGate()
	case phaseModel:
		return duty{event: event.ModelStarted, purpose: model.ForStep, notBefore: s.step.retryAt}
	case phaseTools:
		return s.dueInBatch()
	case phaseToolError:
		return decide(AtToolError)
	case phaseEmptyReply:
		return decide(AtEmptyReply)
	case phaseModelError:
		return decide(AtModelError)
	case phaseAnswer:
		return decide(AtBeforeAnswer)
	}
	return duty{}
}

func (s *State) dueAtGate() duty {
	switch {
	case s.exhausted() != "":
		return decide(AtBudget)
	case s.spent.windowSteps >= s.limits.WindowSteps:
		return decide(AtWindow)
	}
	return decide(AtBeforeStep)
}

// Awaited returns the action of the work with this id. For work that needs no
// outcome any more it returns the zero Action.
func (s *State) Awaited(work string) (Action, error) {
	for _, a := range s.Next() {
		if a.Work == work && work != "" {
			return a, nil
		}
	}
	if n, err := strconv.Atoi(strings.TrimPrefix(work, "w")); err != nil || n < 1 || n > s.works || work != workID(n) {
		return Action{}, fmt.Errorf("no work has the id %q", work)
	}
	if slices.ContainsFunc(s.running(), func(c *call) bool { return c.work == work }) {
		return Action{}, fmt.Errorf("it is %s; reopen it, then report %s again", s.status, work)
	}
	return Action{}, nil
}

func workID(n int) string { return "w" + strconv.Itoa(n) }

func (s *State) nextWork() string { return workID(s.works + 1) }
