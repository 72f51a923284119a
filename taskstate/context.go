package taskstate

import (
	"fmt"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/prompt"
	"github.com/reins/reins/model"
)

// fitting is what has been done, and is yet to be, to make a step's request fit.
type fitting struct {
	// resent are the kinds of failure that have had their resend.
	resent []model.ErrorKind
	// remedy is the change that a provider's rejection calls for.
	remedy string
	// rejected is the size of a prompt that the provider found too long.
	rejected   int
	summarised bool
}

func (s *State) sizes() event.Sizes {
	sizes := event.Sizes{Instructions: len(s.facts.Configured.Instructions), Tools: s.toolBytes}
	sizes.Results, sizes.Messages = s.history.Bytes()
	return sizes
}

// room returns the size that the prompt should keep to, or 0 for any.
func (s *State) room() int {
	room := prompt.Bytes(s.limits.ContextTokens)
	if smaller := s.step.fit.rejected * 2 / 3; smaller > 0 && (room == 0 || smaller < room) {
		return smaller
	}
	return room
}

func (s *State) summaryBytes() int {
	if room := s.room(); room > 0 {
		return room * 3 / 4
	}
	return s.sizes().Total()
}

// aboutToSend reports whether a step's request is being made ready. Apply then
// takes any compaction, or none: what fits rests on estimates, which a later
// version may make differently, and no decision depends on it.
func (d duty) aboutToSend() bool {
	return d.event == event.Compacted ||
		d.event == event.ModelStarted && (d.purpose == model.ForStep || d.purpose == model.ForSummary)
}

// dueToSend gives up what is cheapest first: old results, then old steps for a
// summary, and only then recent results.
func (s *State) dueToSend() duty {
	h, fit := &s.history, s.step.fit
	size, room := s.sizes().Total(), s.room()
	over := room > 0 && size > room
	// A summary costs a call, so it has to be asked for or to save much.
	worthSummary := func() bool {
		old := h.OldBytes()
		lastHope := size >= fit.rejected && fit.rejected > 0 && !h.CanSqueeze()
		return old > 0 && !fit.summarised && (s.compact || old >= size/4 || lastHope)
	}
	switch {
	case fit.remedy != "":
		return duty{event: event.Compacted, how: fit.remedy}
	case over && h.CanShrink():
		return duty{event: event.Compacted, how: event.ShrinkOld}
	case (over || s.compact) && worthSummary():
		return duty{event: event.ModelStarted, purpose: model.ForSummary, notBefore: s.step.retryAt}
	case over && h.CanSqueeze():
		return duty{event: event.Compacted, how: event.SqueezeRecent}
	}
	return duty{event: event.ModelStarted, purpose: model.ForStep, notBefore: s.step.retryAt}
}

func (s *State) onCompacted(e *event.Event) (effect, error) {
	compact := map[string]func(){
		event.ShrinkOld: s.history.Shrink, event.SqueezeRecent: s.history.Squeeze,
		event.DropImages: s.history.MakeLean, event.StrictForm: s.history.MakeStrict,
	}[e.How]
	if compact == nil {
		return effect{}, fmt.Errorf("%s: unknown way %q", e.Type, e.How)
	}
	return effect{derived: s.position(), apply: func() {
		compact()
		s.step.fit.remedy = ""
	}}, nil
}

// takeSummary settles for an outline only when the prompt does not fit without.
func (s *State) takeSummary(e *event.Event, again bool) {
	defer s.reconsider()
	if again {
		s.retryAfter(e)
		return
	}
	if room := s.room(); !blank(wholeText(e)) || room > 0 && s.sizes().Total() > room {
		s.history.Summarize(s.facts.Goal, wholeText(e))
	}
	s.step.fit.summarised, s.step.retries, s.compact = true, 0, false
}
