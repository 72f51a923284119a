# METADATA
# description: Limits the kinds and the number of payment methods, and takes only those on file.
package reins.rules.payments

import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "too_many_payment_methods", "message": message} if {
	input.call.name == "book_reservation"
	some kind, most in {"certificate": 1, "credit_card": 1, "gift_card": 3}
	count([id | some id in _ids; startswith(id, kind)]) > most
	message := sprintf("A booking takes no more than %d of the kind %s.", [most, kind])
}

before_tool contains {"decision": "refuse", "reason": "certificate_for_change", "message": message} if {
	input.call.name == "update_reservation_flights"
	startswith(input.call.arguments.payment_id, "certificate")
	message := "A certificate cannot pay for a change of flights. Ask for a credit card or a gift card."
}

before_tool contains {"decision": "refuse", "reason": "payment_not_on_file", "message": message} if {
	input.call.name in {"book_reservation", "update_reservation_baggages", "update_reservation_flights"}
	on_file := airline.customer.payment_methods
	some id in _ids
	not on_file[id]
	message := sprintf("%s is not in the customer's profile.", [id])
}

_ids contains method.payment_id if some method in input.call.arguments.payment_methods

_ids contains input.call.arguments.payment_id
