# METADATA
# description: >-
#   Where there is an output schema, the answer must come through set_output and
#   match it. The model is reminded, and then the run is blocked.
# custom:
#   confidential: false
#   settings:
#     reminders:
#       description: How many reminders a turn gets.
#       type: integer
#       minimum: 0
#       default: 1
package reins.rules.required_output

before_answer contains {"decision": "refuse", "reason": "output_reminder", "message": _reminder} if {
	_wrong_way
	_may_remind
}

before_answer contains {"decision": "blocked", "reason": "output_missing", "message": _hint} if {
	_wrong_way
	not _may_remind
}

before_step contains {"decision": "continue", "reason": "output_reminder", "message": _reminder} if {
	_wrong_form
	_may_remind
}

before_step contains {"decision": "blocked", "reason": "output_missing", "message": _hint} if {
	_wrong_form
	not _may_remind
}

_reminder := "Give your answer by calling set_output, with arguments that match its schema."

_hint := "The model gave no answer in the required form."

_wrong_way if {
	input.state.tools.set_output
	input.via != "set_output"
	not input.partial
}

_wrong_form if {
	input.state.tools.set_output
	input.state.unread_messages == 0
	some result in input.state.last_tool_results
	result.name == "set_output"
	result.reason == "invalid_arguments"
	result.step == input.state.budget.steps.used
}

_may_remind if {
	given := object.get(input.state.enforced, ["required_output", "output_reminder"], 0)
	given < data.settings.required_output.reminders
}
