package reins.rules.untrusted_flow_test

import data.reins.rules.untrusted_flow

_verdicts(labels, effect) := verdicts if {
	given := {"state": {"labels": labels}, "call": {"name": "send", "effect": effect}}
	verdicts := untrusted_flow.before_tool with input as given with data.settings.untrusted_flow.effects as ["external"]
}

test_asks_once_both_are_seen if {
	_verdicts(["private", "untrusted"], "external") == {{
		"decision": "ask_user",
		"reason": "untrusted_flow",
		"message": "The agent has seen both untrusted and private data. Allow this call of send?",
	}}
}

test_lets_the_rest_run if {
	_verdicts(["private"], "external") == set()
	_verdicts(["untrusted"], "external") == set()
	_verdicts(["private", "untrusted"], "read") == set()
}
