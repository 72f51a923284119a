package taskstate

import (
	"errors"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/model"
)

func (s *State) onProgrammed(e *event.Event) (effect, error) {
	derived, err := s.errandOutcome(e)
	if err != nil {
		return effect{}, err
	}
	if e.Move == nil {
		return effect{}, errors.New("programmed: it has no move")
	}
	return effect{derived: derived, apply: func() {
		s.out = nil
		// A move that was made without a person's latest words is made again.
		if s.reconsider() {
			return
		}
		s.facts.Candidates, s.compact = nil, s.compact || e.Compact
		if e.Memo != nil {
			s.facts.Memo = e.Memo
		}
		switch {
		case s.phase != phaseReview:
			s.takeMove(e)
		case blank(e.Message):
			s.enter(phaseAnswer)
		default:
			s.notes = addText(s.notes, e.Message)
			s.enter(phaseGate)
		}
	}}, nil
}

// takeMove makes a step of a program's move, or leaves the step to the model.
func (s *State) takeMove(e *event.Event) {
	s.step.prompt = e.Prompt
	switch {
	case len(e.Calls) > 0:
		s.beginStep()
		s.openBatch(model.Message{Role: model.RoleAssistant}, e.Calls, false)
	case !blank(e.Text):
		s.beginStep()
		s.history.Add(model.Message{Role: model.RoleAssistant, Text: e.Text})
		s.say(model.RoleAssistant, e.Text)
		s.setAnswer(e.Text, "")
		s.enter(phaseAnswer)
	case e.Move.Candidates > 0:
		s.beginStep()
		s.step.candidates = e.Move.Candidates
		s.enter(phaseCandidates)
	default:
		s.step.tools = e.Move.Tools
		s.enter(phaseModel)
	}
}

func (s *State) takeCandidate(text string) {
	if !blank(text) {
		s.facts.Candidates = append(s.facts.Candidates, text)
	}
	if s.step.candidates--; s.step.candidates == 0 || s.budget().Tokens.Spent() || s.budget().Cost.Spent() {
		s.enter(phaseGate)
	}
}
