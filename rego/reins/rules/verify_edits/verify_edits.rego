# METADATA
# description: >-
#   Where files were changed, a shell is offered and no check has passed since,
#   refuses the answer once and asks for a check. Not on the last step.
# custom:
#   confidential: false
package reins.rules.verify_edits

before_answer contains {"decision": "refuse", "reason": "unchecked_edits", "message": _request} if {
	input.state.edits_since_check > 0
	not input.partial
	not input.state.enforced.verify_edits
	input.state.budget.steps.used < input.state.budget.steps.limit
	some offered in input.state.tools
	offered.shell
}

_request := "You changed files and no check has passed since. Run one, or say plainly that none is possible."
