package engine_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/taskstate"
)

func TestProgramCallsPassTheGateAndAreNotRepeated(t *testing.T) {
	var b bench
	var views []string
	c := engine.Config{Model: plays(t, says("unused")), Tools: b.tools(), Store: new(journal.Memory), Policy: builtin()}
	c.Program = func(_ context.Context, v engine.View) (engine.Move, error) {
		views = append(views, fmt.Sprintf("%d %s", v.Steps, v.Memo))
		if len(v.Observations) == 0 {
			return engine.Move{Memo: []byte(`{"at": 1}`), Calls: []engine.Call{{Name: "shell", Arguments: []byte(`{"command": "rm x"}`)}}}, nil
		}
		return engine.Move{Answer: "it was " + v.Observations[0].Result}, nil
	}
	paused := must(start(t, c).Drive(t.Context()))
	if paused.Rule != "approvals" || len(b.ran) > 0 {
		t.Fatalf("%+v, ran %v", paused, b.ran)
	}
	run := must(must(engine.New(c)).Open(t.Context(), paused.RunID))
	if err := run.Send(t.Context(), engine.Input{Kind: engine.Approve, Question: paused.Question.ID}); err != nil {
		t.Fatal(err)
	}
	r := must(run.Drive(t.Context()))
	if r.Answer != "it was pretended" || r.Steps != 2 || !slices.Equal(views, []string{"0 ", `1 {"at":1}`}) || len(c.Model.(*watched).requests) > 0 {
		t.Errorf("%+v after the views %q", r, views)
	}
}

func TestProgramShapesAndOverrulesTheModel(t *testing.T) {
	var b bench
	m := plays(t, calls("pay", ""), says("first"), says("second"))
	program := func(_ context.Context, v engine.View) (engine.Move, error) {
		switch {
		case v.Answer == "first":
			return engine.Move{Overrule: "Look again."}, nil
		case v.Steps == 0:
			return engine.Move{Prompt: "Only look.", Tools: []string{"ok"}}, nil
		}
		return engine.Move{}, nil
	}
	r := must(start(t, engine.Config{Model: m, Tools: b.tools(), Program: program}).Drive(t.Context()))
	var got []string
	for _, req := range m.requests {
		last := req.Messages[len(req.Messages)-1].Text
		got = append(got, fmt.Sprint(len(req.Tools), " ", len(req.Messages), " ", last[strings.LastIndex(last, "\n")+1:]))
	}
	want := []string{"1 2 Only look.", "10 3 [not run] The tool pay is not available in this step.", "10 5 Look again."}
	if diff := cmp.Diff(want, got); diff != "" || r.Answer != "second" || len(b.ran) > 0 {
		t.Errorf("%+v, ran %v (-want +got):\n%s", r, b.ran, diff)
	}
}

func TestProgramPicksAmongCandidates(t *testing.T) {
	m := script.New(script.Script{Candidates: []script.Reply{says("a long one"), {Err: &model.Error{Kind: model.Server}}, says("short")}})
	program := func(_ context.Context, v engine.View) (engine.Move, error) {
		if v.Candidates == nil {
			return engine.Move{Candidates: 3}, nil
		}
		return engine.Move{Answer: strings.Join(v.Candidates, "|")}, nil
	}
	if r := must(start(t, engine.Config{Model: m, Program: program}).Drive(t.Context())); r.Answer != "a long one|short" || r.Steps != 2 || r.Usage.TotalTokens == 0 {
		t.Errorf("got %+v", r)
	}
}

func TestCleanupFollowsEveryExit(t *testing.T) {
	for want, program := range map[string]engine.Program{
		"":                nil,
		"the program: no": func(context.Context, engine.View) (engine.Move, error) { return engine.Move{}, errors.New("no") },
		"panicked: bug":   func(context.Context, engine.View) (engine.Move, error) { panic("bug") },
		`no tool "x"`: func(context.Context, engine.View) (engine.Move, error) {
			return engine.Move{Tools: []string{"x"}}, nil
		},
	} {
		var cleaned []engine.Result
		c := engine.Config{Model: plays(t, says("done")), Program: program, Cleanup: func(r engine.Result) { cleaned = append(cleaned, r) }}
		r := must(start(t, c).Drive(t.Context()))
		if (r.Status == taskstate.Errored) != (want != "") || !strings.Contains(r.Message, want) || !cmp.Equal(cleaned, []engine.Result{r}) {
			t.Errorf("want %q, got %+v, cleaned up after %+v", want, r, cleaned)
		}
	}
}

func TestThePromptOnlyGrowsAndItsSizesAreRecorded(t *testing.T) {
	var b bench
	m, store := plays(t, calls("ok", ""), calls("fail", "", "photo", ""), says(""), says("done")), new(journal.Memory)
	r := must(start(t, engine.Config{Instructions: "12345", Model: m, Tools: b.tools(), Store: store}).Drive(t.Context()))
	for i := 1; i < 3; i++ {
		if before := m.requests[i-1].Messages; !reflect.DeepEqual(before, m.requests[i].Messages[:len(before)]) {
			t.Errorf("request %d changed the prefix", i)
		}
	}
	if text := stored(t, store, r.RunID); strings.Count(text, `"sizes":{"instructions":5,"tools":`) != 3 {
		t.Errorf("the record has\n%s", text)
	}
}

func TestUsageIsSummedAndPriced(t *testing.T) {
	costing := func(r script.Reply, in int) script.Reply {
		r.Usage = model.Usage{InputTokens: in, CacheReadTokens: in / 2, OutputTokens: 1}
		return r
	}
	m := script.New(script.Script{
		Replies: []script.Reply{costing(calls("helper", `{"task": "t"}`), 1000)}, Finalizer: []script.Reply{costing(says("closing"), 200)},
		Controller: []script.Reply{costing(says(`{"decision": "finalize"}`), 30)},
		Agents:     map[string]script.Script{"helper": {Replies: []script.Reply{costing(says("helped"), 4)}}},
	})
	r := must(start(t, engine.Config{
		Model: m, Agents: []engine.Agent{{Name: "helper"}}, Policy: must(policy.Load(policy.Config{Controller: policy.Advise})),
		Prices: engine.Prices{Input: 3e6, CacheRead: 1e6, Output: 10e6}, Limits: engine.Limits{WindowSteps: 1},
	}).Drive(t.Context()))
	if want := (model.Usage{InputTokens: 1234, CacheReadTokens: 617, OutputTokens: 4, TotalTokens: 1238}); r.Usage != want || r.Cost != 617*4+40 {
		t.Errorf("got %+v at the cost %v", r.Usage, r.Cost)
	}
}

func TestSubAgentsHaveADepthAndNoLifeOfTheirOwn(t *testing.T) {
	var nested []engine.Agent
	for depth := 1; depth <= 4; depth++ {
		nested = []engine.Agent{{Name: "helper", Agents: nested}}
		if _, err := engine.New(engine.Config{Agents: nested, Policy: builtin()}); (err != nil) != (depth > 3) {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
	e := must(engine.New(engine.Config{Model: plays(t, calls("helper", `{"task": "t"}`), says("done")), Agents: []engine.Agent{{Name: "helper"}}, Policy: builtin()}))
	r := must(must(e.Start(t.Context(), engine.Task{Goal: "g"})).Drive(t.Context()))
	if _, err := e.Open(t.Context(), r.RunID+".c1"); !errors.Is(err, engine.ErrInput) {
		t.Errorf("a child was opened with its parent's tools: %v", err)
	}
}
