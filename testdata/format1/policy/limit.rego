# METADATA
# description: Large payments are refused, and the rest need a person.
# custom: {controls: [FIN-7]}
package reins.rules.limit

before_tool contains {"decision": "refuse", "reason": "too_large", "message": "Pay less."} if {
	input.call.arguments.amount > 500
}

before_tool contains {"decision": "ask_user", "reason": "payment", "message": "Pay?"} if input.call.name == "pay"
