package reins.rules.goal_audit_test

import data.reins.rules.goal_audit

_verdicts(audit, audits) := verdicts if {
	given := {"audit": audit, "partial": false, "state": {"audits": audits}}
	verdicts := goal_audit.before_answer with input as given with data.settings.goal_audit.max_audits as 2
}

test_a_failure_sends_the_worker_back if {
	_verdicts({"passed": false, "finding": "No file."}, 1) == {{
		"decision": "refuse",
		"reason": "audit_failed",
		"message": "A check found that the goal is not met. Mend this, then answer again: No file.",
	}}
}

test_the_last_failure_blocks if {
	_verdicts({"passed": false, "finding": "No file."}, 2) == {{
		"decision": "blocked",
		"reason": "audit_failed",
		"message": "No check has confirmed that the goal is met. No file.",
	}}
}

test_an_answer_past_the_last_audit_blocks if {
	_verdicts(null, 2) == {{
		"decision": "blocked",
		"reason": "audit_failed",
		"message": "No check has confirmed that the goal is met.",
	}}
}

test_a_pass_and_a_run_without_audits_go_ahead if {
	_verdicts({"passed": true, "finding": ""}, 2) == set()
	_verdicts(null, 0) == set()
}
