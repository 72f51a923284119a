package reins.rules.duplicate_calls_test

import data.reins.rules.duplicate_calls

_verdicts(name, earlier) := verdicts if {
	given := {"call": {"name": name}, "duplicates": earlier}
	settings := {"limit": 2, "exempt": ["poll"]}
	verdicts := duplicate_calls.before_tool with input as given with data.settings.duplicate_calls as settings
}

test_refuses_the_third if {
	message := "You have made this very call before, and nothing has changed since. Use its result, or do something else."
	_verdicts("read", 2) == {{"decision": "refuse", "reason": "duplicate_call", "message": message}}
}

test_lets_the_second_and_exempt_tools_run if {
	_verdicts("read", 1) == set()
	_verdicts("poll", 9) == set()
}
