package reins.rules.refund_total_test

import data.reins.lib
import data.reins.rules.refund_total

_history := [
	lib.mock_observation("get_order", {"order": 7}, {"paid": 80}),
	lib.mock_observation("refund", {"order": 7, "amount": 20}, "refund booked"),
]

_reasons(arguments) := {verdict.reason | some verdict in verdicts} if {
	verdicts := refund_total.before_tool with input as lib.mock_before_tool("refund", arguments, _history)
}

test_refuses_more_than_is_left if _reasons({"order": 7, "amount": 80}) == {"more_than_paid"}

test_allows_the_rest if _reasons({"order": 7, "amount": 60}) == set()

test_needs_the_order if _reasons({"order": 8, "amount": 1}) == {"lookup_required"}
