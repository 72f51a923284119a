package engine_test

import (
	"bytes"
	"encoding/json"
	"os"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/model/script"
	"github.com/reins/reins/policy"
)

// reference is a scripted run, with the outcome that the R package aisdk 1.4.12
// gave it.
type reference struct {
	ID          string `json:"id"`
	WindowSteps int    `json:"window_steps"`
	MaxSteps    int    `json:"max_total_steps"`
	MaxRepeats  int    `json:"max_identical_tool_calls"`
	Replies     []struct {
		Text  string          `json:"text"`
		Error model.ErrorKind `json:"error"`
		Calls []struct {
			Name      string          `json:"name"`
			Arguments json.RawMessage `json:"arguments"`
		} `json:"tool_calls"`
	} `json:"replies"`
	Expect referenceOutcome `json:"expect"`
}

type referenceOutcome struct {
	Status    string `json:"status"`
	Reason    string `json:"reason"`
	Steps     int    `json:"steps"`
	Windows   int    `json:"windows"`
	ToolCalls int    `json:"tool_calls"`
}

func outcomeOf(r engine.Result) referenceOutcome {
	return referenceOutcome{string(r.Status), r.Reason, r.Steps, r.Windows, r.ToolCalls}
}

func references(t *testing.T) []reference {
	var all []reference
	for line := range bytes.Lines(must(os.ReadFile("../testdata/reference.jsonl"))) {
		var r reference
		dec := json.NewDecoder(bytes.NewReader(line))
		dec.DisallowUnknownFields()
		if err := dec.Decode(&r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	if len(all) != 124 {
		t.Fatalf("found %d reference runs, want 124", len(all))
	}
	return all
}

var policiesByRepeats sync.Map

func (r reference) config(t *testing.T, b *bench) engine.Config {
	var replies []script.Reply
	for _, given := range r.Replies {
		reply := says(given.Text)
		for _, c := range given.Calls {
			reply.Calls = append(reply.Calls, model.Call{Name: c.Name, Arguments: string(c.Arguments)})
		}
		if given.Error != "" {
			reply.Err = &model.Error{Kind: given.Error}
		}
		replies = append(replies, reply)
	}
	p, ok := policiesByRepeats.Load(r.MaxRepeats)
	if !ok {
		p = must(policy.Load(policy.Config{Rules: map[string]policy.Rule{"repeated_calls": {Settings: map[string]int{"limit": r.MaxRepeats}}}}))
		policiesByRepeats.Store(r.MaxRepeats, p)
	}
	return engine.Config{
		Model: plays(t, replies...), Tools: b.tools()[:2], Policy: p.(*policy.Policy),
		Limits: engine.Limits{WindowSteps: r.WindowSteps, MaxSteps: r.MaxSteps, MaxAttempts: 1},
	}
}

func TestReferenceRuns(t *testing.T) {
	for _, r := range references(t) {
		t.Run(r.ID, func(t *testing.T) {
			var b bench
			c := r.config(t, &b)
			c.Store = new(journal.Memory)
			result := must(start(t, c).Drive(t.Context()))
			if diff := cmp.Diff(r.Expect, outcomeOf(result)); diff != "" || len(b.ran) != r.Expect.ToolCalls {
				t.Errorf("%d calls ran; (-want +got):\n%s", len(b.ran), diff)
			}
			if diff := cmp.Diff(result, must(engine.Replay(t.Context(), c.Store, result.RunID, nil))); diff != "" {
				t.Errorf("(-live +stored):\n%s", diff)
			}
		})
	}
}
