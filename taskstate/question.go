package taskstate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/model"
)

// ground is what an approval covers: one rule's one reason, at one point.
type ground struct {
	point        Point
	rule, reason string
	// role and limit keep an approval from covering a stricter question, or
	// another budget.
	role, limit string
}

// question is a pause that awaits a person.
type question struct {
	*facts.Question
	call *call
	// asked is the verdict that names the question, and grounds are all that an
	// approval covers.
	asked   Verdict
	grounds []ground
	// rest is what the other verdicts of the point came to.
	rest Verdict
	// child is the stop of the sub-agent that asks, if one does.
	child *event.Event
}

// passedBy reports whether a reply of this kind lets the run past the question.
// Words never approve a call, a result, an answer or a budget.
func (q *question) passedBy(act string) bool {
	return act == event.Approve || act == event.Outcome || act == event.Answer && !Point(q.Point).hasItem() && Point(q.Point) != AtBudget
}

func (s *State) groundOf(p Point, v Verdict) ground {
	g := ground{point: p, rule: v.Rule, reason: v.Reason, role: v.ApproverRole}
	if p == AtBudget {
		g.limit = s.exhausted()
	}
	return g
}

func (s *State) approvalsFor(c *call) *[]ground {
	if c != nil {
		return &c.approved
	}
	return &s.approved
}

func (s *State) ask(d duty, o outcome) {
	q := &question{call: d.call, asked: o.run, rest: o.rest, Question: &facts.Question{
		ID: s.newQuestionID(), Text: o.run.Message, Point: string(d.point), Time: s.now,
	}}
	if q.Text == "" {
		q.Text = textAskByDefault(o.run)
	}
	if d.call != nil {
		q.Call = d.call.Call
	}
	for _, v := range o.asks {
		q.Asks = append(q.Asks, facts.Ask{Rule: v.Rule, Reason: v.Reason, ApproverRole: v.ApproverRole})
		q.grounds = append(q.grounds, s.groundOf(d.point, v))
	}
	s.setQuestion(q)
	s.stop = &stop{status: WaitingUser, verdict: Verdict{Decision: AskUser, Rule: o.run.Rule, Reason: o.run.Reason}}
}

func (s *State) newQuestionID() string {
	s.questions++
	return "q" + strconv.Itoa(s.questions)
}

func (s *State) setQuestion(q *question) {
	s.question, s.facts.Question = q, nil
	if q != nil {
		s.facts.Question = q.Question
	}
}

func (s *State) onReplied(e *event.Event) (effect, error) {
	if e.Person == nil {
		return effect{}, errors.New("replied: it does not say what the person did")
	}
	derived := s.position()
	switch act, q := e.Person.Act, s.question; {
	case !slices.Contains([]string{event.Approve, event.Deny, event.Answer, event.Outcome, event.Reopen}, act):
		return effect{}, fmt.Errorf("replied: unknown act %q", act)
	case q == nil && (act != event.Reopen || e.Question != ""):
		return effect{}, fmt.Errorf("the run is %s and has no open question", s.status)
	case q == nil && s.phase == phaseDone && s.ending == nil && blank(e.Text):
		return effect{}, errors.New("the run's turn is over; it goes on only with a new message")
	case q == nil && s.ending != nil && !blank(e.Text):
		return effect{}, errEnding
	case q == nil:
	case act == event.Reopen:
		return effect{}, fmt.Errorf("the run waits on question %s: approve, deny or answer it", q.ID)
	case e.Question != q.ID:
		return effect{}, fmt.Errorf("the open question is %s, not %q", q.ID, e.Question)
	case act == event.Outcome && Point(q.Point) != AtRecovery:
		return effect{}, fmt.Errorf("question %s is not about a call with an unknown outcome: approve, deny or answer it", q.ID)
	case act == event.Answer && blank(e.Text):
		return effect{}, errors.New("the answer is empty")
	default:
		derived = s.about(q.call)
		derived.Question = q.ID
	}
	return effect{derived: derived, apply: func() {
		if q := s.question; q != nil && q.child != nil {
			s.passOn(q, e)
		} else {
			s.reply = e
		}
	}}, nil
}

// obeyOnReply carries out the outcome at user_reply. A refused reply changes
// nothing. Under a stop an approval lapses, while a denial stands.
func (s *State) obeyOnReply(o outcome) {
	reply, q := s.reply, s.question
	s.reply = nil
	switch {
	case o.run.Decision == Abort:
		s.setQuestion(nil)
		s.abort(o.run)
		return
	case o.refusal != nil && o.run.Decision == Continue:
		if q != nil {
			refused := facts.RefusedReply{Person: *reply.Person, Time: reply.Time}
			for _, v := range only(o.enforced, Refuse) {
				refused.Reasons = addText(refused.Reasons, v.Reason)
			}
			q.Refused = append(q.Refused, refused)
		}
		s.stop = s.stopAgain(o.refusal.Message)
		return
	}
	s.setQuestion(nil)
	if s.ending != nil {
		s.become(Finalizing)
	} else {
		s.become(Running)
	}
	if o.refusal == nil && (o.run.Decision != Block || reply.Person.Act == event.Deny) {
		s.takeReplyOfPerson(reply, q, o.run.Decision == Continue)
	}
	if o.run.Decision != Continue {
		s.end(AtUserReply, o.run)
	}
}

func (s *State) takeReplyOfPerson(reply *event.Event, q *question, goingOn bool) {
	s.compact = s.compact || reply.Compact
	switch reply.Person.Act {
	case event.Reopen:
		s.reopen(reply.Text, reply.Images)
	case event.Approve:
		if goingOn {
			s.noteApproval(q, reply, true)
			s.approve(q)
		}
	case event.Outcome:
		if s.finish(q.call, reply); q.rest.Decision == Finalize {
			s.end(AtRecovery, q.rest)
		}
	case event.Deny:
		s.noteApproval(q, reply, false)
		if Point(q.Point).hasItem() {
			s.turnDown(q, reasonDenied, textDenied(reply.Text))
		} else {
			s.end(Point(q.Point), Verdict{Decision: Block, Rule: q.asked.Rule, Reason: reasonDenied, Message: textDenied(reply.Text)})
		}
	case event.Answer:
		s.hear(reply.Text)
		if q.passedBy(event.Answer) {
			s.approve(q)
		} else if Point(q.Point).hasItem() {
			s.turnDown(q, reasonDropped, textAnswered)
			s.dropUnstarted(reasonDropped, textAnswered)
		}
	}
}

// approve lets the point be decided again without the question. A budget is
// granted only if nothing but questions stood in the way.
func (s *State) approve(q *question) {
	approved := s.approvalsFor(q.call)
	*approved = append(*approved, q.grounds...)
	if Point(q.Point) == AtBudget && q.rest.Decision == Finalize {
		s.end(AtBudget, q.rest)
	}
}

// turnDown refuses the item of a question. The point's other verdicts hold.
func (s *State) turnDown(q *question, reason, why string) {
	s.refuse(Point(q.Point), q.call, reason, why)
	if q.rest.Decision == Finalize {
		s.end(Point(q.Point), q.rest)
	}
}

func (s *State) noteApproval(q *question, reply *event.Event, approved bool) {
	for _, ask := range q.Asks {
		s.facts.Approvals = append(s.facts.Approvals, facts.Approval{
			Rule: ask.Rule, Reason: ask.Reason, Point: q.Point, Call: reply.Call,
			Person: *reply.Person, Approved: approved, Time: reply.Time,
		})
	}
}

// reopen goes on from where the run stopped. With words, the model hears them
// before anything else is started.
func (s *State) reopen(words string, images []model.Image) {
	if Status(s.stopped.Status) == Cancelled {
		s.notes = addText(s.notes, textInterrupted)
	}
	switch {
	case blank(words):
	case s.phase == phaseDone:
		s.beginTurn(words)
		s.hear(words, images...)
	case s.phase == phaseTools:
		s.hear(words, images...)
		s.shelveChild()
		s.dropUnstarted(reasonDropped, textAnswered)
	default:
		s.hear(words, images...)
		if s.phase == phaseModel || s.phase == phaseAnswer || s.phase == phaseReview {
			s.enter(phaseGate)
		}
	}
}
