# METADATA
# description: The refunds of an order never add up to more than was paid.
package reins.rules.refund_total

import data.reins.lib

before_tool contains verdict if {
	input.call.name == "refund"
	verdict := lib.lookup_first("get_order", _order)
}

before_tool contains {"decision": "refuse", "reason": "more_than_paid", "message": message} if {
	input.call.name == "refund"
	left := lib.latest_json("get_order", _order).paid - lib.total(lib.calls("refund", _order), "amount")
	input.call.arguments.amount > left
	message := sprintf("Only %v is left to refund on this order.", [left])
}

_order := {"order": input.call.arguments.order}
