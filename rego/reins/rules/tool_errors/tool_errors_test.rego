package reins.rules.tool_errors_test

import data.reins.rules.tool_errors

test_continues_without_a_limit if {
	verdicts := tool_errors.tool_error with input.state.errors_in_row as 50 with data.settings.tool_errors.limit as 0
	verdicts == {{"decision": "continue", "reason": "tool_result_errors"}}
}

test_continues_below_the_limit if {
	verdicts := tool_errors.tool_error with input.state.errors_in_row as 2 with data.settings.tool_errors.limit as 3
	verdicts == {{"decision": "continue", "reason": "tool_result_errors"}}
}

test_blocks_at_the_limit if {
	verdicts := tool_errors.tool_error with input.state.errors_in_row as 3 with data.settings.tool_errors.limit as 3
	verdicts == {{"decision": "blocked", "reason": "too_many_tool_errors", "message": "3 calls in a row have failed."}}
}
