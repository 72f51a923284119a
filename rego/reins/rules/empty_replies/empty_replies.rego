# METADATA
# description: >-
#   Wraps up when the model falls silent after a tool has run. Before that, and
#   after a reply that holds only reasoning, tells it to go on.
package reins.rules.empty_replies

empty_reply contains {"decision": "finalize", "reason": "empty_after_tools"} if {
	not input.reasoning_only
	input.state.tools_run > 0
}

empty_reply contains {
	"decision": "continue",
	"reason": "empty_no_progress",
	"message": "Your reply was empty. Call a tool, or answer the user.",
} if {
	not input.reasoning_only
	input.state.tools_run == 0
}

empty_reply contains {
	"decision": "continue",
	"reason": "reasoning_only",
	"message": "Your reply held only reasoning. Act on it: call a tool, or answer the user.",
} if {
	input.reasoning_only
}
