# METADATA
# description: >-
#   Refuses the answer once, if a call that was refused for the size of its reply or
#   for unusable arguments was never made again.
# custom:
#   mode: "off"
#   confidential: false
package reins.rules.unfinished_calls

before_answer contains {"decision": "refuse", "reason": "unfinished_calls", "message": message} if {
	not input.partial
	not input.state.enforced.unfinished_calls
	names := {call.name |
		some call in input.state.unfinished
		call.reason in {"batch_too_large", "truncated", "invalid_arguments"}
	}
	count(names) > 0
	message := sprintf("Calls of %s never ran. Make them again, or say that they were left out.", [concat(", ", names)])
}
