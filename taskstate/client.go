package taskstate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/internal/jsonvalue"
	"github.com/reins/reins/model"
)

// onClientSent marks the run as a chat. What a conversation adds to it comes
// in events of its own, and what it rewrites is only noted.
func (s *State) onClientSent(e *event.Event) (effect, error) {
	if e.Sent == nil || !s.facts.Started.Run.Client {
		return effect{}, errors.New("client_sent: it describes nothing, or the run has no client")
	}
	return effect{derived: s.position(), apply: func() { s.chat = true }}, nil
}

// yieldToWords gives up the step that a chat's user has spoken past: what the client is
// sent next is its reply to those words.
func (s *State) yieldToWords() {
	switch s.phase {
	case phaseTools:
		s.dropUnstarted(reasonDropped, textAnswered)
	case phaseModel:
		s.enter(phaseGate)
	}
}

// checkPairs returns an error unless the results of each message's calls follow it,
// and no others do.
func checkPairs(conversation []model.Message) error {
	var open []model.Call
	for _, m := range conversation {
		i := slices.IndexFunc(open, func(c model.Call) bool { return c.ID == m.CallID })
		switch {
		case m.Role == model.RoleTool && i < 0:
			return fmt.Errorf("the result for %.80q follows no call with that id", m.CallID)
		case m.Role == model.RoleTool:
			open = slices.Delete(open, i, i+1)
		case len(open) > 0:
			return fmt.Errorf("the call %.80q has no result", open[0].ID)
		case m.Role == model.RoleAssistant:
			open = slices.Clone(m.Calls)
		case m.Role != model.RoleUser:
			return fmt.Errorf("a conversation has no place for the role %.20q", m.Role)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the call %.80q has no result", open[0].ID)
	}
	return nil
}

// importNext takes in the conversation up to the end of its next batch. Those calls
// are past judging, but they count, and their results must pass after_tool.
func (s *State) importNext() {
	for len(s.backlog) > 0 {
		m := s.backlog[0]
		s.backlog = s.backlog[1:]
		if m.Role == model.RoleUser {
			s.facts.Turnwise, s.calls.turnStart = facts.Turnwise{}, len(s.facts.Observations)
			s.hear(m.Text, m.Images...)
			continue
		}
		s.tellUnread()
		said := model.Message{Role: model.RoleAssistant}
		if !blank(m.Text) {
			said.Text = m.Text
			s.say(model.RoleAssistant, m.Text)
		}
		if len(m.Calls) > 0 {
			s.importBatch(said, m.Calls)
			return
		}
		if said.Text != "" {
			s.history.Add(said)
		}
	}
	s.enter(phaseGate)
}

func (s *State) importBatch(said model.Message, calls []model.Call) {
	results := slices.Clone(s.backlog[:len(calls)])
	s.backlog, s.importing = s.backlog[len(calls):], true
	calls = slices.Clone(calls)
	for i, c := range calls {
		if _, err := jsonvalue.Arguments(c.Arguments, s.limits.MaxJSONDepth); err != nil {
			calls[i].Arguments = "{}"
		}
	}
	s.openBatch(said, calls, false)
	for i, c := range s.batch {
		if c.Tool == nil || !c.Tool.Client {
			c.Name = wireName(c.Name)
			c.Tool = &event.Tool{Tool: model.Tool{Name: c.Name}, Effect: "external", Client: true}
		}
		at := slices.IndexFunc(results, func(m model.Message) bool { return m.CallID == calls[i].ID })
		c.Attempts = 1
		s.facts.ToolsRun++
		s.finish(c, &event.Event{Envelope: event.Envelope{Failed: results[at].Failed}, Content: event.Content{Text: results[at].Text}})
		results = slices.Delete(results, at, at+1)
	}
}
