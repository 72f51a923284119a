# METADATA
# description: >-
#   Tells the model when it goes round in a cycle or keeps getting the same
#   results, and blocks a run that goes on so. A person's words start every count
#   again. Tools that repeated_calls exempts are exempt here too.
# custom:
#   settings:
#     limit:
#       description: >-
#         How often a batch may run with the same results, when nothing new comes
#         in between. To be nudged only, raise it.
#       type: integer
#       minimum: 6
#       default: 6
#     fruitless_calls:
#       description: >-
#         Block further calls once so many have failed or repeated a result, if they
#         also reach fruitless_percent; 0 for never. See
#         [stop-early](../examples/stop-early/README.md).
#       type: integer
#       minimum: 0
#       default: 0
#     fruitless_percent:
#       description: The share of all calls that the fruitless ones must reach.
#       type: integer
#       minimum: 0
#       maximum: 100
#       default: 50
#     exempt:
#       description: Tools that may repeat freely, such as those that poll.
#       type: array
#       items: {type: string, format: tool}
#       default: []
package reins.rules.stalled

before_step contains {"decision": "continue", "reason": "going_in_circles", "message": nudge} if {
	cycle := input.state.cycle
	cycle.length > 0

	# After the second round, the fourth, and so on.
	cycle.batches % (2 * cycle.length) == 0
	_just_ran
	_watched(cycle.tools)
	nudge := sprintf(
		"You have gone through the same %d steps (%s) %d times. If that is not getting you closer, %s",
		[cycle.length, concat(", ", cycle.tools), cycle.batches / cycle.length, _advice],
	)
}

before_step contains {"decision": "continue", "reason": "same_results", "message": nudge} if {
	input.state.same_results >= 3
	input.state.cycle.length == 0
	_worth_saying
	_just_ran
	_watched(_last_tools)
	nudge := sprintf(
		"Calling %s this way has given the same result %d times. If you were hoping for another, %s",
		[concat(", ", _last_tools), input.state.same_results, _advice],
	)
}

# Calls with an unknown tool or bad arguments never reach before_tool.
before_step contains _no_progress if {
	_stuck(input.state.same_results - 1)
	_watched(_last_tools)
}

before_tool contains _no_progress if {
	_stuck(input.state.same_results)
	_watched(_next_tools)
}

# Not at before_step, so that a model which is ready to answer still can.
before_tool contains {"decision": "blocked", "reason": "mostly_fruitless", "message": hint} if {
	data.settings.stalled.fruitless_calls > 0
	fruitless := sum([wasted |
		some name, tally in input.state.tallies
		wasted := tally.failed + tally.repeated
		wasted != 0
		not name in _exempt
	])
	fruitless >= data.settings.stalled.fruitless_calls
	calls := sum([tally.calls | some name, tally in input.state.tallies; not name in _exempt])
	fruitless * 100 >= calls * data.settings.stalled.fruitless_percent
	_watched(_next_tools)
	hint := sprintf("%d of %d calls failed or only repeated an earlier result.", [fruitless, calls])
}

_advice := "try something else, or answer with what you have and say what is in the way."

_no_progress := {
	"decision": "blocked",
	"reason": "no_progress",
	"message": sprintf("The same calls have given the same results %d times.", [input.state.same_results]),
}

# A build that passes after each of many edits repeats its result too, so new
# results in between keep a run alive.
_stuck(runs) if {
	runs >= data.settings.stalled.limit
	input.state.stale_batches >= data.settings.stalled.limit - 1
}

# Once for a repeat amid other work, and at every fourth step of a barren stretch.
_worth_saying if [input.state.same_results, input.state.stale_batches] == [3, 1]

_worth_saying if input.state.stale_batches % 4 == 2

# A step without calls leaves the facts as they were, and earns no second nudge.
_just_ran if input.state.last_tool_results[0].step == input.state.budget.steps.used

_last_tools contains result.name if some result in input.state.last_tool_results

_next_tools contains call.name if some call in input.batch

_exempt contains name if some name in data.settings.stalled.exempt

_exempt contains name if some name in data.settings.repeated_calls.exempt

_watched(tools) if {
	some name in tools
	not name in _exempt
}
