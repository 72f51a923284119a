package reins.rules.batch_size_test

import data.reins.rules.batch_size

test_refuses_the_seventeenth_call if {
	verdicts := batch_size.before_tool with input.call.index as 16 with data.settings.batch_size.limit as 16
	verdicts == {{
		"decision": "refuse",
		"reason": "batch_too_large",
		"message": "Only the first 16 calls of a reply are run. Make this one again if you still need it.",
	}}
}

test_lets_the_sixteenth_run if {
	batch_size.before_tool == set() with input.call.index as 15 with data.settings.batch_size.limit as 16
}
