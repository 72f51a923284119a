package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/reins/reins/model"
)

// assembler builds a reply from chunks, within limits.
type assembler struct {
	limits limits
	emit   func(model.Delta) // may be nil
	size   int64             // bytes counted against the limit

	id, model, stop          string
	text, reasoning, refusal strings.Builder
	calls                    []*call
	usage                    usage
	echo                     echoBuilder

	// ended says that a finish reason has come, and nothing more after it.
	ended bool
	// choice is the index of the choice being followed, once one has come.
	// Only one is asked for, so any other is an alternative.
	choice *count
	// whole is the latest whole message. A stream may repeat the message so far
	// beside each delta, so it counts only if no delta says anything.
	whole *delta
	// other is the first chunk without choices, to explain a reply with none.
	other []byte
}

// add takes the next chunk. What an error chunk carries besides is kept.
func (a *assembler) add(data []byte) error {
	var c chunk
	if json.Unmarshal(data, &c) != nil {
		return unusable(data)
	}
	a.id = cmp.Or(a.id, label(c.ID))
	a.model = cmp.Or(a.model, label(c.Model))
	if c.Groq != nil {
		a.usage.update(c.Groq.Usage)
		a.echo.fromGroq = true
	}
	if len(c.Choices) == 0 && a.other == nil {
		a.other = data
	}
	for _, ch := range c.Choices {
		if err := a.addChoice(ch); err != nil {
			return err
		}
	}
	a.usage.update(c.Usage)

	if err := c.failure(data); err != nil {
		return cmp.Or(a.flush(), err)
	}
	return nil
}

func (a *assembler) addChoice(ch choice) error {
	if a.choice == nil {
		a.choice = new(ch.Index)
	}
	if ch.Index != *a.choice {
		return nil
	}
	a.usage.update(ch.Usage)
	a.stop = nextStop(a.stop, label(ch.FinishReason))
	a.whole = cmp.Or(ch.Message, a.whole)
	before := a.size
	if ch.Delta != nil {
		if err := a.addDelta(ch.Delta, false); err != nil {
			return err
		}
	}
	a.ended = a.stop != "" && (ch.FinishReason != "" || a.ended && a.size == before)
	return nil
}

// addDelta takes a part of the message, or all of it if whole is set.
func (a *assembler) addDelta(d *delta, whole bool) error {
	var reasoningContent text
	if d.ReasoningContent != nil {
		reasoningContent = *d.ReasoningContent
		a.echo.reasoningContent = true
	}
	// Providers repeat the same reasoning under several of these names.
	detailText, detailBytes := a.echo.addDetails(d.ReasoningDetails)
	reasoning := cmp.Or(string(cmp.Or(reasoningContent, d.Reasoning, d.ReasoningText)), d.Content.reasoning, detailText)
	refusal := cmp.Or(string(d.Refusal), d.Content.refusal)

	n := len(d.Content.text) + max(len(reasoning), len(detailText)) + len(refusal) + detailBytes + len(d.ExtraContent)
	if err := a.charge(n); err != nil {
		return err
	}
	if len(d.ExtraContent) > 0 {
		a.echo.extraContent = d.ExtraContent
	}
	a.refusal.WriteString(refusal)
	if reasoning != "" {
		a.reasoning.WriteString(reasoning)
		a.send(model.Delta{Reasoning: reasoning})
	}
	if d.Content.text != "" {
		a.text.WriteString(d.Content.text)
		a.send(model.Delta{Text: d.Content.text})
	}
	return a.addCalls(d, whole)
}

func (a *assembler) charge(n int) error {
	if a.size += int64(n); a.size > a.limits.bytes {
		return a.limits.tooLong()
	}
	return nil
}

func (a *assembler) send(d model.Delta) {
	if a.emit != nil {
		a.emit(d)
	}
}

// flush takes the whole message if the deltas have said nothing.
func (a *assembler) flush() error {
	if a.whole == nil || a.size > 0 {
		return nil
	}
	return a.addDelta(a.whole, true)
}

// finish says whether the chunks of a whole response make a usable reply.
func (a *assembler) finish() error {
	if a.choice == nil {
		return unusable(a.other)
	}
	if err := a.flush(); err != nil {
		return err
	}
	return checkStop(a.stop, len(a.calls) > 0)
}

// reply returns what has been assembled so far, its echoes signed by author.
func (a *assembler) reply(author string) model.Reply {
	r := model.Reply{
		Text:      a.text.String(),
		Reasoning: a.reasoning.String(),
		Refusal:   a.refusal.String(),
		Echo:      a.echo.build(author, a.reasoning.String()),
		Stop:      stopOf(a.stop),
		RawStop:   a.stop,
		Usage:     a.usage.tokens(),
		ID:        a.id,
		Model:     a.model,
	}
	for _, c := range a.calls {
		r.Calls = append(r.Calls, model.Call{
			ID:        c.id,
			Name:      c.name,
			Arguments: c.arguments.String(),
			Echo:      echo{ExtraContent: json.RawMessage(c.extraContent)}.encode(author),
		})
	}
	return r
}

// label cuts a name to a length that no honest one reaches.
func label(t text) string { return clip(string(t), 256) }
