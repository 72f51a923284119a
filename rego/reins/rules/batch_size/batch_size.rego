# METADATA
# description: Refuses the calls of one reply that are past the limit.
# custom:
#   settings:
#     limit:
#       description: How many calls of one reply may run.
#       type: integer
#       minimum: 1
#       default: 16
package reins.rules.batch_size

before_tool contains {"decision": "refuse", "reason": "batch_too_large", "message": message} if {
	limit := data.settings.batch_size.limit
	input.call.index >= limit
	message := sprintf("Only the first %d calls of a reply are run. Make this one again if you still need it.", [limit])
}
