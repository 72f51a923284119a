package taskstate

import (
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/model"
)

// The bounds of the wait before a retry. A provider that asks for more than
// maxRetryAfter gets no retry: the policy is asked instead.
const (
	firstBackoff  = 500 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = 2 * time.Minute
)

// step is the current step and what came of it.
type step struct {
	// begun says that the step has been counted.
	begun    bool
	failures int
	retryAt  time.Time

	answer        string
	reasoningOnly bool
	failure       *model.Error
}

type modelCall struct {
	work    string
	purpose model.Purpose
	attempt int
}

func (s *State) request() model.Request {
	req := model.Request{Purpose: s.model.purpose, Index: s.attempts[s.model.purpose]}
	if req.Purpose == model.ForStep {
		req.Messages, req.Tools = s.history.Messages(), s.offered
	}
	return req
}

func (s *State) onModelStarted(d duty) effect {
	m := &modelCall{work: s.nextWork(), purpose: d.purpose, attempt: 1}
	derived := s.position()
	if d.purpose == model.ForStep {
		m.attempt += s.step.failures
		derived.Window = s.spent.windows
		if !s.step.begun {
			derived.Step++
		}
	}
	derived.Work, derived.Purpose, derived.Attempt = m.work, m.purpose, m.attempt
	return effect{derived: derived, apply: func() {
		s.works++
		s.model = m
		if d.purpose == model.ForStep {
			s.beginStep()
		}
	}}
}

// beginStep counts the step, unless it is being sent again, and gives the model
// what has been left for it. Words that came after before_step wait for the
// next step, so that a rule sees them first.
func (s *State) beginStep() {
	s.become(Running)
	if !s.step.begun {
		s.step.begun = true
		s.spent.steps++
		s.spent.windowSteps++
		s.tellUnread()
	}
	if len(s.notes) > 0 {
		s.history.Add(model.Message{Role: model.RoleUser, Text: textNotePrefix + strings.Join(s.notes, "\n")})
		s.notes = nil
	}
}

func (s *State) tellUnread() {
	for _, words := range s.unread {
		s.history.Add(model.Message{Role: model.RoleUser, Text: words})
	}
	s.unread = nil
}

func (s *State) onModelOutcome(e *event.Event) (effect, error) {
	m, failed := s.model, e.Type == event.ModelFailed
	switch {
	case e.Work != m.work:
		return effect{}, fmt.Errorf("%s: the model call that is out is %s, not %q", e.Type, m.work, e.Work)
	case failed && e.Failure == nil, !failed && e.Response == nil:
		return effect{}, fmt.Errorf("%s: it does not describe the outcome", e.Type)
	case e.Usage.TotalTokens < 0 || e.Cost < 0:
		return effect{}, errors.New("usage cannot be negative")
	}
	derived := s.position()
	derived.Work, derived.Purpose, derived.Attempt = m.work, m.purpose, m.attempt
	derived.Retry = failed && m.purpose == model.ForStep && s.worthRetry(e.Failure)
	return effect{derived: derived, apply: func() {
		s.model = nil
		s.attempts[m.purpose]++
		s.spent.charge(e)
		switch {
		case m.purpose == model.ForFinalizer:
			s.ending.hear(e)
		case derived.Retry:
			s.step.failures++
			s.step.retryAt = s.now.Add(s.backoff(e))
		case failed:
			s.failStep(&model.Error{Kind: e.Failure.Kind, Message: e.Error, Status: e.Failure.Status})
		default:
			s.takeReply(e)
		}
	}}, nil
}

func (s *State) worthRetry(f *event.Failure) bool {
	return f.Transient && s.step.failures+1 < s.limits.MaxAttempts && f.RetryAfterMS <= maxRetryAfter.Milliseconds()
}

// backoff returns the wait before the next attempt: doubling, with a jitter
// that differs between runs, and never less than the provider asked for.
func (s *State) backoff(failed *event.Event) time.Duration {
	full := min(firstBackoff<<min(s.step.failures-1, 16), maxBackoff)
	h := fnv.New64a()
	h.Write([]byte(failed.Work + s.facts.Started.Run.ID))
	jittered := full/2 + time.Duration(h.Sum64()%uint64(full/2))
	return max(jittered, time.Duration(failed.Failure.RetryAfterMS)*time.Millisecond)
}

func (s *State) failStep(failure *model.Error) {
	s.step.failure = failure
	s.facts.ModelErrorsInRow++
	s.enter(phaseModelError)
}

func (s *State) takeReply(e *event.Event) {
	if e.Response.Stop == model.StopFiltered {
		s.failStep(&model.Error{Kind: model.Filtered, Message: textFiltered})
		return
	}
	s.facts.ModelErrorsInRow = 0
	message := model.Message{Role: model.RoleAssistant, Reasoning: e.Reasoning, Echo: e.Echo}
	if !blank(e.Text) {
		message.Text = e.Text
		s.say(model.RoleAssistant, e.Text)
	}
	switch {
	case len(e.Calls) > 0:
		s.openBatch(message, e.Calls, e.Response.Stop == model.StopLength)
	case message.Text == "":
		s.step.reasoningOnly = !blank(e.Reasoning)
		s.enter(phaseEmptyReply)
	case len(s.unread) > 0:
		s.history.Add(message)
		s.enter(phaseGate)
	default:
		s.history.Add(message)
		s.step.answer = e.Text
		s.enter(phaseAnswer)
	}
}
