# METADATA
# description: A basic economy ticket keeps its flights, unless the same change upgrades it.
package reins.rules.basic_economy

import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "flights_are_fixed", "message": message} if {
	input.call.name == "update_reservation_flights"
	input.call.arguments.cabin == "basic_economy"
	airline.reservation.cabin == "basic_economy"
	_legs(input.call.arguments.flights) != _legs(airline.reservation.flights)
	message := "In basic economy the flights stay as booked. Only the cabin can change."
}

_legs(flights) := {[flight.flight_number, flight.date] | some flight in flights}
