package reins.rules.required_output_test

import data.reins.rules.required_output

_first := {"via": "", "partial": false, "state": {
	"tools": {"set_output": {}},
	"enforced": {},
	"unread_messages": 0,
	"budget": {"steps": {"used": 2}},
	"last_tool_results": [{"name": "set_output", "reason": "invalid_arguments", "step": 2}],
}}

_verdicts(given) := [answer, step] if {
	answer := required_output.before_answer with input as given with data.settings.required_output.reminders as 1
	step := required_output.before_step with input as given with data.settings.required_output.reminders as 1
}

test_reminds_once if {
	reminder := "Give your answer by calling set_output, with arguments that match its schema."
	_verdicts(_first) == [
		{{"decision": "refuse", "reason": "output_reminder", "message": reminder}},
		{{"decision": "continue", "reason": "output_reminder", "message": reminder}},
	]
}

test_then_blocks if {
	hint := "The model gave no answer in the required form."
	blocked := {{"decision": "blocked", "reason": "output_missing", "message": hint}}
	again := object.union(_first, {"state": {"enforced": {"required_output": {"output_reminder": 1}}}})
	_verdicts(again) == [blocked, blocked]
}

test_lets_the_rest_pass if {
	every given in [
		object.union(_first, {"via": "set_output", "state": {"last_tool_results": []}}),
		object.union(_first, {"partial": true, "state": {"unread_messages": 1}}),
		json.remove(_first, ["state/tools/set_output"]),
	] {
		_verdicts(given) == [set(), set()]
	}
}
