package taskstate

import (
	"testing"
	"time"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/opaque"
)

func TestJudgingInShadowLeavesNoMark(t *testing.T) {
	m := start(t, roomy).outcome(CallModel, reply("", "pay")).at(AtBeforeTool)
	shadow := opaque.Open(m.Shadow())
	shadow.Input()
	enforced, regardless := shadow.Judge([]Verdict{verdict("a", AskUser), verdict("b", Finalize), verdict("c", Continue)})
	if enforced.Decision != AskUser || regardless.Decision != Finalize {
		t.Errorf("got %v and %v", enforced, regardless)
	}
	if n := opaque.Open(shadow.Input()).State.Enforced["a"]["why"]; n != 1 {
		t.Errorf("the shadow counts %d verdicts", n)
	}
	if diff := diffStates(&m.State, m.refold()); diff != "" {
		t.Error(diff)
	}
}

func TestNoRecordGoesPastALimitAsAShadowDoes(t *testing.T) {
	limits := roomy
	limits.MaxSteps = 1
	m := start(t, limits).outcome(CallModel, reply("", "pay")).at(AtBudget)
	if err := opaque.Open(m.Shadow()).GoOn(time.Time{}); err != nil {
		t.Fatal(err)
	}
	if steps := opaque.Open(m.Input()).State.Budget.Steps; steps.Limit != 1 {
		t.Errorf("the limit became %v", steps.Limit)
	}
	past := len(m.log)
	m.finish()
	var s State
	for i, e := range m.log[:past+1] {
		if err := s.Apply(opaque.Wrap(e)); (err != nil) != (i == past) || i == past && e.Type != event.Decided {
			t.Fatalf("event %d, %s: %v", i+1, e.Type, err)
		}
	}
}
