package reins.rules.repeated_calls_test

import data.reins.rules.repeated_calls

_settings := {"limit": 3, "exempt": ["poll"]}

_repeat(times, names) := {"batch": calls, "state": {"identical_batches": times, "last_tool_results": calls}} if {
	calls := [{"name": name} | some name in names]
}

_blocked := {{
	"decision": "blocked",
	"reason": "repeated_identical_tool_calls",
	"message": "The model asked for the same calls 4 times in a row.",
}}

test_blocks_the_batch_past_the_limit if {
	every given in [_repeat(4, ["read"]), _repeat(4, ["poll", "read"])] {
		repeated_calls.before_tool == _blocked with input as given with data.settings.repeated_calls as _settings
		repeated_calls.before_step == _blocked with input as given with data.settings.repeated_calls as _settings
	}
}

test_lets_the_limit_and_exempt_tools_run if {
	every given in [_repeat(3, ["read"]), _repeat(9, ["poll"]), {}] {
		repeated_calls.before_tool == set() with input as given with data.settings.repeated_calls as _settings
		repeated_calls.before_step == set() with input as given with data.settings.repeated_calls as _settings
	}
}
