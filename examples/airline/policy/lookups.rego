# METADATA
# description: >-
#   The agent reads a record before it acts on it. The other rules judge by what was
#   read, and would say nothing without it.
package reins.rules.lookups

import data.reins.lib
import data.reins.lib.airline

before_tool contains verdict if {
	input.call.name in airline.changes
	verdict := lib.lookup_first("get_reservation_details", {"reservation_id": input.call.arguments.reservation_id})
}

before_tool contains verdict if {
	input.call.name in {"book_reservation", "send_certificate"}
	verdict := lib.lookup_first("get_user_details", {"user_id": input.call.arguments.user_id})
}

before_tool contains verdict if {
	input.call.name == "update_reservation_baggages"
	verdict := lib.lookup_first("get_user_details", {"user_id": airline.reservation.user_id})
}
