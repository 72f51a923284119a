# METADATA
# description: A party has five people at most, and keeps its size.
package reins.rules.passengers

import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "party_too_large", "message": message} if {
	input.call.name == "book_reservation"
	count(input.call.arguments.passengers) > 5
	message := "One reservation holds up to five people."
}

before_tool contains {"decision": "refuse", "reason": "party_size_changed", "message": message} if {
	input.call.name == "update_reservation_passengers"
	booked := count(airline.reservation.passengers)
	count(input.call.arguments.passengers) != booked
	message := sprintf("Names can change, but the party stays at %d.", [booked])
}
