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
	// RunProgram and RunAudit are such work too.
	RunProgram
	RunAudit
)

// Action is something that a run needs done.
type Action struct {
	Kind ActionKind

	Point Point

	Event     Event
	NotBefore time.Time

	// Work identifies the attempt, for its outcome to name.
	Work string
	// Request has no messages if it is for the finalizer or the controller, which
	// write their own.
	Request model.Request

	CallID    string
	Tool      string
	Arguments json.RawMessage
	// Child is the id of the run that is to do the work, if one is.
	Child string
}

// Next returns what is due, and nothing for a stopped run. It returns several
// actions only for tools that may run side by side. It changes nothing.
func (s *State) Next() []Action {
	// This is inlined, so that the usual single action stays on the caller's stack.
	return s.appendNext(make([]Action, 0, 1))
}

func (s *State) appendNext(actions []Action) []Action {
	switch d := s.due(); d.event {
	case "":
		return nil
	case event.Decided:
		return append(actions, Action{Kind: Decide, Point: d.point})
	case event.Finalized:
		return append(actions, Action{Kind: Close})
	case event.ModelReplied:
		return append(actions, Action{Kind: CallModel, Work: s.out.work, Request: s.request()})
	case event.Programmed:
		return append(actions, Action{Kind: RunProgram, Work: s.out.work})
	case event.Audited:
		return append(actions, Action{Kind: RunAudit, Work: s.out.work, Child: s.auditID()})
	case event.ToolFinished:
		for _, c := range s.running() {
			actions = append(actions, Action{Kind: RunTool, Work: c.work, CallID: c.ID, Tool: c.Name, Arguments: c.Canonical, Child: s.childOf(c)})
		}
		return actions
	default:
		draft := &event.Event{Envelope: event.Envelope{Type: d.event, How: d.how, Derived: event.Derived{Purpose: d.purpose}}}
		return append(actions, Action{Kind: Record, Event: opaque.Wrap(draft), NotBefore: d.notBefore})
	}
}

// duty is the event that a run needs next. Of the outcomes that awaited work
// can have, it names the good one.
type duty struct {
	event     event.Type
	point     Point
	call      *call
	purpose   model.Purpose
	how       string
	notBefore time.Time
}

// errand is work that has no effect to speak of, and so is simply done again when
// it is interrupted: a model call, a program's move or an audit.
type errand struct {
	work string
	// awaits is the event of its good outcome.
	awaits  event.Type
	purpose model.Purpose
	attempt int
	// point is the one that the controller is asked about.
	point Point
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
	case s.out != nil:
		return duty{event: s.out.awaits, point: s.out.point}
	}
	// What has started is seen through, even when the run is ending.
	if d, ok := s.dueInFlight(); ok {
		return d
	}
	if s.ending != nil {
		return s.ending.due()
	}
	switch s.phase {
	case phaseImport:
		return duty{event: event.Imported}
	case phaseGate:
		return s.dueAtGate()
	case phaseModel:
		return s.dueToSend()
	case phaseProgram, phaseReview:
		return duty{event: event.ProgramStarted}
	case phaseCandidates:
		return duty{event: event.ModelStarted, purpose: model.ForCandidate}
	case phaseTools:
		return s.dueInBatch()
	case phaseToolError:
		return s.advised(AtToolError)
	case phaseEmptyReply:
		return s.advised(AtEmptyReply)
	case phaseModelError:
		return decide(AtModelError)
	case phaseAnswer:
		if s.step.audit == nil && s.facts.Audits < s.facts.Configured.Setup.Audits {
			return duty{event: event.AuditStarted}
		}
		return decide(AtBeforeAnswer)
	}
	return duty{}
}

// advised has the controller, if there is one, asked before the decision.
func (s *State) advised(p Point) duty {
	if s.facts.Configured.Setup.Controller != nil && s.advice == nil {
		return duty{event: event.ModelStarted, purpose: model.ForController, point: p}
	}
	return decide(p)
}

func (s *State) dueAtGate() duty {
	switch {
	case s.exhausted() != "":
		return decide(AtBudget)
	case s.spent.windowSteps >= s.limits.WindowSteps:
		return s.advised(AtWindow)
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
