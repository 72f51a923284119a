package reins.rules.approver_roles_test

import data.reins.rules.approver_roles

_verdicts(lets_through, roles, needed) := verdicts if {
	verdicts := approver_roles.user_reply with input as {
		"reply": {"lets_through": lets_through, "roles": roles},
		"question": {"asks": [{"rule": "refunds", "approver_role": needed}]},
	}
}

test_refuses_an_approval_without_the_role if {
	_verdicts(true, ["support"], "finance") == {{
		"decision": "refuse",
		"reason": "role_required",
		"message": "Rule refunds needs a reply from someone with the role finance.",
	}}
}

test_takes_every_other_reply if {
	_verdicts(true, ["support", "finance"], "finance") == set()
	_verdicts(true, [], "") == set()
	_verdicts(false, [], "finance") == set()
}
