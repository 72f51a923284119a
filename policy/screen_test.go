package policy

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/facts"
	"github.com/reins/reins/model"
	"github.com/reins/reins/taskstate"
)

// anyInput draws facts from few values, so that screens meet the same ones again.
func anyInput(r *rand.Rand) *facts.Input {
	tools := []event.Tool{
		{Tool: model.Tool{Name: "look"}, Effect: "read"}, {Tool: model.Tool{Name: "pay"}, Effect: "external"},
		{Tool: model.Tool{Name: "look"}, Effect: "write"}, {Tool: model.Tool{Name: "sh"}, Effect: "execute", ShellArgument: "command"},
		{Tool: model.Tool{Name: "set_output"}, Effect: "read"},
	}
	tool := &tools[r.IntN(len(tools))]
	call := &facts.Call{ID: "c1", Index: 70 * r.IntN(2), Name: tool.Name, Tool: tool, Arguments: map[string]any{"command": []string{"ls", "rm x"}[r.IntN(2)]}}
	s := &facts.State{
		Started:    &event.Event{Envelope: event.Envelope{Run: &event.Run{}}},
		Configured: &event.Event{Content: event.Content{Tools: tools[:3+r.IntN(3)]}},
		Budget:     facts.Budget{Steps: facts.Meter{Limit: float64(8 + r.IntN(2)), Used: float64(r.IntN(8))}},
		Batch:      []*facts.Call{call},
	}
	s.LastResults = []*facts.Observation{{Call: call, Step: int(s.Budget.Steps.Used), Reason: []string{"", event.InvalidArguments}[r.IntN(2)]}}
	s.IdenticalBatches, s.EditsSinceCheck, s.Repeats.SameResults, s.Repeats.StaleBatches = r.IntN(6), r.IntN(2), r.IntN(9), r.IntN(8)
	if r.IntN(3) == 0 {
		s.Repeats.Cycle = facts.Cycle{Length: 2, Batches: 3 + r.IntN(2), Tools: []string{"look"}}
	}
	points := []taskstate.Point{taskstate.AtBeforeStep, taskstate.AtBeforeTool, taskstate.AtBeforeAnswer, taskstate.AtToolError}
	return &facts.Input{Point: string(points[r.IntN(len(points))]), State: s, Call: call}
}

func TestScreensChangeNoVerdict(t *testing.T) {
	for _, rules := range []map[string]Rule{nil, {
		"approvals": {Settings: json.RawMessage(`{"tools": ["pay"], "effects": ["write"]}`)}, "read_only": {Mode: taskstate.Observe},
		"allowed_tools": {Mode: taskstate.Enforce, Settings: json.RawMessage(`{"tools": ["look"]}`)},
	}} {
		p, err := Load(Config{Rules: rules, Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		r, spared := rand.New(rand.NewPCG(1, 2)), 0
		for range 2000 {
			in, e := anyInput(r), p.Evaluator()
			plan := p.points[taskstate.Point(in.Point)]
			term := e.input.build(in, time.Time{}, plan.reads)
			want := append(p.evaluate(plan.enforced, in, term), p.evaluate(plan.observed, in, term)...)
			if diff := cmp.Diff(want, e.decide(in, time.Time{}, nil)); diff != "" {
				t.Fatalf("for the input %s:\n%s", term, diff)
			}
			if e.screened(plan, in, time.Time{}) == nil {
				spared++
			}
		}
		if spared == 0 {
			t.Error("no decision was spared")
		}
	}
}

func TestEqualKeysMeanEqualInput(t *testing.T) {
	r, seen := rand.New(rand.NewPCG(3, 4)), map[string]string{}
	for range 500 {
		in := anyInput(r)
		in.Point = string(taskstate.AtBeforeTool)
		input := new(inputBuilder).build(in, time.Time{}, reads{"": true})
		for name, appendKey := range factKeys {
			key, small := appendKey([]byte(name+"="), in)
			part := "undefined"
			if v, err := input.Value.Find(ast.MustParseRef("input." + name)[1:]); err == nil {
				part = v.String()
			}
			if earlier, ok := seen[string(key)]; small && ok && earlier != part {
				t.Fatalf("the key %s stands for both %s and %s", key, earlier, part)
			} else if small {
				seen[string(key)] = part
			}
		}
	}
}
