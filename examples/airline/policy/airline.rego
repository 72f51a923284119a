# METADATA
# description: What the airline's rules share.
package reins.lib.airline

changes := {
	"cancel_reservation",
	"update_reservation_baggages",
	"update_reservation_flights",
	"update_reservation_passengers",
}

# METADATA
# description: >-
#   The reservation that the call is about, as last read and with the changes of this run.
#   Those come from the arguments: the result of an upgrade still shows the old cabin.
reservation := object.union_n(array.concat([read.json], updates)) if {
	read := data.reins.lib.latest("get_reservation_details", {"reservation_id": input.call.arguments.reservation_id})
	updates := [o.arguments |
		some o in input.state.observations
		o.name in changes
		o.status == "ok"
		o.arguments.reservation_id == input.call.arguments.reservation_id
	]
}

# METADATA
# description: The profile of the customer that the call is for.
customer := data.reins.lib.latest_json("get_user_details", {"user_id": input.call.arguments.user_id}) if {
	input.call.arguments.user_id
} else := data.reins.lib.latest_json("get_user_details", {"user_id": reservation.user_id})
