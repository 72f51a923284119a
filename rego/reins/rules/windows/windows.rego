# METADATA
# description: Opens the next window, or asks a person first.
# custom:
#   settings:
#     ask_every:
#       description: Ask after every so many windows; 0 for never.
#       type: integer
#       minimum: 0
#       default: 0
package reins.rules.windows

window contains {"decision": "continue", "reason": "window_boundary"} if not _checkpoint

window contains {"decision": "ask_user", "reason": "window_checkpoint", "message": question} if {
	_checkpoint
	question := sprintf("The agent has taken %d steps. Let it go on?", [input.state.budget.steps.used])
}

_checkpoint if {
	data.settings.windows.ask_every > 0
	input.state.budget.windows.used % data.settings.windows.ask_every == 0
}
