package rego_test

import (
	"io/fs"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/reins/reins/rego"
)

// TestRules runs the Rego tests, so that they need only Go.
func TestRules(t *testing.T) {
	modules, store, err := tester.Load([]string{"reins"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	// OPA's own limit of five seconds is by the clock, which a busy machine can use up.
	results, err := tester.NewRunner().SetStore(store).SetModules(modules).SetTimeout(5*time.Minute).RunTests(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	tested := map[string]bool{}
	for r := range results {
		if tested[r.Package] = true; !r.Pass() {
			t.Errorf("%s: %s: %v", r.Location, r, r.Error)
		}
	}
	rules, err := fs.ReadDir(rego.Files, "reins/rules")
	if err != nil || len(rules) == 0 {
		t.Fatalf("no rules: %v", err)
	}
	for _, rule := range rules {
		if !tested["data.reins.rules."+rule.Name()+"_test"] {
			t.Errorf("rule %s has no test", rule.Name())
		}
	}
}
