package reins.rules.allowed_tools_test

import data.reins.rules.allowed_tools

_verdicts(name) := verdicts if {
	verdicts := allowed_tools.before_tool with input.call.name as name with data.settings.allowed_tools.tools as ["read"]
}

test_refuses_what_is_not_listed if {
	_verdicts("pay") == {{
		"decision": "refuse",
		"reason": "tool_not_allowed",
		"message": "The tool pay is not allowed here.",
	}}
}

test_lets_listed_and_closing_tools_run if {
	_verdicts("read") == set()
	_verdicts("set_output") == set()
}
