package policy_test

import (
	"fmt"
	"testing/fstest"

	"github.com/reins/reins/policy"
	"github.com/reins/reins/taskstate"
)

func ExampleLoad() {
	rules := fstest.MapFS{"limit.rego": {Data: []byte(`package reins.rules.refund_limit

before_tool contains {"decision": "ask_user", "reason": "large_refund"} if {
	input.call.arguments.amount > data.settings.refund_limit.most
}`)}}
	type limit struct {
		Most int `json:"most"`
	}
	p, err := policy.Load(policy.Config{FS: rules, Paths: []string{"."}, Rules: map[string]policy.Rule{
		"refund_limit": {Mode: taskstate.Observe, Settings: limit{Most: 500}},
	}})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, rule := range p.Rules() {
		if !rule.Builtin {
			fmt.Println(rule.Name, rule.Mode, rule.Points, string(rule.Settings))
		}
	}
	// Output: refund_limit observe [before_tool] {"most":500}
}
