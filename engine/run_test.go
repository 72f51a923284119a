package engine_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/taskstate"
	"github.com/reins/reins/tool"
)

func stored(t *testing.T, store journal.Store, id string) string {
	var text strings.Builder
	for r, err := range store.Read(t.Context(), id, 0) {
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString(string(r.Envelope) + string(r.Content) + "\n")
	}
	return text.String()
}

func TestOwnLoop(t *testing.T) {
	var b bench
	ctx := t.Context()
	e := must(engine.New(engine.Config{Tools: b.tools(), Policy: builtin()}))
	run := must(e.Start(ctx, engine.Task{Goal: "goal"}))
	report := func(id string, o engine.Outcome) {
		t.Helper()
		if err := run.Report(ctx, id, o); err != nil {
			t.Fatal(err)
		}
	}
	report(must(run.Next(ctx))[0].ID, engine.Outcome{Reply: calls("pay", `{"amount": 5}`).Reply})
	pay := must(run.Next(ctx))[0]
	if again := must(run.Next(ctx))[0]; pay.Kind != engine.RunTool || again.Kind != engine.Reconcile || again.ID != pay.ID {
		t.Errorf("a call was handed out as %+v, then as %+v", pay, again)
	}
	if _, err := must(e.Open(ctx, run.ID())).Next(ctx); !errors.Is(err, journal.ErrBusy) {
		t.Errorf("a second holder: %v", err)
	}

	// Work that is with the caller is no crash, even across a new Open.
	if err := run.Close(); err != nil {
		t.Fatal(err)
	}
	run = must(e.Open(ctx, run.ID()))
	report(pay.ID, engine.Outcome{Result: tool.Result{Text: "paid"}})
	report(pay.ID, engine.Outcome{Result: tool.Result{Text: "paid twice"}})
	if err := run.Report(ctx, "w99", engine.Outcome{}); !errors.Is(err, engine.ErrInput) {
		t.Errorf("unknown work: %v", err)
	}
	step := must(run.Next(ctx))[0]
	if got := step.Request.Messages[2].Text; got != "paid" {
		t.Errorf("the model reads %q", got)
	}
	report(step.ID, engine.Outcome{Reply: model.Reply{Text: "done"}})
	if work := must(run.Next(ctx)); len(work) > 0 || run.Result().Answer != "done" || len(b.ran) > 0 {
		t.Errorf("work %v, result %+v", work, run.Result())
	}
}

func TestReadsRunSideBySideAndOthersInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		starts := make(chan string, 5)
		b := bench{before: func(_ context.Context, name string) {
			starts <- time.Since(began).String() + " " + name
			time.Sleep(map[string]time.Duration{"ok": 2 * time.Second, "web": time.Second, "pay": time.Second}[name])
		}}
		m := plays(t, calls("ok", `{"text":"1"}`, "web", `{"text":"2"}`, "pay", `{"text":"3"}`, "pay", `{"text":"4"}`, "inbox", `{"text":"5"}`), says("done"))
		must(start(t, engine.Config{Model: m, Tools: b.tools()}).Drive(t.Context()))
		got := []string{<-starts, <-starts, <-starts, <-starts, <-starts}
		slices.Sort(got)
		for _, m := range m.requests[1].Messages[2:] {
			got = append(got, m.Text)
		}
		if diff := cmp.Diff([]string{"0s ok", "0s web", "2s pay", "3s pay", "4s inbox", "1", "2", "3", "4", "5"}, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestBackoffGrowsAndHonoursTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := func(after time.Duration) script.Reply {
			return script.Reply{Err: &model.Error{Kind: model.RateLimit, RetryAfter: after}}
		}
		m, last := plays(t, busy(0), busy(0), busy(40*time.Second), busy(time.Hour)), time.Now()
		var waits []time.Duration
		m.before = func(context.Context, model.Request) {
			waits, last = append(waits, time.Since(last).Round(time.Millisecond)), time.Now()
		}
		r := must(start(t, engine.Config{Model: m, Limits: engine.Limits{MaxAttempts: 9}}).Drive(t.Context()))
		within := func(i int, least, most time.Duration) bool { return waits[i] >= least && waits[i] <= most }
		if len(waits) != 4 || !within(1, time.Second/4, time.Second/2) || !within(2, time.Second/2, time.Second) || waits[3] != 40*time.Second {
			t.Errorf("waited %v", waits)
		}
		if r.Reason != "rate_limit" || r.Steps != 1 {
			t.Errorf("got %+v", r)
		}
	})
}

// failingStore fails the appends that fail picks, before or after storing them.
type failingStore struct {
	journal.Store
	fail func(journal.Batch) (before, after bool)
}

type failingLease struct {
	journal.Lease
	store *failingStore
}

var errDisk = errors.New("disk trouble")

func (s *failingStore) Acquire(ctx context.Context, run string) (journal.Lease, error) {
	l, err := s.Store.Acquire(ctx, run)
	if err != nil {
		return nil, err
	}
	return failingLease{l, s}, nil
}

func (l failingLease) Append(ctx context.Context, b journal.Batch) error {
	before, after := l.store.fail(b)
	if before {
		return errDisk
	}
	if err := l.Lease.Append(ctx, b); err != nil || !after {
		return err
	}
	return errDisk
}

func TestNoToolRunsWithoutItsIntentStored(t *testing.T) {
	var b bench
	broken := true
	store := &failingStore{Store: new(journal.Memory), fail: func(b journal.Batch) (bool, bool) {
		return broken && strings.Contains(string(b.Records[len(b.Records)-1].Envelope), "tool_started"), false
	}}
	var summaries int
	run := start(t, engine.Config{Model: plays(t, calls("pay", ""), says("done")), Tools: b.tools(), Store: store, Observer: func(e engine.Event) {
		if e.Kind == engine.Summary {
			summaries++
		}
		if e.Kind == engine.CallStarted && broken {
			t.Error("the observer heard of what was not stored")
		}
	}})
	if r, err := run.Drive(t.Context()); !errors.Is(err, errDisk) || r.Status != taskstate.Errored || len(b.ran) > 0 {
		t.Fatalf("%v, %s, ran %v", err, r.Status, b.ran)
	}
	broken = false
	if r := must(run.Drive(t.Context())); r.Answer != "done" || len(b.ran) != 1 || summaries != 2 {
		t.Errorf("%+v, ran %v, %d summaries", r, b.ran, summaries)
	}
}

func TestCancelOfTheContextIsAResult(t *testing.T) {
	for _, during := range []string{"hang", "stuck", "backoff"} {
		synctest.Test(t, func(t *testing.T) {
			b := bench{before: func(context.Context, string) {
				if during == "stuck" {
					time.Sleep(time.Minute)
				}
			}}
			reply := calls("hang", "")
			if during == "backoff" {
				reply = script.Reply{Err: &model.Error{Kind: model.RateLimit, RetryAfter: time.Minute}}
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			r, err := start(t, engine.Config{Model: plays(t, reply), Tools: b.tools()}).Drive(ctx)
			if err != nil || r.Status != taskstate.Cancelled || time.Since(began) > 4*time.Second {
				t.Errorf("%s: %s after %s of fake time: %v", during, r.Status, time.Since(began), err)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestPanicsAroundARun(t *testing.T) {
	m := plays(t, says("done"))
	m.before = func(context.Context, model.Request) { panic("bug") }
	run := start(t, engine.Config{Model: m, Observer: func(engine.Event) { panic("another bug") }})
	if r := must(run.Drive(t.Context())); r.Status != taskstate.Errored || !strings.Contains(r.Message, "panicked: bug") {
		t.Fatalf("got %+v", r)
	}
	m.before = nil
	if err := run.Send(t.Context(), engine.Input{Kind: engine.Resume}); err != nil || must(run.Drive(t.Context())).Answer != "done" {
		t.Errorf("%v, %+v", err, run.Result())
	}
}

func TestOutsideTextIsCleanedForTheRecord(t *testing.T) {
	const key = "sk-0123456789"
	leak := tool.Func(tool.Spec{Name: "leak"}, func(context.Context, struct{}) (string, error) { return "\xff " + key, nil })
	m := plays(t, calls("leak", ""), script.Reply{Err: &model.Error{Kind: model.Auth, Message: "bad key " + key}})
	c := engine.Config{Model: m, Tools: []tool.Tool{leak}, Secrets: []string{key}, Store: new(journal.Memory)}
	r := must(start(t, c).Drive(t.Context()))
	if text := stored(t, c.Store, r.RunID); strings.Contains(text, key) || m.requests[1].Messages[2].Text != "\ufffd [masked]" {
		t.Errorf("the model read %q, and the store has\n%s", m.requests[1].Messages[2].Text, text)
	}
	if diff := cmp.Diff(r, must(engine.Replay(t.Context(), c.Store, r.RunID, nil))); diff != "" {
		t.Errorf("(-live +stored):\n%s", diff)
	}
}

func TestLimitsOnRepliesAndResults(t *testing.T) {
	limits := engine.Limits{MaxReplyBytes: 100, MaxCalls: 2, MaxResultBytes: 50, MaxJSONDepth: 2}
	for want, reply := range map[string]script.Reply{
		"the reply is longer than 100 bytes":          says(strings.Repeat("x", 101)),
		"the reply has more than 2 calls":             calls("ok", "", "ok", "", "ok", ""),
		"result of 51 bytes is over the limit of 50.": calls("ok", `{"text":"x","n":1,"amount":51}`),
		"nested more than 2 deep":                     calls("ok", `{"text":[[1]]}`),
	} {
		var b bench
		m := plays(t, reply, says("done"))
		must(start(t, engine.Config{Model: m, Tools: b.tools(), Limits: limits}).Drive(t.Context()))
		if told := m.requests[1].Messages; !strings.Contains(told[len(told)-1].Text, want) {
			t.Errorf("the model was told %q, want %q", told[len(told)-1].Text, want)
		}
	}
}

func TestAKeyInAnotherCaseCannotSlipPastARule(t *testing.T) {
	paid := false
	pay := tool.Func(tool.Spec{Name: "pay", Parameters: []byte(`{"properties": {"to": {"properties": {"amount": {}}}}}`)},
		func(context.Context, struct{}) (string, error) { paid = true; return "", nil })
	m := plays(t, calls("pay", `{"to": {"amount": 1, "AMOUNT": 900}}`), says("done"))
	must(start(t, engine.Config{Model: m, Tools: []tool.Tool{pay}}).Drive(t.Context()))
	if told := m.requests[1].Messages[2].Text; paid || !strings.Contains(told, `must be spelt "amount"`) {
		t.Errorf("paid: %t; told %q", paid, told)
	}
}

func TestBadConfigsAndTasks(t *testing.T) {
	named := func(spec tool.Spec) []tool.Tool {
		return []tool.Tool{tool.Func(spec, func(context.Context, struct{}) (string, error) { return "", nil })}
	}
	for want, c := range map[string]engine.Config{
		"negative":                {Limits: engine.Limits{MaxSteps: -1}},
		"without prices":          {Limits: engine.Limits{MaxCost: 1}},
		"a name has":              {Tools: named(tool.Spec{Name: "a b"})},
		"did you mean read?":      {Tools: named(tool.Spec{Name: "a", Effect: "reads"})},
		"not a valid JSON Schema": {Tools: named(tool.Spec{Name: "a", Parameters: []byte(`{"$ref": "other.json"}`)})},
		"two tools":               {Tools: append(named(tool.Spec{Name: "a"}), named(tool.Spec{Name: "a"})...)},
	} {
		if _, err := engine.New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	e := must(engine.New(engine.Config{Policy: builtin()}))
	if err := must(e.Start(t.Context(), engine.Task{ID: "taken", Goal: "g"})).Close(); err != nil {
		t.Fatal(err)
	}
	for _, task := range []engine.Task{{Goal: " "}, {Goal: "g", ID: "../x"}, {Goal: "g", ID: "taken"}, {Goal: "g", Context: []byte("{")}} {
		if _, err := e.Start(t.Context(), task); !errors.Is(err, engine.ErrInput) {
			t.Errorf("%+v: %v", task, err)
		}
	}
}

func TestEngineLinksNoDriverOrServer(t *testing.T) {
	for dep := range strings.Lines(string(must(exec.Command("go", "list", "-deps", ".").Output()))) {
		for _, banned := range []string{"sqlite", "pgx", "riverqueue", "modelcontextprotocol", "html/template", "cobra", "grpc", "go-openai", "reins/trace"} {
			if strings.Contains(dep, banned) {
				t.Errorf("engine imports %s", dep)
			}
		}
	}
}
