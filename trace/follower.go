package trace

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/taskstate"
)

// interrupted is the error.type of what a crash or a cancel cut off.
const interrupted = "interrupted"

// follower folds one run's envelopes into spans.
type follower struct {
	tracer  *Tracer
	run     string
	agent   string
	setup   event.Setup
	traceID oteltrace.TraceID
	sampled bool

	// record is the one being folded, fresh whether its spans are to be sent, and
	// last the time of the one before.
	record journal.Record
	fresh  bool
	last   time.Time

	// root is the run's first span, and parent the one above it, if any.
	root, parent oteltrace.SpanID
	// The open spans. A stretch is the work between two stops.
	stretch, wait, finalizer, chat *span
	tools                          map[string]*span
	// chatWork is the attempt that chat has got to.
	chatWork string
}

func newFollower(t *Tracer, run string) *follower {
	return &follower{tracer: t, run: run, tools: map[string]*span{}}
}

// Record implements [journal.Follower].
func (f *follower) Record(r journal.Record, fresh bool) {
	e, err := event.Decode(r.Envelope, nil)
	if err != nil {
		return // the engine has rejected it too
	}
	f.record, f.fresh = r, fresh
	if e.Run != nil {
		if f.agent = e.Run.Agent; e.Run.Parent != "" {
			f.parent = event.SpanID(e.Run.Parent, e.Run.ParentSeq, roleWork)
		}
		f.traceID, _ = oteltrace.TraceIDFromHex(e.Run.TraceID)
		f.sampled = f.traceID.IsValid() && f.tracer.samples(f.traceID)
	}
	if e.Type == event.Resumed && f.stretch != nil {
		f.stretch.failure = interrupted
		f.endStretch(f.last)
	}
	if f.stretch == nil {
		f.beginStretch(e)
	}
	f.take(e)
	f.last = e.Time
}

func (f *follower) take(e *event.Event) {
	switch e.Type {
	case event.Configured:
		if e.Setup != nil {
			f.setup = *e.Setup
		}
		f.stretch.note("configured", e.Time, policyDigest.String(f.setup.Policy))
	case event.Decided:
		f.decided(e)
	case event.ModelStarted:
		f.modelStarted(e)
	case event.ModelReplied, event.ModelFailed:
		f.modelEnded(e)
	case event.CallRejected:
		f.stretch.note("call_rejected", e.Time, callID.String(e.Call), toolName.String(e.Tool), callProblem.String(e.Problem))
	case event.ToolStarted:
		f.toolStarted(e)
	case event.AuditStarted:
		f.auditStarted(e)
	case event.ToolFinished, event.ToolLost, event.Audited:
		f.toolEnded(e)
	case event.Compacted:
		f.stretch.note("compacted", e.Time, compactedHow.String(e.How))
	case event.Finalized:
		f.beginFinalizer(e)
		f.finalizer.set(finalizerFixed.Bool(e.Fixed))
		f.end(&f.finalizer, e.Time)
	case event.Replied, event.CancelRequested:
		if f.wait != nil && e.Person != nil {
			f.wait.set(replyKind.String(e.Person.Act))
		}
		f.end(&f.wait, e.Time)
	case event.Steered:
		f.stretch.note("steered", e.Time)
	case event.Stopped:
		f.stopped(e)
	}
}

// begin returns a span that starts at the current record.
func (f *follower) begin(role, subject string, e *event.Event, parent oteltrace.SpanID) *span {
	s := &span{
		name: strings.TrimSpace(role + " " + subject), kind: oteltrace.SpanKindInternal,
		id: event.SpanID(f.run, f.record.Seq, role), parent: parent, start: e.Time,
	}
	s.set(runID.String(f.run))
	return s
}

// end ends the span in a slot, if there is one.
func (f *follower) end(slot **span, at time.Time) {
	if s := *slot; s != nil && f.fresh && f.sampled {
		f.tracer.export(f.traceID, s, at)
	}
	*slot = nil
}

func (f *follower) beginStretch(e *event.Event) {
	f.stretch = f.begin("invoke_agent", f.agent, e, cmp.Or(f.root, f.parent))
	f.stretch.set(operationName.String("invoke_agent"), agentName.String(f.agent), conversationID.String(f.run))
	if !f.root.IsValid() {
		f.root = f.stretch.id
	}
}

func (f *follower) endStretch(at time.Time) {
	if f.chat != nil {
		f.chat.failure = interrupted
	}
	f.end(&f.chat, at)
	f.end(&f.finalizer, at)
	// A child run's spans hang under these, so they cannot wait for its end.
	for work, s := range f.tools {
		if s.child {
			delete(f.tools, work)
			f.end(&s, at)
		}
	}
	f.end(&f.stretch, at)
}

func (f *follower) stopped(e *event.Event) {
	f.stretch.set(runStatus.String(e.Status), runDecision.String(e.Decision), runRule.String(e.Rule), runReason.String(e.Reason),
		runSteps.Int(e.Step), runToolCalls.Int(e.Totals.ToolCalls), runHead.String(f.record.Hash.String()))
	switch {
	case e.ErrorKind != "":
		f.stretch.failure = string(e.ErrorKind)
	case e.Reason == taskstate.PolicyError, taskstate.Status(e.Status) == taskstate.Errored:
		f.stretch.failure = e.Reason
	}
	f.endStretch(e.Time)
	if e.Question != "" {
		f.wait = f.begin("wait_user", "", e, f.root)
		f.wait.set(questionID.String(e.Question), runRule.String(e.Rule), runReason.String(e.Reason), toolName.String(e.Tool))
	}
}

// TraceParent implements [journal.Follower].
func (f *follower) TraceParent(work string) string {
	s := f.tools[work]
	if work == f.chatWork {
		s = f.chat
	}
	if s == nil || !f.traceID.IsValid() {
		return ""
	}
	return fmt.Sprintf("00-%s-%s-%s", f.traceID, s.id, oteltrace.TraceFlags(0).WithSampled(f.sampled))
}
