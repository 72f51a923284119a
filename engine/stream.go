package engine

import (
	"context"
	"time"

	"github.com/reins/reins/internal/markup"
	"github.com/reins/reins/model"
)

// stream passes the parts of one reply to the observer. A nil stream drops them.
type stream struct {
	emit     func(Event)
	splitter markup.Splitter
}

// newStream returns nil if no one is to see the reply: it is not a step's, or a
// rule may yet withhold it.
func (r *Run) newStream(ctx context.Context, w Work) *stream {
	if r.events.observer == nil || w.holdText || w.Request.Purpose != model.ForStep {
		return nil
	}
	s := &stream{emit: func(e Event) {
		if e.RunID, e.Time, e.Step = r.id, time.Now().UTC(), w.step; ctx.Err() == nil {
			r.events.emit(e)
		}
	}}
	s.splitter = markup.Splitter{Protocol: r.engine.config.TextProtocol, Emit: func(kind markup.Kind, piece string) {
		switch kind {
		case markup.Text, markup.Final:
			s.emit(Event{Kind: TextDelta, Text: piece})
		case markup.Reasoning:
			s.emit(Event{Kind: ReasoningDelta, Text: piece})
		}
	}}
	return s
}

func (s *stream) take(d model.Delta) {
	switch {
	case s == nil:
	case d.Call != nil:
		s.emit(Event{Kind: CallDelta, Text: d.Call.Arguments, Call: &Call{Name: d.Call.Name}})
	case d.Reasoning != "":
		s.emit(Event{Kind: ReasoningDelta, Text: d.Reasoning})
	default:
		s.splitter.Write(d.Text)
	}
}

func (s *stream) close() {
	if s != nil {
		s.splitter.Close()
	}
}
