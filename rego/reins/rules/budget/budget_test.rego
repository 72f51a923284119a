package reins.rules.budget_test

import data.reins.rules.budget

_defaults := {"on_exhausted": "finalize", "warn_steps": 5}

_at_limit(tools_run) := {
	"exhausted": "steps",
	"state": {"tools_run": tools_run, "budget": {"steps": {"limit": 20, "used": 20}}},
}

_at_step(used, limit) := {"state": {"budget": {"steps": {"limit": limit, "used": used}}}}

test_wraps_up_when_a_tool_has_run if {
	verdicts := budget.budget with input as _at_limit(1) with data.settings.budget as _defaults
	verdicts == {{
		"decision": "finalize",
		"reason": "execution_budget_exhausted",
		"message": "The limit on steps (20) has been reached.",
	}}
}

test_blocks_when_no_tool_has_run if {
	verdicts := budget.budget with input as _at_limit(0) with data.settings.budget as _defaults
	verdicts == {{
		"decision": "blocked",
		"reason": "execution_budget_exhausted",
		"message": "The limit on steps (20) has been reached.",
	}}
}

test_asks_when_set_to if {
	verdicts := budget.budget with input as _at_limit(1) with data.settings.budget as {"on_exhausted": "ask_user"}
	verdicts == {{
		"decision": "ask_user",
		"reason": "execution_budget_exhausted",
		"message": "The limit on steps (20) has been reached. Grant it once more?",
	}}
}

test_warns_five_steps_before_the_limit if {
	verdicts := budget.before_step with input as _at_step(15, 20) with data.settings.budget as _defaults
	verdicts == {{
		"decision": "continue",
		"reason": "budget_nearly_spent",
		"message": "Steps left: 5. Finish what matters most, then answer.",
	}}
}

test_warns_at_no_other_step if {
	every given in [_at_step(14, 20), _at_step(16, 20), _at_step(0, 5), {}] {
		budget.before_step == set() with input as given with data.settings.budget as _defaults
	}
}
