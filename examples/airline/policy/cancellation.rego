# METADATA
# description: >-
#   A trip that has begun is never cancelled. Any other needs a ground: business class,
#   insurance, or a booking less than a day old.
# custom:
#   settings:
#     now:
#       description: The time to judge by, in RFC 3339; empty for the real one.
#       type: string
#       default: ""
package reins.rules.cancellation

import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "trip_has_begun", "message": message} if {
	input.call.name == "cancel_reservation"
	_begun
	message := "Part of this trip lies in the past, so you cannot cancel it. Hand the customer to a person."
}

# A flight that the airline cancelled is a ground too, but no tool reports that.
before_tool contains {"decision": "ask_user", "reason": "no_ground_to_cancel", "message": question} if {
	input.call.name == "cancel_reservation"
	airline.reservation.cabin != "business"
	airline.reservation.insurance != "yes"
	_now - _airline_time(airline.reservation.created_at) > time.parse_duration_ns("24h")
	not _begun
	question := sprintf(
		"%s is uninsured, below business class and over a day old. Did the airline cancel one of its flights?",
		[input.call.arguments.reservation_id],
	)
}

# Reservations give no hour of departure, so today's flights count as still ahead.
_begun if {
	some flight in airline.reservation.flights
	_airline_time(sprintf("%sT23:59:59", [flight.date])) < _now
}

_now := time.parse_rfc3339_ns(input.now) if {
	data.settings.cancellation.now == ""
} else := time.parse_rfc3339_ns(data.settings.cancellation.now)

_airline_time(local) := time.parse_rfc3339_ns(sprintf("%s-05:00", [local]))
