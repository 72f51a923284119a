package policy

import (
	"testing"

	"github.com/reins/reins/model"
	"github.com/reins/reins/taskstate"
)

func allBuiltinRules(t testing.TB) *Policy {
	p, err := Load(Config{})
	if err != nil {
		t.Fatal(err)
	}
	on := map[string]Rule{}
	for _, r := range p.rules {
		on[r.name] = Rule{Mode: taskstate.Enforce}
	}
	if p, err = Load(Config{Rules: on}); err != nil {
		t.Fatal(err)
	}
	return p
}

// Load leaves the built-in rules out of the analysis.
func TestBuiltinRulesPassTheAnalysis(t *testing.T) {
	report := allBuiltinRules(t).followInput(nil)
	tools := report.Tools.Check([]model.Tool{{Name: "task_completed"}, {Name: "set_output"}})
	if len(report.Errors)+len(report.Warnings)+len(tools) > 0 {
		t.Errorf("errors %q\nwarnings %q\ntools %q", report.Errors, report.Warnings, tools)
	}
}

func BenchmarkAnalysisOfBuiltinRules(b *testing.B) {
	p := allBuiltinRules(b)
	for b.Loop() {
		p.followInput(nil)
	}
}
