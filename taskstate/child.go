package taskstate

import (
	"fmt"
	"strconv"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
)

// childOf returns the id of the run that does a sub-agent's call, and "" for any
// other call. Every attempt has the same one, so it resumes and never repeats.
func (s *State) childOf(c *call) string {
	if !c.Tool.Agent {
		return ""
	}
	return s.facts.Started.Run.ID + "." + c.ID
}

// auditID returns the id of the run that audits the proposed answer. Each answer has
// its own, so that none passes on what was seen of other work.
func (s *State) auditID() string { return s.facts.Started.Run.ID + ".a" + strconv.Itoa(s.answers) }

// absorb takes in what a sub-agent has done since it last stopped.
func (s *State) absorb(c *call, e *event.Event) {
	s.see(e.Labels)
	if c.Spent, c.Reply = c.Spent.With(e), nil; e.Use == nil {
		return
	}
	s.facts.ChildSteps += e.Use.Steps - c.Use.Steps
	for name, n := range e.Use.Counts {
		s.facts.Counts[name] += n - c.Use.Counts[name]
	}
	c.Use = *e.Use
}

// finishChild has the calls that were admitted beside a sub-agent judged again, with
// what it has seen and spent. If a person's reply ended it, that ends this turn too.
func (s *State) finishChild(c *call, e *event.Event) {
	if s.absorb(c, e); c.Use.Unchecked {
		s.facts.EditsSinceCheck++
	}
	s.revokeCalls()
	if stop := e.ChildStop; stop != nil {
		v := Verdict{Decision: Finalize, Rule: stop.Rule, Reason: stop.Reason}
		if Status(stop.Status) == Blocked {
			v.Decision = Block
		}
		s.end(AtAfterTool, v)
	}
}

func (s *State) onAudited(e *event.Event) (effect, error) {
	derived, err := s.errandOutcome(e)
	derived.Child = s.auditID()
	return effect{derived: derived, apply: func() {
		s.out, s.step.audit = nil, e
		s.see(e.Labels)
		if !s.reconsider() {
			s.facts.Audits++
		}
	}}, err
}

// onChildStopped takes a child run's abort, question, cancel or policy error. Its
// call stays open.
func (s *State) onChildStopped(e *event.Event) (effect, error) {
	var c *call
	var derived event.Derived
	var err error
	if s.out != nil {
		derived, err = s.errandOutcome(e)
		derived.Child = s.auditID()
	} else {
		c, derived, err = s.callOutcome(e)
	}
	if err != nil {
		return effect{}, err
	}
	child := e.ChildStop
	switch {
	case child == nil || derived.Child == "":
		return effect{}, fmt.Errorf("%s: it is about no child run", e.Type)
	case Status(child.Status) == AbortedSafety, Status(child.Status) == Cancelled, Status(child.Status) == Blocked:
	case c == nil && Point(child.Point) != AtRecovery, Status(child.Status) != WaitingUser, child.Question == "":
		return effect{}, fmt.Errorf("%s: a child's status %q is no such stop", e.Type, child.Status)
	}
	return effect{derived: derived, apply: func() {
		if c != nil {
			s.absorb(c, e)
		} else {
			s.out, s.facts.AuditSpent, s.facts.AuditRelay.Reply = nil, s.facts.AuditSpent.With(e), nil
		}
		switch Status(child.Status) {
		case Blocked:
			s.end(AtAfterTool, Verdict{Decision: Block, Rule: child.Rule, Reason: child.Reason, Message: e.Message})
		case AbortedSafety:
			s.abort(Verdict{Decision: Abort, Rule: child.Rule, Reason: child.Reason, Message: e.Message})
		case WaitingUser:
			s.surface(c, e)
		}
	}}, nil
}

// relayOf returns the relay to a sub-agent, or for no call to the auditor.
func (s *State) relayOf(c *call) *facts.Relay {
	if c == nil {
		return &s.facts.AuditRelay
	}
	return &c.Relay
}

// surface asks a child's question in its stead. The same question keeps its id.
func (s *State) surface(c *call, e *event.Event) {
	child, relay := e.ChildStop, s.relayOf(c)
	if relay.ChildQuestion != child.Question {
		relay.ChildQuestion, relay.Question = child.Question, s.newQuestionID()
	}
	s.setQuestion(&question{call: c, child: e, Question: &facts.Question{ID: relay.Question, Text: e.Asks, Point: child.Point, Time: s.now}})
	s.stop = &stop{status: WaitingUser, verdict: Verdict{Decision: AskUser, Rule: child.Rule, Reason: child.Reason, Message: e.Message}}
}

// passOn leaves a reply for the child that asked. It is judged there, under
// the same policy, by rules that know the question.
func (s *State) passOn(q *question, reply *event.Event) {
	s.relayOf(q.call).Reply = reply
	s.setQuestion(nil)
	s.become(Running)
}

// shelveChild keeps a sub-agent from going on until its call has been judged again.
func (s *State) shelveChild() {
	for _, c := range s.running() {
		if c.Tool.Agent {
			c.Stage = facts.Pending
		}
	}
}
