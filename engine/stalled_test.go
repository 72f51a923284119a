package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/tool"
)

// Whether two withheld results differ is part of what was withheld.
func TestRepeatsAreCountedOnReplacements(t *testing.T) {
	const withhold = `package reins.rules.withhold

after_tool contains {"decision": "refuse", "reason": "private", "message": "Withheld."}
`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "withhold.rego"), []byte(withhold), 0o600); err != nil {
		t.Fatal(err)
	}
	for p, wantNudge := range map[*policy.Policy]bool{builtin(): false, must(policy.Load(policy.Config{Paths: []string{dir}})): true} {
		n := 0
		counter := tool.Func(tool.Spec{Name: "count", Effect: tool.Read}, func(context.Context, struct{}) (tool.Result, error) {
			n++
			return tool.Result{Text: strconv.Itoa(n)}, nil
		})
		count := calls("count", "{}")
		m := plays(t, count, count, count, says("Done."))
		must(start(t, engine.Config{Model: m, Tools: []tool.Tool{counter}, Policy: p}).Drive(t.Context()))
		told := m.requests[3].Messages
		if last := told[len(told)-1].Text; strings.Contains(last, "the same result 3 times") != wantNudge {
			t.Errorf("want a nudge: %t; the model was told %q", wantNudge, last)
		}
	}
}
