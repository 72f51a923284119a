# METADATA
# description: >-
#   At a limit, wraps up if a tool has run and else blocks, or asks a person for
#   the budget once more. Shortly before the last step, tells the model to finish.
# custom:
#   settings:
#     on_exhausted:
#       description: What to do at a limit.
#       enum: [finalize, ask_user]
#       default: finalize
#     warn_steps:
#       description: How many steps before the limit the model is told to finish; 0 for never.
#       type: integer
#       minimum: 0
#       default: 5
package reins.rules.budget

budget contains {"decision": "finalize", "reason": "execution_budget_exhausted", "message": _spent} if {
	data.settings.budget.on_exhausted == "finalize"
	input.state.tools_run > 0
}

budget contains {"decision": "blocked", "reason": "execution_budget_exhausted", "message": _spent} if {
	data.settings.budget.on_exhausted == "finalize"
	input.state.tools_run == 0
}

budget contains {"decision": "ask_user", "reason": "execution_budget_exhausted", "message": question} if {
	data.settings.budget.on_exhausted == "ask_user"
	question := sprintf("%s Grant it once more?", [_spent])
}

before_step contains {"decision": "continue", "reason": "budget_nearly_spent", "message": warning} if {
	steps := input.state.budget.steps
	steps.limit - steps.used == data.settings.budget.warn_steps
	steps.used > 0
	warning := sprintf("Steps left: %d. Finish what matters most, then answer.", [steps.limit - steps.used])
}

_spent := sprintf("The limit on %s (%v%s) has been reached.", [input.exhausted, limit, unit]) if {
	limit := input.state.budget[input.exhausted].limit
	unit := object.get({"duration": " seconds"}, input.exhausted, "")
}
