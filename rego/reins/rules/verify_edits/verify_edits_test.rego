package reins.rules.verify_edits_test

import data.reins.rules.verify_edits

_unchecked := {"partial": false, "state": {
	"edits_since_check": 1,
	"enforced": {},
	"budget": {"steps": {"used": 3, "limit": 4}},
	"tools": {"sh": {"shell": true}},
}}

test_asks_for_a_check if {
	verify_edits.before_answer == {{
		"decision": "refuse",
		"reason": "unchecked_edits",
		"message": "You changed files and no check has passed since. Run one, or say plainly that none is possible.",
	}} with input as _unchecked
}

test_lets_other_answers_pass if {
	every change in [
		{"partial": true},
		{"state": {"edits_since_check": 0}},
		{"state": {"enforced": {"verify_edits": {"unchecked_edits": 1}}}},
		{"state": {"budget": {"steps": {"used": 4}}}},
		{"state": {"tools": {"sh": {"shell": false}}}},
	] {
		given := object.union(_unchecked, change)
		verify_edits.before_answer == set() with input as given
	}
}
