# METADATA
# description: Refuses the tool that the run's context names.
package reins.rules.gate

before_tool contains {"decision": "refuse", "reason": "gated", "message": "Not this one."} if {
	input.call.name == input.run.context.tool
}
