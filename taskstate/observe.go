package taskstate

import (
	"slices"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/model"
)

func (s *State) observation(c *call, status, result string) *facts.Observation {
	return &facts.Observation{Call: c.Call, Status: status, Result: result, Step: s.spent.steps, Turn: s.facts.Turn, Time: s.now}
}

// finish takes a tool's result, which stays out of sight until after_tool has
// passed it.
func (s *State) finish(c *call, e *event.Event) {
	status := facts.OK
	if e.Failed {
		status = facts.Error
	}
	c.Stage, c.Observation = facts.Finished, s.observation(c, status, e.Text)
	c.Observation.Images = e.Images
	for _, path := range e.Artifacts {
		if !s.calls.artifacts[path] {
			s.calls.artifacts[path] = true
			s.facts.Artifacts = append(s.facts.Artifacts, path)
		}
	}
}

// leaveUnrun closes a call without a result. One that was started before is
// never passed off as not run.
func (s *State) leaveUnrun(c *call, why string) {
	if c.Attempts > 0 {
		c.Observation = s.observation(c, facts.Unknown, textUnknownOutcome+" "+why)
	} else {
		c.Observation = s.observation(c, facts.Refused, why)
	}
	s.settle(c)
}

// settle makes a call's observation final. Observations enter the state in call
// order, so one may wait for those before it; the last closes the batch.
func (s *State) settle(c *call) {
	c.Stage = facts.Done
	for _, c := range s.batch {
		if c.Stage < facts.Done {
			return
		}
		if c.Stage == facts.Done {
			s.observe(c)
		}
	}
	s.closeBatch()
}

func (s *State) observe(c *call) {
	f, o := &s.facts, c.Observation
	c.Stage = facts.Observed
	f.Observations = append(f.Observations, o)
	if c.Attempts > 0 {
		f.Counts[c.Name]++
		for _, label := range c.Tool.Labels {
			f.Labels = addText(f.Labels, label)
		}
	}
	switch o.Status {
	case facts.OK:
		f.CanFinalize, f.ErrorsInRow = true, 0
	case facts.Error:
		f.Failures = append(f.Failures, o)
		f.ErrorsInRow++
	}
	s.history.Add(model.Message{Role: model.RoleTool, CallID: c.wireID, Text: resultForModel(o)})
}

func (s *State) closeBatch() {
	results := s.facts.Observations[len(s.facts.Observations)-len(s.batch):]
	s.facts.LastResults, s.batch = slices.Clip(results), nil
	if slices.ContainsFunc(results, func(o *facts.Observation) bool { return o.Status == facts.Error }) {
		s.enter(phaseToolError)
	} else {
		s.enter(phaseGate)
	}
}
