# METADATA
# description: Gives one tool the decision that the run's context names.
# custom: {controls: [SEC-1]}
package reins.rules.gate

before_tool contains {"decision": input.run.context.decision, "reason": "gated", "message": "Not this one."} if {
	input.call.name == input.run.context.tool
}
