package reins.rules.four_eyes_test

import data.reins.rules.four_eyes

_sound := {
	"now": "2026-01-01T10:30:00Z",
	"run": {"user": "requester"},
	"reply": {"kind": "approve", "lets_through": true, "by": "second", "roles": ["lead"], "authenticated": true},
	"question": {"time": "2026-01-01T10:00:00Z", "refused": []},
}

_verdicts(change, approvers) := verdicts if {
	given := object.union(_sound, change)
	settings := {"role": "lead", "within": "1h", "approvers": approvers, "authenticated": true}
	verdicts := four_eyes.user_reply with input as given with data.settings.four_eyes as settings
}

_reasons(change, approvers) := [verdict.reason | some verdict in _verdicts(change, approvers)]

_after(by, reason) := {"question": {"refused": [{"kind": "approve", "by": by, "reasons": [reason]}]}}

test_takes_a_sound_approval_and_any_denial if {
	_verdicts({}, 1) == set()
	_verdicts({"reply": {"kind": "deny", "lets_through": false, "by": "requester", "roles": []}}, 2) == set()
}

test_refuses_each_fault if {
	_reasons({"reply": {"by": " Requester"}}, 2) == ["self_approval"]
	_reasons({"reply": {"by": ""}}, 2) == ["self_approval"]
	_reasons({"reply": {"roles": []}}, 2) == ["role_required"]
	_reasons({"reply": {"authenticated": false}}, 2) == ["not_authenticated"]
	_reasons({"now": "2026-01-01T11:00:01Z"}, 2) == ["approval_too_late"]
}

test_waits_for_a_second_person if {
	every change in [{}, _after("Second", "another_approver_needed"), _after("first", "role_required")] {
		_verdicts(change, 2) == {{
			"decision": "refuse",
			"reason": "another_approver_needed",
			"message": "Approved by 1 of 2 people. Someone else must approve too.",
		}}
	}
}

test_takes_the_second_person if _verdicts(_after("first", "another_approver_needed"), 2) == set()
