# METADATA
# description: >-
#   Blocks a batch of calls that repeats the ones before it. The order of keys and
#   the spacing of arguments do not matter; the order of calls does.
# custom:
#   settings:
#     limit:
#       description: How many identical batches in a row may run.
#       type: integer
#       minimum: 1
#       default: 3
#     exempt:
#       description: Tools that may repeat freely, such as those that poll.
#       type: array
#       items: {type: string, format: tool}
#       default: []
package reins.rules.repeated_calls

before_tool contains _verdict if {
	_over_limit
	some call in input.batch
	not call.name in data.settings.repeated_calls.exempt
}

# Calls with an unknown tool or bad arguments never reach before_tool.
before_step contains _verdict if {
	_over_limit
	some result in input.state.last_tool_results
	not result.name in data.settings.repeated_calls.exempt
}

_over_limit if input.state.identical_batches > data.settings.repeated_calls.limit

_verdict := {
	"decision": "blocked",
	"reason": "repeated_identical_tool_calls",
	"message": sprintf("The model asked for the same calls %d times in a row.", [input.state.identical_batches]),
}
