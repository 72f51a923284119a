# METADATA
# description: The agent refunds small amounts only.
# custom: {controls: [FIN-7]}
package reins.rules.refund_limit

before_tool contains {"decision": "refuse", "reason": "large_refund", "message": "Too large: escalate it."} if {
	input.call.name == "refund"
	input.call.arguments.amount > 500
}
