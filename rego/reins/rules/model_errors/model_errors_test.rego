package reins.rules.model_errors_test

import data.reins.rules.model_errors

_verdicts(kind, in_row) := verdicts if {
	given := {"error": {"kind": kind, "message": "bad call"}, "state": {"model_errors_in_row": in_row}}
	verdicts := model_errors.model_error with input as given with data.settings.model_errors.corrections as 2
}

test_blocks_on_a_connection_failure if {
	_verdicts("network", 1) == {{"decision": "blocked", "reason": "network_error"}}
}

test_names_any_other_kind if {
	_verdicts("quota", 1) == {{"decision": "blocked", "reason": "quota"}}
}

test_corrects_a_protocol_error_twice if {
	_verdicts("protocol", 2) == {{
		"decision": "continue",
		"reason": "protocol_error",
		"message": "Your last reply could not be used: bad call. Send it again in the right form.",
	}}
}

test_then_wraps_up if {
	_verdicts("protocol", 3) == {{"decision": "finalize", "reason": "protocol_exhausted"}}
}
