package engine

import (
	"context"
	"errors"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/model"
	"github.com/reins/reins/taskstate"
)

// Relay serves one request of a chat client, on a run that was started with a
// [Client]. It takes what the conversation adds, the results of the last calls and the
// user's new words, and drives the run until there are calls for the client or it
// stops. The reply has those calls, or else the answer; with neither, the result says
// why.
//
// The model is sent the run's own history. A client that rewrites its copy is
// recorded as doing so, and one that repeats a request gets the same reply.
//
// Relay reopens only a run that has completed, or that a failure of the model has
// blocked. When ctx ends it returns, and the run stays as it is.
func (r *Run) Relay(ctx context.Context, c Client) (model.Reply, Result, error) {
	if !r.Result().Client {
		return model.Reply{}, r.Result(), badInput("run %s was not started by a client", r.id)
	}
	conversation, heard := r.engine.cleanMessages(c.Messages), true
	listen := func() (err error) {
		heard, err = r.listen(ctx, c, conversation)
		return err
	}
	result, err := r.drive(ctx, c.Extra, listen)
	if err == nil && !heard && result.Status == taskstate.Completed {
		result, err = r.drive(ctx, c.Extra, listen)
	}
	if err != nil {
		return model.Reply{}, r.Result(), err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reply, _ := r.lastReply()
	if len(reply.Calls) == 0 && !result.Status.Stopped() {
		return reply, result, errors.Join(errInterrupted, ctx.Err())
	}
	return reply, result, nil
}

var errInterrupted = errors.New("the request was interrupted")

// lastReply returns what the client is told now, with the work of each call.
func (r *Run) lastReply() (reply model.Reply, work []string) {
	reply.Usage, reply.Stop = r.chat.usage, model.StopEnd
	if r.state.Status().Stopped() {
		result := r.result(r.id)
		if reply.Text = result.Answer; r.chat.stop == model.StopLength && result.Status == taskstate.Completed && !result.Partial {
			reply.Stop = model.StopLength
		}
		return reply, nil
	}
	for _, a := range r.state.Next() {
		if a.Kind == taskstate.RunTool && r.callByID(a.CallID).Tool.Client {
			reply.Calls = append(reply.Calls, model.Call{ID: event.ClientCallID(r.id, a.CallID), Name: a.Tool, Arguments: string(a.Arguments)})
			reply.Stop, work = model.StopCalls, append(work, a.Work)
		}
	}
	if s := r.facts().State; len(work) > 0 && !s.Configured.Setup.HoldText {
		reply.Text = s.BatchText
	}
	return reply, work
}

// listen records what a conversation adds to the run. It leaves all of it unheard if
// there are words for a run that is writing its closing answer.
func (r *Run) listen(ctx context.Context, c Client, conversation []model.Message) (heard bool, err error) {
	if err := r.takeOver(ctx); err != nil {
		return false, err
	}
	reply, work := r.lastReply()
	s := r.chat.compare(conversation)
	s.checkAgainst(reply)
	words, images := s.newWords()

	in := Input{Kind: Message, Text: words, By: r.facts().State.Started.Run.User}
	result := r.result(r.id)
	retry := result.Status == taskstate.Blocked && result.Error != nil
	switch {
	case retry && words == "":
		in.Kind = Resume
	case retry, result.Status == taskstate.Completed && words != "":
	case result.Status.Stopped():
		return true, nil
	case result.Status == taskstate.Finalizing && words != "":
		return false, nil
	}
	outcomes, err := resultsFor(s, reply.Calls, words != "")
	if err != nil {
		return false, err
	}
	if err := r.equip(c); err != nil {
		return false, err
	}
	if result.Status.Stopped() {
		if err := r.recordInput(ctx, in, images); err != nil || r.state.Status().Stopped() {
			return true, err
		}
		return true, r.noteSent(s, reply)
	}
	if err := r.noteSent(s, reply); err != nil {
		return true, err
	}
	for i, o := range outcomes {
		if err := r.report(ctx, work[i], o); err != nil {
			return true, err
		}
	}
	if words != "" {
		return true, r.recordInput(ctx, in, images)
	}
	return true, nil
}

// resultsFor returns the outcome of each call, or none if the client has yet to get
// the calls. One that it has moved on from may or may not have run.
func resultsFor(s *sending, calls []model.Call, movedOn bool) (outcomes []Outcome, err error) {
	missing, received := "", false
	for _, c := range calls {
		result, ok := s.resultOf(c.ID)
		o := outcomeOf(result)
		if o.Unknown = !ok; !ok {
			missing = c.ID
		}
		outcomes, received = append(outcomes, o), received || ok || s.hasCall(c.ID)
	}
	switch {
	case missing == "" || movedOn:
		return outcomes, nil
	case received:
		return nil, badInput("the call %s has no result; send a tool message for each call", missing)
	}
	return nil, nil
}

// noteSent records a conversation, unless it is the last one again.
func (r *Run) noteSent(s *sending, reply model.Reply) error {
	if s.repeated() {
		return nil
	}
	e := bare(event.ClientSent)
	e.Sent = &event.Sent{Messages: len(s.messages), Kept: s.kept, Rewritten: s.rewritten}
	e.Digests, e.Ignored = s.digests[s.kept:], s.ignored(reply)
	return r.record(e)
}
