# METADATA
# description: Lets the model recover from a failed call, up to an optional limit.
# custom:
#   settings:
#     limit:
#       description: Block once so many calls in a row have failed; 0 for never.
#       type: integer
#       minimum: 0
#       default: 0
package reins.rules.tool_errors

tool_error contains {"decision": "continue", "reason": "tool_result_errors"} if not _too_many

tool_error contains {"decision": "blocked", "reason": "too_many_tool_errors", "message": hint} if {
	_too_many
	hint := sprintf("%d calls in a row have failed.", [input.state.errors_in_row])
}

_too_many if {
	data.settings.tool_errors.limit > 0
	input.state.errors_in_row >= data.settings.tool_errors.limit
}
