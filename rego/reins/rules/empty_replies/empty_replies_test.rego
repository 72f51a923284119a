package reins.rules.empty_replies_test

import data.reins.rules.empty_replies

test_wraps_up_after_tools if {
	verdicts := empty_replies.empty_reply with input as {"reasoning_only": false, "state": {"tools_run": 1}}
	verdicts == {{"decision": "finalize", "reason": "empty_after_tools"}}
}

test_corrects_before_any_tool if {
	verdicts := empty_replies.empty_reply with input as {"reasoning_only": false, "state": {"tools_run": 0}}
	verdicts == {{
		"decision": "continue",
		"reason": "empty_no_progress",
		"message": "Your reply was empty. Call a tool, or answer the user.",
	}}
}

test_reasoning_goes_on_even_after_tools if {
	verdicts := empty_replies.empty_reply with input as {"reasoning_only": true, "state": {"tools_run": 1}}
	verdicts == {{
		"decision": "continue",
		"reason": "reasoning_only",
		"message": "Your reply held only reasoning. Act on it: call a tool, or answer the user.",
	}}
}
