package reins.rules.explicit_completion_test

import data.reins.rules.explicit_completion

test_refuses_a_plain_answer if {
	explicit_completion.before_answer == {{
		"decision": "refuse",
		"reason": "completion_not_declared",
		"message": "Your turn does not end until you call task_completed. Call it if you are done; else go on working.",
	}} with input as {"via": "", "partial": false}
}

test_lets_other_answers_pass if {
	every given in [
		{"via": "task_completed", "partial": false},
		{"via": "", "partial": true},
		{"via": "", "partial": false, "state": {"tools": {"set_output": {}}}},
	] {
		explicit_completion.before_answer == set() with input as given
	}
}
