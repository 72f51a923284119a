# METADATA
# description: Refuses a call that repeats earlier ones, when no other call has changed anything in between.
# custom:
#   mode: "off"
#   settings:
#     limit:
#       description: How many identical calls may run.
#       type: integer
#       minimum: 1
#       default: 2
#     exempt:
#       description: Tools that may repeat freely.
#       type: array
#       items: {type: string, format: tool}
#       default: []
package reins.rules.duplicate_calls

before_tool contains {"decision": "refuse", "reason": "duplicate_call", "message": message} if {
	input.duplicates >= data.settings.duplicate_calls.limit
	not input.call.name in data.settings.duplicate_calls.exempt
	message := "You have made this very call before, and nothing has changed since. Use its result, or do something else."
}
