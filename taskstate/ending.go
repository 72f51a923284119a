package taskstate

import (
	"fmt"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/internal/opaque"
	"github.com/reins/reins/model"
)

// ending is a run on its way to completed or blocked: a model drafts a closing
// answer, the finalizer settles on a text, and before_answer judges it.
type ending struct {
	verdict Verdict
	// failure is the model error that led here, if one did.
	failure *model.Error
	// wantDraft says that a model is yet to be asked; draft is what it replied.
	wantDraft bool
	draft     *event.Event
	// bare says that an answer was turned down, and only a text without
	// evidence may take its place.
	bare   bool
	answer string
}

func (n *ending) due() duty {
	switch {
	case n.wantDraft:
		return duty{event: event.ModelStarted, purpose: model.ForFinalizer}
	case n.answer == "":
		return duty{event: event.Finalized}
	}
	return decide(AtBeforeAnswer)
}

func (n *ending) hear(e *event.Event) {
	n.wantDraft = false
	if e.Type == event.ModelReplied {
		n.draft = e
	}
}

func (n *ending) withhold() {
	n.wantDraft, n.draft, n.bare, n.answer = false, nil, true, ""
}

// end obeys finalize or blocked, given at p. An ending under way only ever gets
// stricter.
func (s *State) end(p Point, v Verdict) {
	s.revokeCalls()
	s.shelveChild()
	s.approved, s.advice = nil, nil
	if v.Decision == Block {
		s.facts.Blocker = v.Reason
	}
	if n := s.ending; n != nil {
		if v.Decision == Block && (n.verdict.Decision != Block || v.Reason == PolicyError) {
			n.verdict = v
		}
		switch {
		case v.Decision == Block && (n.answer != "" || v.Reason == PolicyError), p == AtUserReply && n.answer != "":
			n.withhold()
		case p == AtBeforeAnswer && !n.bare:
			s.deliver()
		}
		return
	}
	s.become(Finalizing)
	s.ending = &ending{verdict: v, wantDraft: s.facts.ToolsRun > 0 && v.Reason != PolicyError}
	if p == AtModelError {
		// Where the request itself was at fault, the finalizer's short one may
		// still get through.
		kind := s.step.failure.Kind
		s.ending.failure = s.step.failure
		s.ending.wantDraft = s.ending.wantDraft && (kind == model.Protocol || kind == model.ContextOverflow || kind == model.TooLarge)
	}
}

// Brief is what the finalizer writes a closing answer from.
type Brief = opaque.Value[facts.Brief]

// Brief returns the brief of a finalizing run, and else the zero Brief.
func (s *State) Brief() Brief {
	n := s.ending
	if n == nil {
		return Brief{}
	}
	b := &facts.Brief{
		Instructions: s.facts.Configured.Instructions, Goal: s.facts.Goal,
		Blocked: n.verdict.Decision == Block, Rule: n.verdict.Rule, Reason: n.verdict.Reason,
		Bare: n.bare,
	}
	if n.bare {
		return opaque.Wrap(b)
	}
	b.Hint, b.Failure, b.Draft, b.Unfinished = n.verdict.Message, n.failure, n.draft, s.carried
	b.Observations = append(b.Observations, s.facts.Observations[s.calls.turnStart:]...)
	for _, c := range s.batch {
		if c.Stage == facts.Done {
			b.Observations = append(b.Observations, c.Observation)
		} else if c.Stage < facts.Done && c.Attempts > 0 {
			b.Observations = append(b.Observations, s.observation(c, facts.Unknown, textUnknownOutcome))
		}
	}
	return opaque.Wrap(b)
}

func (s *State) onFinalized(e *event.Event) (effect, error) {
	if blank(e.Text) {
		return effect{}, fmt.Errorf("%s: the answer is empty", e.Type)
	}
	return effect{derived: s.position(), apply: func() {
		s.ending.answer = e.Text
		if s.ending.bare {
			s.deliver()
		}
	}}, nil
}

// deliver returns the answer that has passed.
func (s *State) deliver() {
	n := s.ending
	if n == nil {
		s.stop = &stop{status: Completed, verdict: Verdict{Decision: Continue, Reason: reasonCompleted}, answer: s.step.answer}
		return
	}
	s.stop = &stop{status: Completed, verdict: n.verdict, answer: n.answer, partial: true, failure: n.failure}
	if n.verdict.Decision == Block {
		s.stop.status = Blocked
	}
}
