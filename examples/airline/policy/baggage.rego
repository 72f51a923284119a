# METADATA
# description: Checked bags are never taken off, and exactly those over the allowance are paid for.
package reins.rules.baggage

import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "bags_removed", "message": message} if {
	input.call.name == "update_reservation_baggages"
	booked := airline.reservation.total_baggages
	input.call.arguments.total_baggages < booked
	message := sprintf("The reservation has %d checked bags, and that number can only go up.", [booked])
}

before_tool contains {"decision": "refuse", "reason": "wrong_bag_charge", "message": message} if {
	input.call.name in {"book_reservation", "update_reservation_baggages"}
	free := _free_each[airline.customer.membership][_trip.cabin] * count(_trip.passengers)
	due := max([0, input.call.arguments.total_baggages - free])
	input.call.arguments.nonfree_baggages != due
	message := sprintf("This party has %d free bags, so nonfree_baggages must be %d.", [free, due])
}

_trip := input.call.arguments if input.call.name == "book_reservation"

_trip := airline.reservation if input.call.name == "update_reservation_baggages"

_free_each := {
	"regular": {"basic_economy": 0, "economy": 1, "business": 2},
	"silver": {"basic_economy": 1, "economy": 2, "business": 3},
	"gold": {"basic_economy": 2, "economy": 3, "business": 3},
}
