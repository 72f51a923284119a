# METADATA
# description: >-
#   A certificate needs a reservation that qualifies for one, and is worth 50 (a delay) or
#   100 (a cancellation) for each of its passengers. A second one needs a person.
package reins.rules.compensation

import data.reins.lib
import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "compensation_not_due", "message": message} if {
	input.call.name == "send_certificate"
	airline.customer
	not input.call.arguments.amount in _amounts
	message := concat(" ", [
		"No reservation that you have read supports this amount. It takes silver or gold status,",
		"insurance or business class, and pays 50 a head for a delay or 100 for a cancelled flight.",
	])
}

before_tool contains {"decision": "ask_user", "reason": "second_certificate", "message": question} if {
	input.call.name == "send_certificate"
	sent := lib.calls("send_certificate", {"user_id": input.call.arguments.user_id})
	sent != []
	question := sprintf("This customer has had %v already. Send another certificate?", [lib.total(sent, "amount")])
}

# The call names no reservation, so any of the customer's may be the one.
_amounts contains rate * count(o.json.passengers) if {
	some o in input.state.observations
	o.name == "get_reservation_details"
	o.json.user_id == input.call.arguments.user_id
	_qualifies(o.json, airline.customer)
	some rate in [50, 100]
}

_qualifies(_, customer) if customer.membership in {"silver", "gold"}

_qualifies(reservation, _) if reservation.insurance == "yes"

_qualifies(reservation, _) if reservation.cabin == "business"
