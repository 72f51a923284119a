package taskstate

import (
	"fmt"
	"slices"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/internal/opaque"
)

// The reasons that the machine gives where no rule has spoken.
const (
	reasonCompleted      = "completed"
	reasonBudget         = "execution_budget_exhausted"
	reasonModelError     = "model_error"
	reasonUnknownOutcome = "unknown_outcome"
	reasonApproved       = "approved"
	reasonReopened       = "reopened"
	reasonDenied         = "denied_by_user"
	reasonCancelled      = "cancelled"
	reasonMalfunction    = "malfunction"
	// Why a call was not run.
	reasonTruncated = "truncated"
	reasonDropped   = "dropped"
)

func (s *State) onDecided(e *event.Event, d duty) (effect, error) {
	if d.point == AtBeforeTool && (d.call.Tool == nil || d.call.Unreadable != nil) {
		return effect{}, fmt.Errorf("decided: call %s cannot be run and must be rejected", d.call.ID)
	}
	var enforced []Verdict
	for _, v := range Verdicts(opaque.Wrap(e)) {
		if err := v.Check(d.point); err != nil {
			return effect{}, fmt.Errorf("decided: rule %s: %w", v.Rule, err)
		}
		switch v.Mode {
		case Enforce:
			enforced = append(enforced, v)
		case Observe, Replaced:
		default:
			return effect{}, fmt.Errorf("decided: rule %s has the mode %q", v.Rule, v.Mode)
		}
	}
	o := merge(s.effective(d, enforced))

	derived, label := s.about(d.call), o.label()
	derived.Point, derived.Refused = string(d.point), o.refusal != nil
	derived.Decision, derived.Rule, derived.Reason = string(label.Decision), label.Rule, label.Reason
	if d.point == AtWindow {
		derived.Window = s.spent.windows
	}
	return effect{derived: derived, apply: func() { s.obey(d, o) }}, nil
}

// effective returns the verdicts to merge: the point's default if there are
// none, and with what a person has approved or waived out of the way.
func (s *State) effective(d duty, verdicts []Verdict) []Verdict {
	if len(verdicts) == 0 {
		verdicts = s.byDefault(d.point)
	}
	approved := *s.approvalsFor(d.call)
	var open, granted []Verdict
	for _, v := range verdicts {
		switch {
		case v.Decision == AskUser && slices.Contains(approved, s.groundOf(d.point, v)):
			granted = append(granted, Verdict{Rule: v.Rule, Decision: Continue, Reason: reasonApproved})
		case v.Decision == Block && slices.Contains(s.waived, s.groundOf(d.point, v)):
			granted = append(granted, Verdict{Rule: v.Rule, Decision: Continue, Reason: reasonReopened})
		default:
			open = append(open, v)
		}
	}
	return append(open, granted...)
}

// byDefault returns what holds at a point when no rule gives a verdict.
func (s *State) byDefault(p Point) []Verdict {
	switch {
	case p == AtBudget && s.facts.ToolsRun > 0:
		return []Verdict{{Decision: Finalize, Reason: reasonBudget}}
	case p == AtBudget:
		return []Verdict{{Decision: Block, Reason: reasonBudget}}
	case p == AtModelError:
		return []Verdict{{Decision: Block, Reason: reasonModelError}}
	case p == AtRecovery:
		return []Verdict{{Decision: AskUser, Reason: reasonUnknownOutcome, Message: textAskToRepeat}}
	}
	return nil
}

// obey carries out an outcome. The switch is the same for every point; what
// differs is the item that refuse and proceed act on.
func (s *State) obey(d duty, o outcome) {
	s.tally(o)
	if d.point == AtUserReply {
		s.obeyOnReply(o)
		return
	}
	if o.refusal != nil {
		s.refuse(d.point, d.call, o.refusal.Reason, o.refusal.Message)
	} else if d.point == AtAfterTool && o.run.Decision.strictness() >= Block.strictness() {
		s.refuse(d.point, d.call, o.run.Reason, textWithheld)
	}
	switch o.run.Decision {
	case Abort:
		s.abort(o.run)
	case AskUser:
		s.ask(d, o)
	case Finalize, Block:
		if d.point == AtAfterTool && d.call.Stage == facts.Finished {
			s.proceed(d)
		}
		s.waive(d.point, o)
		s.end(d.point, o.run)
	default:
		if o.refusal == nil {
			s.proceed(d)
		}
	}
}

// waive lets a person who reopens the run get past these blocks, if they are about
// something in the past, which would else block it for ever. The point is still
// decided again, so its questions and other verdicts hold.
func (s *State) waive(p Point, o outcome) {
	for _, v := range only(o.enforced, Block) {
		if (p == AtToolError || p == AtEmptyReply || p == AtModelError) && v.Reason != PolicyError {
			s.waived = append(s.waived, s.groundOf(p, v))
		}
	}
}

// tally notes what an outcome leaves for the model and for later rules.
func (s *State) tally(o outcome) {
	for _, note := range o.notes {
		s.notes = addText(s.notes, note)
	}
	if label := o.label(); label.Reason != "" {
		s.facts.Decision = string(label.Decision)
	}
	for _, v := range o.enforced {
		if v.Rule == "" {
			continue
		}
		if s.facts.Enforced == nil {
			s.facts.Enforced = map[string]map[string]int{}
		}
		if s.facts.Enforced[v.Rule] == nil {
			s.facts.Enforced[v.Rule] = map[string]int{}
		}
		s.facts.Enforced[v.Rule][v.Reason]++
	}
}

// proceed lets the pending thing go ahead.
func (s *State) proceed(d duty) {
	switch d.point {
	case AtBudget:
		// No verdict can be continue here, so a person has approved.
		s.spent.grant(s.exhausted())
		s.approved = nil
	case AtWindow:
		s.spent.windows++
		s.spent.windowSteps = 0
		fallthrough
	case AtToolError, AtEmptyReply, AtModelError:
		s.become(Continuing)
		s.enter(phaseGate)
	case AtBeforeStep:
		s.step = step{heard: len(s.unread)}
		if s.enter(phaseModel); s.facts.Configured.Setup.Program {
			s.enter(phaseProgram)
		}
	case AtBeforeTool:
		d.call.Stage = facts.Admitted
	case AtAfterTool:
		s.settle(d.call)
	case AtRecovery:
		// A second attempt is a new effect: before_tool judges it anew.
		d.call.Stage, d.call.approved = facts.Pending, nil
	case AtBeforeAnswer:
		s.deliver()
	}
}

// refuse turns down the item of a point, and says text in its place.
func (s *State) refuse(p Point, c *call, reason, text string) {
	switch p {
	case AtBeforeTool, AtRecovery:
		s.leaveUnrun(c, reason, text)
	case AtAfterTool:
		o := c.Observation
		o.Result, o.Images, o.Withheld, o.Reason = text, nil, true, reason
		s.settle(c)
	case AtBeforeAnswer:
		if s.ending != nil {
			s.ending.withhold()
			return
		}
		s.notes = addText(s.notes, text)
		s.enter(phaseGate)
	}
}
