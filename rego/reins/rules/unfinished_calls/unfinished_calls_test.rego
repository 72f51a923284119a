package reins.rules.unfinished_calls_test

import data.reins.rules.unfinished_calls

_verdicts(reason, enforced) := verdicts if {
	state := {"enforced": enforced, "unfinished": [{"name": "save", "reason": reason}]}
	verdicts := unfinished_calls.before_answer with input as {"partial": false, "state": state}
}

test_refuses_the_answer if {
	_verdicts("batch_too_large", {}) == {{
		"decision": "refuse",
		"reason": "unfinished_calls",
		"message": "Calls of save never ran. Make them again, or say that they were left out.",
	}}
}

test_only_once_and_not_for_what_was_forbidden if {
	_verdicts("batch_too_large", {"unfinished_calls": {"unfinished_calls": 1}}) == set()
	_verdicts("denied_by_user", {}) == set()
}
