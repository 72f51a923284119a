package taskstate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/internal/jsonvalue"
	"github.com/reins/reins/model"
)

// call is a call of the open batch.
type call struct {
	*facts.Call
	// modelID is the id that the model gave, and wireID the one it gets back.
	modelID, wireID string
	// work identifies the latest attempt.
	work     string
	approved []ground
}

// callLog is what a run remembers of its calls beyond their observations.
type callLog struct {
	count int
	// wireIDs and artifacts hold those seen so far.
	wireIDs, artifacts map[string]bool
	// signature is that of the latest batch.
	signature string
	// turnStart is the position of the turn's first observation.
	turnStart int
	repeats   repeatLog
}

// openBatch takes the calls of a reply. None of a truncated reply runs: even
// those that look whole were planned together with the rest.
func (s *State) openBatch(message model.Message, calls []model.Call, truncated bool) {
	s.batch, s.facts.Batch, s.facts.BatchText, s.carried = nil, nil, message.Text, ""
	var signature strings.Builder
	for i, asked := range calls {
		c := s.newCall(i, asked)
		s.batch, s.facts.Batch = append(s.batch, c), append(s.facts.Batch, c.Call)

		signature.WriteString(c.Signature)

		// Providers reject a history with unreadable arguments or an odd name,
		// even though they sent them.
		asked.ID = c.wireID
		if c.Unreadable != nil || len(c.Arguments) == 0 {
			asked.Arguments = "{}"
		}
		asked.Name = wireName(asked.Name)
		message.Calls = append(message.Calls, asked)
	}
	if signature.String() != s.calls.signature {
		s.calls.signature, s.facts.IdenticalBatches = signature.String(), 0
	}
	s.facts.IdenticalBatches++
	s.recallBatch(signature.String())
	s.history.Add(message)
	s.enter(phaseTools)
	if truncated {
		s.dropUnstarted(reasonTruncated, textTruncatedCall)
	}
}

func wireName(name string) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name[:min(len(name), 64)]), "unnamed")
}

func (s *State) newCall(index int, asked model.Call) *call {
	s.calls.count++
	c := &call{modelID: event.Plain(asked.ID), wireID: asked.ID, Call: &facts.Call{
		ID: "c" + strconv.Itoa(s.calls.count), Index: index, Name: asked.Name, Tool: s.toolOfStep(asked.Name),
	}}
	if c.Arguments, c.Unreadable = jsonvalue.Arguments(asked.Arguments, s.limits.MaxJSONDepth); c.Unreadable == nil {
		c.Canonical, c.Unreadable = jsonvalue.Marshal(c.Arguments)
	}
	written := string(c.Canonical)
	if c.Unreadable != nil {
		written = asked.Arguments
	}
	sum := sha256.Sum256([]byte(strconv.Quote(c.Name) + written))
	c.Signature = string(sum[:])
	// Nine letters and digits is the one form of id that every provider takes.
	for n := s.calls.count; c.wireID == "" || s.calls.wireIDs[c.wireID]; n++ {
		c.wireID = fmt.Sprintf("r%08d", n)
	}
	s.calls.wireIDs[c.wireID] = true
	return c
}

func (s *State) first(stage facts.Stage) *call {
	if i := slices.IndexFunc(s.batch, func(c *call) bool { return c.Stage == stage }); i >= 0 {
		return s.batch[i]
	}
	return nil
}

func (s *State) running() []*call {
	return slices.DeleteFunc(slices.Clone(s.batch), func(c *call) bool { return c.Stage != facts.Running })
}

// sociable reports whether the call can run beside others like it. A sub-agent
// cannot, since it shares the run's budget and its one open question.
// A client gets all the calls of a reply at once.
func (c *call) sociable() bool { return c.Tool.Client || !c.Changes() && !c.Tool.Agent }

// dueInFlight returns what the started calls need: company, if they only read
// and so does the next; their results; and then a decision on each result.
func (s *State) dueInFlight() (duty, bool) {
	if c := s.first(facts.Running); c != nil {
		if next := s.first(facts.Admitted); next != nil && c.sociable() && next.sociable() {
			return duty{event: event.ToolStarted, call: next}, true
		}
		return duty{event: event.ToolFinished}, true
	}
	if c := s.first(facts.Finished); c != nil {
		return duty{event: event.Decided, point: AtAfterTool, call: c}, true
	}
	return duty{}, false
}

// dueInBatch starts a call only when every call of the batch has been judged.
func (s *State) dueInBatch() duty {
	if c := s.first(facts.Lost); c != nil {
		return duty{event: event.Decided, point: AtRecovery, call: c}
	}
	if c := s.first(facts.Pending); c != nil {
		if s.exhausted() != "" {
			return decide(AtBudget)
		}
		return duty{event: event.Decided, point: AtBeforeTool, call: c}
	}
	return duty{event: event.ToolStarted, call: s.first(facts.Admitted)}
}

// about returns the derived fields of an event about c, which may be nil.
func (s *State) about(c *call) event.Derived {
	derived := s.position()
	if c != nil {
		derived.Call = c.ID
		if c.Tool != nil {
			derived.Tool = c.Name
		}
	}
	return derived
}

func (s *State) onCallRejected(e *event.Event, c *call) effect {
	return effect{derived: s.about(c), apply: func() { s.leaveUnrun(c, e.Problem, e.Text) }}
}

func (s *State) onToolStarted(c *call) effect {
	derived := s.about(c)
	derived.Work, derived.Attempt = s.nextWork(), c.Attempts+1
	derived.ModelCall, derived.Effect, derived.Child = c.modelID, c.Tool.Effect, s.childOf(c)
	return effect{derived: derived, apply: func() {
		s.works++
		if c.Attempts == 0 {
			s.facts.ToolsRun++
			s.spent.totals.ToolCalls++
		}
		c.Stage, c.Attempts, c.work, c.approved = facts.Running, derived.Attempt, derived.Work, nil
	}}
}

// callOutcome returns the running call that e is about, and e's derived fields.
func (s *State) callOutcome(e *event.Event) (*call, event.Derived, error) {
	for _, c := range s.running() {
		if c.work == e.Work {
			derived := s.about(c)
			derived.Work, derived.Child = c.work, s.childOf(c)
			return c, derived, nil
		}
	}
	return nil, event.Derived{}, fmt.Errorf("%s: no call is running as %q", e.Type, e.Work)
}

func (s *State) onToolOutcome(e *event.Event) (effect, error) {
	c, derived, err := s.callOutcome(e)
	if err != nil {
		return effect{}, err
	}
	derived.Reported = c.Tool.Client && e.Type == event.ToolFinished
	return effect{derived: derived, apply: func() {
		if e.Type == event.ToolLost {
			c.Stage = facts.Lost
			s.revokeCalls()
			return
		}
		s.finish(c, e)
	}}, nil
}

// revokeCalls has every unstarted call judged again, against the tools that are
// configured now.
func (s *State) revokeCalls() {
	for _, c := range s.batch {
		if c.Stage != facts.Admitted && c.Stage != facts.Pending {
			continue
		}
		c.Stage = facts.Pending
		if tool := s.toolOfStep(c.Name); tool != nil || c.Attempts == 0 {
			c.Tool = tool
		}
	}
}

// dropUnstarted gives every call that is yet to start a result that says why it
// will not.
func (s *State) dropUnstarted(reason, why string) {
	for _, c := range s.batch {
		if c.Stage == facts.Pending || c.Stage == facts.Admitted {
			s.leaveUnrun(c, reason, why)
		}
	}
}
