package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reins/reins/internal/clip"
	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/opaque"
	"github.com/reins/reins/internal/prompt"
	"github.com/reins/reins/model"
	"github.com/reins/reins/taskstate"
	"github.com/reins/reins/tool"
)

// Outcome is what came of a piece of [Work].
type Outcome struct {
	// Reply is for a model call, and Result for a tool's.
	Reply  model.Reply
	Result tool.Result
	// Err is the model's or the tool's failure.
	Err error
	// Unknown says that the work was cut off or lost. A tool's call then goes to
	// the recovery point, and a model call is handed out again.
	Unknown bool

	firstChunk time.Duration
}

// Report records the outcome of work, durably. Only the first report of a piece
// counts; a later one does nothing. Work can be reported to a Run opened anew, as
// long as that happens before its first [Run.Next].
func (r *Run) Report(ctx context.Context, work string, o Outcome) error {
	return r.locked(func() error {
		if _, err := r.hold(ctx); err != nil {
			return err
		}
		a, err := r.state.Awaited(work)
		if err != nil {
			return badInput("run %s: %w", r.id, err)
		}
		var e *event.Event
		switch {
		case a.Kind == taskstate.RunTool:
			e = r.engine.toolEvent(o)
		case a.Kind == taskstate.CallModel && !o.Unknown:
			e = r.engine.modelEvent(r.request(a.Request), o)
		default:
			return nil
		}
		e.Work = work
		if err := r.record(e); err != nil {
			return err
		}
		return r.conclude(ctx)
	})
}

// conclude commits, together with what must not be parted from the last event:
// the decision on a person's reply, and a stop.
func (r *Run) conclude(ctx context.Context) error {
	for actions := r.state.Next(); len(actions) > 0; actions = r.state.Next() {
		var err error
		switch a := actions[0]; {
		case a.Point == taskstate.AtUserReply:
			err = r.decide(a.Point)
		case a.Kind == taskstate.Record && opaque.Open(a.Event).Type == event.Stopped:
			err = r.record(opaque.Open(a.Event))
		default:
			return r.commit(ctx)
		}
		if err != nil {
			return err
		}
	}
	return r.commit(ctx)
}

func (e *Engine) toolEvent(o Outcome) *event.Event {
	if o.Unknown {
		return bare(event.ToolLost)
	}
	finished := bare(event.ToolFinished)
	finished.Text, finished.Artifacts = e.clean(o.Result.Text), e.cleanAll(o.Result.Artifacts)
	if o.Err != nil {
		finished.Failed = true
		finished.Text = strings.TrimSpace(e.clean(o.Err.Error()) + "\n" + finished.Text)
	}
	size, limit := len(finished.Text), e.config.Limits.MaxResultBytes
	for _, image := range o.Result.Images {
		size += len(image.Data)
		if len(image.Data) > 0 {
			finished.Images = append(finished.Images, model.Image{MediaType: e.clean(image.MediaType), Data: image.Data})
		}
	}
	switch {
	case size <= limit:
	case finished.Failed:
		finished.Text, finished.Images = clip.Middle(finished.Text, limit/2), nil
	default:
		finished.Failed, finished.Images = true, nil
		finished.Text = fmt.Sprintf("The tool ran, but its result of %d bytes is over the limit of %d. Ask for less at a time.", size, limit)
	}
	return finished
}

func (e *Engine) modelEvent(req model.Request, o Outcome) *event.Event {
	if m, ok := errors.AsType[malfunctionError](o.Err); ok {
		return &event.Event{Envelope: event.Envelope{Type: event.Malfunctioned}, Content: event.Content{Text: e.clean(m.Error())}}
	}
	reply, ev := o.Reply, bare(event.ModelReplied)
	size := prompt.ReplyBytes(reply)
	failure := modelFailure(o.Err)
	switch {
	case size > req.MaxBytes:
		failure, reply.Text = &model.Error{Kind: model.Protocol, Message: fmt.Sprintf("the reply is longer than %d bytes", req.MaxBytes)}, ""
	case failure == nil && len(reply.Calls) > req.MaxCalls:
		failure = &model.Error{Kind: model.Protocol, Message: fmt.Sprintf("the reply has more than %d calls", req.MaxCalls)}
	}
	if failure == nil || size > 0 || reply.Usage != (model.Usage{}) {
		ev.Usage = usage(req, reply.Usage, size)
		ev.Cost = e.config.Prices.of(ev.Usage)
	}
	ev.Text = e.clean(cmp.Or(reply.Text, reply.Refusal))
	if failure != nil {
		ev.Type, ev.Error = event.ModelFailed, clip.Line(e.clean(failure.Message), 1000)
		ev.Failure = &event.Failure{
			Kind: failure.Kind, Status: failure.Status, Transient: failure.Transient(), RetryAfterMS: failure.RetryAfter.Milliseconds(),
		}
		return ev
	}
	ev.Response = &event.Response{
		ID: event.Plain(e.clean(reply.ID)), Model: event.Plain(e.clean(reply.Model)), Stop: model.Stop(event.Plain(string(reply.Stop))),
		RawStop: event.Plain(e.clean(reply.RawStop)), FirstChunkMS: o.firstChunk.Milliseconds(),
	}
	ev.Reasoning, ev.Echo = e.clean(reply.Reasoning), compactJSON([]byte(e.clean(string(reply.Echo))))
	for _, c := range reply.Calls {
		ev.Calls = append(ev.Calls, model.Call{
			ID: e.clean(c.ID), Name: e.clean(c.Name), Arguments: e.clean(c.Arguments), Echo: compactJSON(c.Echo),
		})
	}
	return ev
}

var errorKinds = []model.ErrorKind{
	model.Network, model.RateLimit, model.Server, model.ContextOverflow, model.TooLarge,
	model.Quota, model.Auth, model.Filtered, model.Protocol, model.BadRequest,
}

func modelFailure(err error) *model.Error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*model.Error](err); ok && slices.Contains(errorKinds, failure.Kind) {
		return failure
	}
	return &model.Error{Kind: model.Server, Message: err.Error(), Permanent: true}
}

// usage returns the provider's count, or else an estimate, so that a budget holds
// either way.
func usage(req model.Request, given model.Usage, replyBytes int) model.Usage {
	u := given
	for _, n := range []*int{&u.InputTokens, &u.OutputTokens, &u.TotalTokens, &u.CacheReadTokens, &u.CacheWriteTokens, &u.ReasoningTokens} {
		*n = min(max(*n, 0), math.MaxInt32/2)
	}
	if u.InputTokens+u.OutputTokens+u.TotalTokens == 0 {
		u = model.Usage{InputTokens: prompt.Tokens(prompt.RequestBytes(req)), OutputTokens: prompt.Tokens(replyBytes), Estimated: true}
	}
	u.TotalTokens = max(u.TotalTokens, u.InputTokens+u.OutputTokens)
	return u
}

// compactJSON returns text in the form in which it is stored, or nil if it is
// not JSON.
func compactJSON(text []byte) json.RawMessage {
	var b bytes.Buffer
	if len(text) == 0 || json.Compact(&b, bytes.ToValidUTF8(text, []byte("\ufffd"))) != nil || b.String() == "null" {
		return nil
	}
	return b.Bytes()
}
