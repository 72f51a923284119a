package rego_test

import (
	"io/fs"
	"testing"

	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/reins/reins/rego"
)

// TestRules runs the Rego tests, so that they need only Go.
func TestRules(t *testing.T) {
	results, err := tester.Run(t.Context(), "reins")
	if err != nil {
		t.Fatal(err)
	}
	tested := map[string]bool{}
	for _, r := range results {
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
